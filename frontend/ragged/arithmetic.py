"""Ops on the values of ragged tensors: entry by entry, with broadcasting, and reductions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ragged import partitions, rows
from graphlift.frontend.ragged.layout import expand_dims
from graphlift.frontend.ragged.rows import depth
from graphlift.frontend.ragged.tensor import RaggedTensor, convert, is_ragged, positive_axis


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`op` of the flat values of each ragged argument, in the rows that they must all share."""
    leaves = [convert(x) if is_ragged(x) else x for x in nest.flatten((args, kwargs))]
    ragged = [x for x in leaves if depth(x)]
    if len({x.ragged_rank for x in ragged}) > 1:
        raise ValueError(f"{rows.IDENTICAL}, but their ragged ranks differ.")
    nested = []
    while ragged and depth(ragged[0]):
        splits, ragged = rows.shared(ragged)
        nested.append(splits)
    flat = iter(ragged)
    args, kwargs = nest.pack_sequence_as((args, kwargs), [next(flat) if depth(x) else x for x in leaves])
    return rows.nested(op(*args, **kwargs), nested)


def _aligned(x: Any, y: Any, levels: list[list[bool]], dtype: Any) -> tuple[list[Tensor], list[Tensor]]:
    """The common splits, and the flat values of each side. `levels` says which sides of an axis are dense."""
    # Each side is a stack of slices, and `sources` says which of them goes into each slice of the result.
    sides = [expand_dims(side, 0) for side in (x, y)]
    sources, nested = [ops.zeros([1], dtype)] * 2, []
    for axis, stretchy in enumerate(levels):
        sides = [rows.deepened(side, 1, dtype) for side in sides]
        a, b = (ops.gather(side.row_lengths(), source) for side, source in zip(sides, sources))
        stretches = [ops.equal(own, 1) & can for own, can in zip((a, b), stretchy)]
        fits = ops.equal(a, b) | stretches[0] | stretches[1]
        problem = partitions.require(
            fits, f"Unable to broadcast: dimension size mismatch in dimension {axis}"
        )
        splits, ids, places = rows.slots(ops.checked(ops.where(stretches[0], b, a), [problem]))
        sources = [
            ops.gather(ops.gather(side.row_splits, source), ids)
            + places * ops.gather(ops.cast(~stretch, dtype), ids)
            for side, source, stretch in zip(sides, sources, stretches)
        ]
        sides = [side.values for side in sides]
        nested.append(splits)
    return nested[1:], [ops.gather(side, source) for side, source in zip(sides, sources)]


def broadcast(op: Callable[[Any, Any], Tensor], x: Any, y: Any) -> Any:
    """`op(x, y)`, entry by entry. A dense axis of size 1 stretches to fit; a ragged one does not."""
    x, y = (convert(side) if is_ragged(side) else side for side in (x, y))
    dtype = (x if depth(x) else y).dtype
    x, y = convert(x, preferred_dtype=dtype), convert(y, preferred_dtype=dtype)
    ragged, other = (x, y) if depth(x) else (y, x)
    if (
        not depth(other)
        and other.shape.rank is not None
        and other.shape.rank < (ragged.flat_values.shape.rank or 1)
    ):
        return map_flat_values(op, x, y)
    if x.shape.rank is None or y.shape.rank is None:
        raise ValueError("Unable to broadcast: unknown rank")
    if depth(other) and x.shape.rank == y.shape.rank and x.nested_row_splits == y.nested_row_splits:
        return map_flat_values(op, x, y)
    rank = max(x.shape.rank, y.shape.rank)
    ragged_axes = [
        range(rank - side.shape.rank + 1, rank - side.shape.rank + 1 + depth(side)) for side in (x, y)
    ]
    last = max(axes[-1] for axes in ragged_axes if axes)
    stretchy = [[axis not in axes for axes in ragged_axes] for axis in range(last + 1)]
    x, y = (functools.reduce(expand_dims, [0] * (rank - side.shape.rank), side) for side in (x, y))
    nested, flat = _aligned(x, y, stretchy, rows.index_dtype(ragged, other))
    return rows.nested(op(*flat), nested)


