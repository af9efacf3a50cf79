"""TensorArrays on the host, where one is a table of rows that are written without copying the others."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.tensor_shape import Shape
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.control.tensor_array import OUT_OF_RANGE, filled, length, unstacked
from graphlift.lowering.values import Opaque, Rows


def _as_rows(flow: Any) -> Rows:
    return flow if isinstance(flow, Rows) else Rows(length(flow), base=np.asarray(flow))


def _stacked(flow: Any) -> Any:
    """`flow` as an array, unless nothing is written."""
    return (
        flow
        if isinstance(flow, Opaque) and flow.is_static
        else flow.dense()
        if isinstance(flow, Rows)
        else np.asarray(flow)
    )


@rule("HostTensorArrayRead")
def read(flow: Any, index: Array, *, element_shape: Shape, T: DType) -> Array:
    rows = _as_rows(flow)
    if not 0 <= index < rows.size:
        raise ValueError(f"Tried to read from index {index} but array size is: {rows.size}")
    return filled(np, Rows(1), element_shape, T.numpy)[0, ...] if rows.is_static else rows[int(index)]


@rule("HostTensorArrayWrite")
def write(flow: Any, index: Array, value: Array, *, dynamic_size: bool) -> Rows:
    rows, position = _as_rows(flow), int(index)
    if position < 0 or (position >= rows.size and not dynamic_size):
        raise ValueError(OUT_OF_RANGE.format("write to", rows.size).format(position))
    if position in rows.entries:
        raise ValueError(
            f"Could not write to TensorArray index {position} because it has already been written to."
        )
    entries = rows.entries or {}  # An empty array may be a constant of an executable, and must stay empty.
    entries[position] = value
    return Rows(max(rows.size, position + 1), entries, rows.base)


@rule("HostTensorArrayScatter")
def scatter(flow: Any, indices: Array, value: Array, *, dynamic_size: bool) -> Any:
    value = np.asarray(value)
    for row, index in enumerate(np.asarray(indices)):
        flow = write(flow, index, value[row, ...], dynamic_size=dynamic_size)
    return flow


@rule("HostTensorArrayUnstack")
def unstack(flow: Any, value: Array, *, dynamic_size: bool) -> Array:
    return unstacked(np, _stacked(flow), value, dynamic_size)


@rule("HostTensorArrayStack")
def stack(flow: Any, *, element_shape: Shape, T: DType) -> Array:
    return filled(np, _stacked(flow), element_shape, T.numpy)


def _pieces(flow: Any) -> list[np.ndarray]:
    rows = _as_rows(flow)
    return [np.asarray(rows[index]) for index in range(rows.size)]


@rule("TensorArrayConcat")
def concat(flow: Any, *, T: DType) -> tuple[Array, Array]:
    pieces = _pieces(flow)
    return np.concatenate(pieces or [np.zeros(0, T.numpy)]), np.array([len(piece) for piece in pieces])


@rule("TensorArraySplit")
def split(value: Array, lengths: Array) -> Rows:
    if np.sum(lengths) != len(value) or np.any(lengths < 0):
        raise ValueError(
            f"Expected sum of lengths to be equal to values.shape[0], but they are {lengths} and {len(value)}"
        )
    return Rows(len(lengths), dict(zip(range(len(lengths)), np.split(np.asarray(value), np.cumsum(lengths)))))


@rule("HostJoinTape")
def join_tape(tape: Any, count: Array, empty: Array) -> Array:
    return np.concatenate([empty, *_pieces(tape)[: int(count)]])
