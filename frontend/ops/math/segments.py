"""Reductions over groups of rows, and the dense form of an IndexedSlices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INDEX, NUMBER, REAL
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import (
    constant_value_as_shape,
    convert_to_tensor,
    register_tensor_conversion_function,
)
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import fill, ones, rank, reshape, shape
from graphlift.frontend.ops.math.elementwise import maximum, sqrt

_INDICES = {"Tindices": INDEX, "Tnumsegments": INDEX}


def _count(num_segments: Operand) -> Size:
    if num_segments.rank:
        raise ValueError(f"num_segments should be a scalar, not shape {shapes.describe(num_segments.shape)}")
    count = num_segments.scalar("num_segments")
    if count is not None and count < 0:
        raise ValueError(f"Cannot specify a negative value for num_segments: {count}")
    return count


def _unsorted_shape(data: Operand, segment_ids: Operand, num_segments: Operand) -> Shape:
    count = _count(num_segments)
    if data.shape is None or segment_ids.shape is None:
        return None
    given = shapes.describe(data.shape), shapes.describe(segment_ids.shape)
    problem = "data.shape = {} does not start with segment_ids.shape = {}".format(*given)
    shapes.merge(data.shape[: len(segment_ids.shape)], segment_ids.shape, problem=problem)
    return (count, *data.shape[len(segment_ids.shape) :])


def _ids_shape(segment_ids: Operand) -> Shape:
    shapes.with_rank(segment_ids.shape, 1, "segment_ids should be a vector")
    return ()


def _sorted_shape(data: Operand, segment_ids: Operand, num_segments: Operand) -> Shape:
    ids = shapes.with_rank(segment_ids.shape, 1, "segment_ids should be a vector")
    rows = shapes.with_rank_at_least(data.shape, 1)
    shapes.merge(
        ids, rows and rows[:1], problem="segment_ids should be the same size as dimension 0 of input"
    )
    return shapes.join((_count(num_segments),), rows and rows[1:])


def _sparse_shape(data: Operand, indices: Operand, segment_ids: Operand, num_segments: Operand) -> Shape:
    chosen = shapes.with_rank(indices.shape, 1, "indices should be a vector")
    shapes.merge(chosen, segment_ids.shape, problem="segment_ids and indices should have same size")
    rows = shapes.with_rank_at_least(data.shape, 1)
    return shapes.join((_count(num_segments),), rows and rows[1:])


# The number of sorted segments is an op of its own, so that an executable is compiled for each such number
# rather than for each list of ids.
SegmentCount = define(
    "SegmentCount(segment_ids: Tindices) -> Tindices",
    shape=_ids_shape,
    types={"Tindices": INDEX},
    gradient=None,
)


def _define_by_ids(op_type: str, shape: Callable[..., Shape], types: Any, linear: bool) -> Any:
    return define(
        f"{op_type}(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> T",
        shape=shape,
        types={"T": types} | _INDICES,
        constant=["num_segments"],
        linear=linear,
    )


def _unsorted(kind: str, types: Any, doc: str) -> Callable[..., Tensor]:
    build = _define_by_ids(f"UnsortedSegment{kind}", _unsorted_shape, types, kind == "Sum")

    def function(
        data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
    ) -> Tensor:
        return build(data, segment_ids, num_segments, name=name)

    function.__doc__ = f"For each id below `num_segments`, {doc}. Rows with a negative id are dropped."
    return function


def _sorted(kind: str, types: Any, doc: str) -> Callable[..., Tensor]:
    build = _define_by_ids(f"Segment{kind}WithNumSegments", _sorted_shape, types, kind in ("Sum", "Mean"))

    def function(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, f"Segment{kind}", [data, segment_ids]) as scope:
            count = SegmentCount(segment_ids)
            return build(data, count.op.inputs[0], count, name=scope)

    function.__doc__ = f"For each id up to the last of the sorted `segment_ids`, {doc}."
    return function


SparseSegmentSum, SparseSegmentMean, SparseSegmentSqrtN = (
    define(
        f"SparseSegment{kind}WithNumSegments"
        "(data: T, indices: Tidx, segment_ids: int32, num_segments: Tnumsegments) -> T",
        shape=_sparse_shape,
        types={"T": types, "Tidx": INDEX, "Tnumsegments": INDEX},
        constant=["num_segments"],
        linear=True,
    )
    for kind, types in (("Sum", REAL), ("Mean", FLOAT), ("SqrtN", FLOAT))
)


def _sparse(build: OpBuilder, doc: str) -> Callable[..., Tensor]:
    default_name = build.definition.type.removesuffix("WithNumSegments")

    def function(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        name: str | None = None,
        num_segments: TensorLike = None,
    ) -> Tensor:
        with name_scope(name, default_name, [data, indices, segment_ids]) as scope:
            ids = convert_to_tensor(segment_ids, name="segment_ids", preferred_dtype=dtypes.int32)
            count = SegmentCount(ids) if num_segments is None else num_segments
            return build(data, indices, ids, count, name=scope)

    function.__doc__ = f"For each of the sorted `segment_ids`, {doc} of the rows of `data` at its `indices`."
    return function


unsorted_segment_sum = _unsorted("Sum", NUMBER, "the sum of its rows")
unsorted_segment_prod = _unsorted("Prod", NUMBER, "the product of its rows")
unsorted_segment_max = _unsorted("Max", REAL, "the maximum of its rows, or else the lowest finite number")
unsorted_segment_min = _unsorted("Min", REAL, "the minimum of its rows, or else the highest finite number")
segment_sum = _sorted("Sum", NUMBER, "the sum of its rows")
segment_mean = _sorted("Mean", NUMBER, "the mean of its rows, or else 0")
segment_prod = _sorted("Prod", NUMBER, "the product of its rows")
segment_max = _sorted("Max", REAL, "the maximum of its rows, or else 0")
segment_min = _sorted("Min", REAL, "the minimum of its rows, or else 0")
sparse_segment_sum = _sparse(SparseSegmentSum, "the sum")
sparse_segment_mean = _sparse(SparseSegmentMean, "the mean")
sparse_segment_sqrt_n = _sparse(SparseSegmentSqrtN, "the sum, over the root of the number,")


def _sums_and_counts(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike) -> list[Tensor]:
    sums = unsorted_segment_sum(data, segment_ids, num_segments)
    ids, count = sums.op.inputs[1:]
    counts = unsorted_segment_sum(ones(shape(ids), sums.dtype), ids, count)
    column = reshape(maximum(counts, 1), concat([[-1], fill([rank(sums) - 1], 1)], 0))
    return [sums, column]


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """For each id below `num_segments`, the mean of its rows, or else 0."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / counts


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """For each id below `num_segments`, the sum of its rows over the root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / sqrt(counts)


def _densify(
    value: IndexedSlices, dtype: Any = None, name: str | None = None, as_ref: bool = False
) -> Tensor:
    if value.dense_shape is None:
        raise ValueError(f"Tensor conversion requested for IndexedSlices without dense_shape: {value}")
    dense_shape = convert_to_tensor(value.dense_shape)
    dense = unsorted_segment_sum(value.values, value.indices, dense_shape[0], name)
    dense.set_shape(constant_value_as_shape(dense_shape))
    return dense


register_tensor_conversion_function(IndexedSlices, _densify)
