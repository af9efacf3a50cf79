"""Ops that join, repeat and reshape ragged tensors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ragged import partitions, rows
from graphlift.frontend.ragged.rows import depth
from graphlift.frontend.ragged.tensor import RaggedTensor, convert, nrows, positive_axis

_UNFIT = "Input tensors have incompatible shapes."


def size(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """The number of entries."""
    x = convert(input)
    return ops.size(x.flat_values if depth(x) else x, name, out_type)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    x = convert(input)
    return ops.rank(x.flat_values if depth(x) else x, name) + depth(x)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    """`input` with a new axis of size 1, which counts as ragged if it comes before a ragged one."""
    with ops.name_scope(name, "RaggedExpandDims", [input]):
        x = convert(input)
        if not depth(x):
            return ops.expand_dims(x, axis)
        axis = positive_axis(axis, x.shape.rank and x.shape.rank + 1)
        if axis > 1:
            return x.with_values(expand_dims(x.values, axis - 1))
        return rows.split(
            x, partitions.steps(x.nrows() + 1) if axis else partitions.from_lengths(x.nrows()[None])
        )


def _squeezed(x: Any, axis: int) -> Any:
    if not depth(x):
        return ops.squeeze(x, [axis])
    if axis > 1:
        return rows.split(_squeezed(x.values, axis - 1), x.row_splits)
    sizes = x.row_lengths(axis)
    single = Assert(ops.reduce_all(ops.equal(sizes, 1)), ["Can not squeeze an axis whose sizes are", sizes])
    return ops.checked(x.values, [single])


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Any:
    """`input` without the given axes, whose slices must all have size 1."""
    with ops.name_scope(name, "RaggedSqueeze", [input]):
        x = convert(input)
        if not depth(x):
            return ops.squeeze(x, axis)
        if axis is None:
            raise ValueError("Squeezing a RaggedTensor needs an axis.")
        axes = {
            positive_axis(each, x.shape.rank) for each in (axis if isinstance(axis, list | tuple) else [axis])
        }
        return functools.reduce(_squeezed, sorted(axes, reverse=True), x)


def appended(parts: list[Any]) -> Any:
    """The rows of all of `parts`, in order."""
    ragged_rank, dtype = max(map(depth, parts)), rows.index_dtype(*parts)
    if not ragged_rank:
        return ops.concat(parts, 0)
    parts = [rows.deepened(x, ragged_rank, dtype) for x in parts]
    return rows.of_lengths(
        appended([x.values for x in parts]), ops.concat([x.row_lengths() for x in parts], 0)
    )


def _joined(parts: list[Any], axis: int, stacked: bool) -> Any:
    dtype, rank = rows.index_dtype(*parts), parts[0].shape.rank
    if rank and not any(map(depth, parts)) and axis >= rank - 1 and not (stacked and axis == 0):
        return ops.stack(parts, axis) if stacked else ops.concat(parts, axis)
    if axis > 1:
        splits, values = rows.shared(parts, _UNFIT)
        return rows.split(_joined(values, axis - 1, stacked), splits)
    parts = parts if rank == 1 else [rows.deepened(x, 1, dtype) for x in parts]
    whole, counts = appended(parts), ops.stack([nrows(x, dtype) for x in parts])
    if axis == 0:
        return rows.of_lengths(whole, counts) if stacked else whole
    count = ops.checked(counts[0], [partitions.require(ops.equal(counts, counts[0]), _UNFIT)])
    order = partitions.steps(count)[:, None] + count * np.arange(len(parts), dtype=dtype.numpy)
    woven = rows.take(whole, ops.reshape(order, [-1]))
    if stacked:
        return rows.split(woven, partitions.steps(count + 1) * len(parts))
    return rows.split(woven.values, woven.row_splits[:: len(parts)])


def _join(values: Any, axis: Any, stacked: bool, name: str | None) -> Any:
    values = list(values) if isinstance(values, list | tuple) else [values]
    if not values:
        raise ValueError("rt_inputs may not be empty.")
    with ops.name_scope(name, "RaggedConcat", values):
        typed = next((x.dtype for x in values if isinstance(x, RaggedTensor)), None)
        parts = [convert(x, preferred_dtype=typed) for x in values]
        rank = next((x.shape.rank for x in parts if x.shape.rank is not None), None)
        for x in parts:
            x.shape.with_rank(rank)
        axis = positive_axis(axis, None if rank is None else rank + stacked)
        return ops.stack(parts) if rank == 0 else _joined(parts, axis, stacked)


def concat(values: Any, axis: Any, name: str | None = None) -> Any:
    """`values` joined along `axis`. They must agree on the axes before it."""
    return _join(values, axis, False, name)


def stack(values: Any, axis: Any = 0, name: str | None = None) -> Any:
    """`values` along a new `axis`. They must agree on the axes before it."""
    return _join(values, axis, True, name)


def tile(input: Any, multiples: TensorLike, name: str | None = None) -> Any:
    """`input`, repeated `multiples[i]` times along each axis `i`."""
    with ops.name_scope(name, "RaggedTile", [input, multiples]):
        x = convert(input)
        if not depth(x):
            return ops.tile(x, multiples)
        times = ops.cast(partitions.indices(multiples, "multiples"), x.row_splits.dtype)
        chosen = ops.tile(partitions.steps(x.nrows()), times[:1])
        starts, lengths = ops.gather(x.row_splits, chosen), ops.gather(x.row_lengths(), chosen)
        splits, ids, places = rows.slots(lengths * times[1])
        values = tile(x.values, ops.concat([ops.ones_like(times[:1]), times[2:]], 0))
        return rows.split(
            rows.take(values, ops.gather(starts, ids) + places % ops.gather(lengths, ids)), splits
        )
