"""TensorArrays on the host, where one is a table of rows that are written without copying the others."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.tensor_shape import Shape
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.control.tensor_array import (
    OUT_OF_RANGE,
    WRITTEN_TWICE,
    filled,
    length,
    unstacked,
)
from graphlift.lowering.values import Opaque, Rows

_REST = -1
"""As the last of some sizes, it stands for any further axes."""


@rule("TensorArrayFit")
def fit(x: Array, wanted: Array) -> Array:
    x, shape = np.asarray(x), tuple(np.asarray(wanted).tolist())
    if shape[-1:] == (_REST,):
        shape = shape[:-1] + x.shape[len(shape) - 1 :]
    full = shape + (1,) * (x.ndim - len(shape))
    x = x.reshape(x.shape + (1,) * (len(full) - x.ndim))[(*map(slice, full), ...)]
    missing = [(0, want - have) for want, have in zip(full, x.shape)]
    return (np.pad(x, missing) if any(after for _, after in missing) else x).reshape(shape)


class _Elements(Rows):
    """Rows that know their largest size on each axis, and that an ordinary op sees padded to it."""

    def __init__(self, size: int, entries: dict[int, Any], base: Array, largest: tuple[int, ...]) -> None:
        super().__init__(size, entries, base)
        self.largest = largest

    def dense(self) -> Array:
        return np.stack([fit(piece, self.largest) for piece in _pieces(self)])


def _as_rows(flow: Any) -> Rows:
    return flow if isinstance(flow, Rows) else Rows(length(flow), base=np.asarray(flow))


def _largest(rows: Rows, unknown: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(rows, _Elements):
        return rows.largest
    return unknown if rows.base is None else rows.base.shape[1:]


def _pieces(flow: Any) -> list[np.ndarray]:
    rows = _as_rows(flow)
    return [np.asarray(rows[index]) for index in range(rows.size)]


def _stacked(flow: Any) -> Any:
    """`flow` as an array, unless nothing is written."""
    if not isinstance(flow, Opaque):
        return np.asarray(flow)
    return Rows.dense(flow) if isinstance(flow, Rows) and not flow.is_static else flow


@rule("TensorArrayExtent")
def extent(flow: Any) -> Array:
    rows = _as_rows(flow)
    return np.array([rows.size, *_largest(rows, (_REST,))])


@rule("HostTensorArrayRead")
def read(flow: Any, index: Array, *, element_shape: Shape, T: DType) -> Array:
    rows = _as_rows(flow)
    if not 0 <= index < rows.size:
        raise ValueError(f"Tried to read from index {index} but array size is: {rows.size}")
    return filled(np, Rows(1), element_shape, T.numpy)[0, ...] if rows.is_static else rows[int(index)]


@rule("TensorArrayGather")
def gather(flow: Any, indices: Array, *, element_shape: Shape, T: DType) -> Array:
    chosen = [read(flow, index, element_shape=element_shape, T=T) for index in np.asarray(indices)]
    return stack(Rows(len(chosen), dict(enumerate(chosen))), element_shape=element_shape, T=T)


@rule("HostTensorArrayMark")
def mark(counts: Any, indices: Array) -> Array:
    counts = np.array(filled(np, counts, (), np.int32))
    for index in np.ravel(indices).tolist():
        if 0 <= index < len(counts):
            if counts[index]:
                raise ValueError(WRITTEN_TWICE.format(index))
            counts[index] = 1
    return counts


@rule("HostTensorArrayWrite")
def write(flow: Any, index: Array, value: Array, *, dynamic_size: bool) -> Rows:
    rows, position = _as_rows(flow), int(index)
    if position < 0 or (position >= rows.size and not dynamic_size):
        raise ValueError(OUT_OF_RANGE.format("write to", rows.size).format(position))
    if position in rows.entries:
        raise ValueError(WRITTEN_TWICE.format(position))
    entries = rows.entries or {}  # An empty array may be a constant of an executable, and must stay empty.
    entries[position], rows.later = value, (value.shape, value.dtype)
    largest = tuple(map(max, itertools.zip_longest(_largest(rows, value.shape), value.shape, fillvalue=1)))
    return _Elements(max(rows.size, position + 1), entries, rows.base, largest)


@rule("HostTensorArrayScatter")
def scatter(flow: Any, indices: Array, value: Array, *, dynamic_size: bool) -> Any:
    value = np.asarray(value)
    for row, index in enumerate(np.asarray(indices)):
        flow = write(flow, index, value[row, ...], dynamic_size=dynamic_size)
    return flow


@rule("HostTensorArrayUnstack")
def unstack(flow: Any, value: Array, *, dynamic_size: bool) -> Any:
    if isinstance(flow, Rows) and flow.entries:
        return scatter(flow, np.arange(len(value)), value, dynamic_size=dynamic_size)
    return unstacked(np, _stacked(flow), value, dynamic_size)


@rule("HostTensorArrayStack")
def stack(flow: Any, *, element_shape: Shape, T: DType) -> Array:
    return filled(np, _stacked(flow), element_shape, T.numpy)


@rule("TensorArrayConcat")
def concat(flow: Any, *, element_shape: Shape, T: DType) -> tuple[Array, Array]:
    if length(flow) == 0:
        return filled(np, Rows(0), element_shape and element_shape[1:], T.numpy), np.zeros(0)
    pieces = [read(flow, index, element_shape=element_shape, T=T) for index in range(length(flow))]
    if any(np.ndim(piece) == 0 for piece in pieces):
        raise ValueError("Concat saw a scalar shape in the TensorArray but requires at least vectors.")
    return np.concatenate(pieces), np.array([len(piece) for piece in pieces])


@rule("TensorArraySplit")
def split(value: Array, lengths: Array) -> Any:
    if np.sum(lengths) != len(value) or np.any(lengths < 0):
        raise ValueError(
            f"Expected sum of lengths to be equal to values.shape[0], but they are {lengths} and {len(value)}"
        )
    if not lengths.size:
        return value[:, None]
    pieces = np.split(value, np.cumsum(lengths[:-1]))
    return _Elements(len(lengths), dict(enumerate(pieces)), None, (int(lengths.max()), *value.shape[1:]))


@rule("TensorArrayJoin")
def join(padded: Array, lengths: Array) -> Array:
    return padded[np.arange(padded.shape[1]) < lengths[:, None]]


@rule("HostJoinTape")
def join_tape(tape: Any, count: Array, empty: Array) -> Array:
    return np.concatenate([empty, *_pieces(tape)[: int(count)]])


@rule("HostSplitTape")
def split_tape(joined: Array, like: Any, *_: Array) -> Rows:
    lengths = [len(piece) for piece in _pieces(like)]
    pieces = np.split(fit(joined, np.array([sum(lengths), _REST])), np.cumsum(lengths, dtype=int))
    return Rows(len(lengths), dict(enumerate(pieces[:-1])))
