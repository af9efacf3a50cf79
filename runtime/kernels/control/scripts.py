"""Kernels that call the user's Python, and that print."""

from __future__ import annotations

import sys
import traceback
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes, logs
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import arrays
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.control.basics import show_entries, show_entry

_ERRORS: list[tuple[Any, type[errors.OpError]]] = [
    ((ValueError, TypeError), errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
]
_LOGS = {"log(info)": logs.info, "log(warning)": logs.warning, "log(error)": logs.error}


def _returned(value: Any, dtype: DType, position: int) -> np.ndarray:
    array = np.array(value)
    found = dtypes.as_dtype(array.dtype)
    if found is not dtype:
        raise ValueError(
            f"{position}-th value returned by the function is {found.name}, but expects {dtype.name}"
        )
    return arrays.to_bytes(value) if dtype is dtypes.string else array


@rule("PyFunc")
def call_python(inputs: list[Array], *, token: str, Tout: tuple[DType, ...], op: Operation) -> list[Array]:
    function = op.graph.attachments.get(token)
    if function is None:
        raise ValueError("The function of a py_func is not saved with its graph, so this one cannot run")
    try:
        with np.errstate(all="warn", under="ignore"):
            results = function(*(np.array(x) if x.ndim else x[()] for x in inputs))
    except Exception as error:
        kind = next(kind for caught, kind in _ERRORS if isinstance(error, caught))
        lines = traceback.format_exception(
            type(error), error, error.__traceback__ and error.__traceback__.tb_next
        )
        raise kind(None, None, lines[-1] + "".join(lines)) from None  # type: ignore[call-arg]
    results = [] if results is None else results if isinstance(results, list | tuple) else [results]
    if len(results) != len(Tout):
        raise ValueError(
            f"The function returns {len(results)} values, but expects to see {len(Tout)} values."
        )
    return [_returned(value, dtype, i) for i, (value, dtype) in enumerate(zip(results, Tout))]


@rule("PrintData")
def print_data(
    data: list[Array], *, message: str, first_n: int, summarize: int, op: Operation, resources: dict[Any, Any]
) -> None:
    resources[op] = count = resources.get(op, 0) + 1
    if first_n < 0 or count <= first_n:
        shown = (show_entries(x.ravel()[: None if summarize < 0 else summarize], x.size) for x in data)
        print(message + "".join(shown), file=sys.stderr, flush=True)


def _summary(x: np.ndarray, edge: int) -> str:
    if x.ndim == 0:
        return show_entry(x[()])
    formats: Any = {
        "all": show_entry,
        "object": lambda text: f'"{text.decode(errors="replace")}"',
    }
    return np.array2string(
        x, sys.maxsize, formatter=formats, threshold=sys.maxsize if edge < 0 else 0, edgeitems=max(edge, 1)
    )


@rule("PrintText")
def print_text(data: list[Array], *, pieces: tuple[str, ...], summarize: int, output_stream: str) -> None:
    text = "".join(
        piece + shown for piece, shown in zip(pieces, [*(_summary(x, summarize) for x in data), ""])
    )
    if output_stream.startswith("file://"):
        with open(output_stream.removeprefix("file://"), "a", encoding="utf-8") as file:
            file.write(text)
    elif output_stream in _LOGS:
        _LOGS[output_stream]("%s", text.removesuffix("\n"))
    elif output_stream in ("stdout", "stderr"):
        print(text, end="", file=getattr(sys, output_stream), flush=True)
    else:
        raise ValueError(f"Unknown output stream: {output_stream}")
