"""Lets functions take the arguments of TensorFlow 0.12, in the calls that 1.15 would refuse."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.operators import Operators

F = TypeVar("F", bound=Callable[..., Any])


def _older(parameters: str, is_older: Callable[..., bool], **renames: str) -> Callable[[F], F]:
    """Read positional arguments as `parameters` if `is_older` of them; `renames` maps older keywords."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def either(*args: Any, **kwargs: Any) -> Any:
            names = parameters.split()
            if (renames.keys() & kwargs or is_older(*args, *[None] * (len(names) - len(args)))) and len(
                args
            ) <= len(names):
                given = {renames.get(key, key): value for key, value in kwargs.items()}
                return function(**dict(zip(names, args)), **given)
            return function(*args, **kwargs)

        return either  # type: ignore[return-value]

    return decorate


def _is_number(x: Any) -> bool:
    return isinstance(x, int | np.integer)


def _kinds(*values: Any) -> str:
    """For each value "f" if it is a tensor or an array of floats, "i" if of integers, and otherwise "-"."""
    found = [dtypes.as_dtype(getattr(x, "dtype", "string")) for x in values]
    return "".join("f" if dtype.is_floating else "i" if dtype.is_integer else "-" for dtype in found)


def _is_learned(x: Any) -> bool:
    """Whether the entries of `x` follow from a variable's, as those of logits do."""
    pending, seen = [x], set()
    while pending:
        x = pending.pop()
        if isinstance(x, Operators) and not isinstance(x, Tensor):
            return True
        if isinstance(x, Tensor) and x.op not in seen and x.op.type not in ("ZerosLike", "OnesLike"):
            if x.op.type in ("VariableV2", "ReadVariableOp"):
                return True
            seen.add(x.op)
            pending += [source for source in x.op.inputs if source.dtype.is_floating]
    return False


def _is_value_last(axis: Any, count: Any, value: Any, *_: Any) -> bool:
    is_array = isinstance(value, Operators | np.ndarray | list)
    return _is_number(axis) and _is_number(count) and is_array


axis_first_concat = _older(
    "axis values name",
    lambda axis, values, *_: _is_number(axis) and isinstance(values, list | tuple),
    concat_dim="axis",
)
axis_first_split = _older(
    "axis num_or_size_splits value name", _is_value_last, split_dim="axis", num_split="num_or_size_splits"
)
logits_first = _older(
    "logits labels",
    lambda logits, labels, *_: (
        _kinds(logits, labels) == "fi"
        or (labels is not None and _is_learned(logits) and not _is_learned(labels))
    ),
    targets="labels",
)
inputs_first = _older(
    "weights biases inputs labels num_sampled num_classes num_true sampled_values remove_accidental_hits "
    "partition_strategy name",
    lambda weights, biases, inputs, labels, *_: _kinds(inputs, labels) == "fi",
)
