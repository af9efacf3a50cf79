"""Errors that point at the user's op, and the report in which a failed check leaves an executable."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array

MAX_DETAILS = 31
REPORT_SIZE = 1 + 2 * MAX_DETAILS
"""A report is 32-bit words: the number of the first check that failed, or 0, and then its details."""


def locate(
    kind: type[errors.OpError], problem: str, op: Operation, shapes: Sequence[Any] = ()
) -> errors.OpError:
    """An error that names the op, the shapes of its operands and the line that built it."""
    given = f" with input shapes {', '.join(map(describe, shapes))}" if shapes else ""
    message = f"{problem}\n\t [[node {op.name}]] (op: '{op.type}'){given}, built at\n{op.describe_origin()}"
    return kind(None, op, message)  # type: ignore[call-arg]


def fill_in(message: str | Callable[..., str], details: Sequence[Array]) -> str:
    """A check's message, given the values of its details."""
    values = [np.asarray(detail) for detail in details]
    if callable(message):
        return message(*values)
    return message.format(*(value.tolist() for value in values)) if values else message


def empty_report() -> Array:
    return jnp.zeros(REPORT_SIZE, np.int32)


def encode_report(number: int, details: Sequence[Array]) -> Array:
    """The report of check `number`. An integer takes two words, and a float one."""
    words = [jnp.full(1, number, np.int32)]
    for detail in map(jnp.ravel, details):
        if jnp.issubdtype(detail.dtype, jnp.inexact):
            words.append(jax.lax.bitcast_convert_type(detail.real.astype(np.float32), np.int32))
        else:
            high = detail >> 32 if detail.dtype.itemsize == 8 else -(detail < 0).astype(np.int32)
            words += [detail.astype(np.int32), high.astype(np.int32)]
    return jnp.concatenate([*words, jnp.zeros(REPORT_SIZE - sum(map(len, words)), np.int32)])


class PendingCheck(NamedTuple):
    """What is needed to raise the error of a compiled check."""

    kind: type[errors.OpError]
    message: str | Callable[..., str]
    details: list[jax.ShapeDtypeStruct]
    op: Operation
    shapes: list[Any]

    def error(self, report: np.ndarray) -> errors.OpError:
        words, values = report[1:], []
        for detail in self.details:
            count = math.prod(detail.shape)
            if jnp.issubdtype(detail.dtype, jnp.inexact):
                value, words = words[:count].view(np.float32), words[count:]
            else:
                low, high, words = np.split(words, [count, 2 * count])
                value = ((high.astype(np.int64) << 32) | low.view(np.uint32)).astype(detail.dtype)
            values.append(value.reshape(detail.shape))
        return locate(self.kind, fill_in(self.message, values), self.op, self.shapes)


def raise_if_failed(report: Array, checks: Sequence[PendingCheck]) -> None:
    """Raise the error that a report holds, if it holds one."""
    words = np.asarray(report)
    if words[0]:
        raise checks[words[0] - 1].error(words)