def segments(
    op: Callable[..., Tensor], data: Any, segment_ids: Any, num_segments: TensorLike, name: str | None = None
) -> Any:
    """The dense unsorted segment reduction `op`, column by column."""
    with ops.name_scope(name, "RaggedSegment", [data, segment_ids, num_segments]):
        data, ids = convert(data), convert(segment_ids, preferred_dtype=dtypes.int64)
        problem = "segment_ids.shape must be a prefix of data.shape"
        if depth(ids) and not depth(data):
            raise ValueError(f"{problem}, but segment_ids is ragged and data is not.")
        if not depth(data):
            return op(data, ids, num_segments)
        if (ids.shape.rank or 1) > 1:
            splits, (values, inner) = rows.shared([data, ids], problem)
            return segments(op, values, inner if depth(inner) else ops.checked(inner, [splits]), num_segments)
        splits = partitions.from_lengths(
            ops.maximum(ops.unsorted_segment_max(data.row_lengths(), ids, num_segments), 0)
        )
        targets = ops.gather(ops.gather(splits, ids), data.value_rowids()) + rows.columns(data)
        return rows.split(segments(op, data.values, targets, splits[-1]), splits)


def reduce(dense: Callable[..., Tensor], by_segment: Callable[..., Tensor], x: Any, axis: Any) -> Any:
    """`x` reduced along the given axes by a dense reduction and the matching segment reduction."""
    if not depth(x) or axis is None:
        return dense(x.flat_values if depth(x) else x, axis)
    if isinstance(axis, Tensor) and (axis := ops.constant_value(axis)) is None:
        raise ValueError("axis must be known at graph construction time.")
    axes = np.reshape(axis, -1).tolist()
    if len(axes) != 1:
        for each in sorted({positive_axis(each, x.shape.rank) for each in axes}, reverse=True):
            x = reduce(dense, by_segment, x, each)
        return x
    axis = positive_axis(axes[0], x.shape.rank)
    if axis == 0:
        return segments(by_segment, x.values, rows.columns(x), partitions.longest(x.row_lengths()))
    if axis == 1:
        return segments(by_segment, x.values, x.value_rowids(), x.nrows())
    return x.with_values(reduce(dense, by_segment, x.values, axis - 1))


def _reduction(
    kind: str, body: Callable[[Any, Any], Any], dense: Callable[..., Tensor]
) -> Callable[..., Any]:
    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool | None = None, name: str | None = None
    ) -> Any:
        if not is_ragged(input_tensor):
            return dense(input_tensor, axis, keepdims, name)
        if keepdims:
            raise ValueError("keepdims=True is not supported for RaggedTensors.")
        with ops.name_scope(name, f"RaggedReduce{kind}", [input_tensor]):
            return body(convert(input_tensor), axis)

    function.__doc__ = f"{kind} along `axis`, over the entries that are there."
    return function


def _plain(kind: str, dense: Callable[..., Tensor], by_segment: Callable[..., Tensor]) -> Callable[..., Any]:
    return _reduction(kind, functools.partial(reduce, dense, by_segment), dense)


def _logical(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda data, ids, total: op(ops.cast(data, dtypes.int32), ids, total) > 0


def _mean(x: RaggedTensor, axis: Any) -> Any:
    total, count = reduce_sum(x, axis), reduce_sum(map_flat_values(ops.ones_like, x), axis)
    return total.with_flat_values(total.flat_values / count.flat_values) if depth(total) else total / count


reduce_sum = _plain("Sum", ops.reduce_sum, ops.unsorted_segment_sum)
reduce_prod = _plain("Prod", ops.reduce_prod, ops.unsorted_segment_prod)
reduce_min = _plain("Min", ops.reduce_min, ops.unsorted_segment_min)
reduce_max = _plain("Max", ops.reduce_max, ops.unsorted_segment_max)
reduce_all = _plain("All", ops.reduce_all, _logical(ops.unsorted_segment_min))
reduce_any = _plain("Any", ops.reduce_any, _logical(ops.unsorted_segment_max))
reduce_mean = _reduction("Mean", _mean, ops.reduce_mean)


def _averaged(divisor: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    """Unlike in the dense ops, an empty segment gives NaN."""
    return lambda data, *ids: (
        ops.unsorted_segment_sum(data, *ids) / divisor(ops.unsorted_segment_sum(ops.ones_like(data), *ids))
    )


segment_sum = functools.partial(segments, ops.unsorted_segment_sum)
segment_prod = functools.partial(segments, ops.unsorted_segment_prod)
segment_min = functools.partial(segments, ops.unsorted_segment_min)
segment_max = functools.partial(segments, ops.unsorted_segment_max)
segment_mean = functools.partial(segments, _averaged(ops.identity))
segment_sqrt_n = functools.partial(segments, _averaged(ops.sqrt))
