"""The ways to say where rows begin and end. Row `i` is `values[splits[i]:splits[i + 1]]`."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops


def indices(value: TensorLike, name: str, rank: int = 1) -> Tensor:
    """An int32 or int64 tensor of this rank; plain Python values become int64."""
    is_typed = isinstance(value, np.ndarray) and value.dtype == np.int32
    x = ops.tensor(value, name=name, dtype_hint=None if is_typed else dtypes.int64)
    if x.dtype.base_dtype not in dtypes.INDEX:
        raise ValueError(f"{name} must have dtype int32 or int64")
    x.shape.assert_has_rank(rank)
    return ops.checked(x, [checks.assert_rank(x, rank, message=name)] if x.shape.rank is None else [])


def count(x: Tensor, dtype: Any, axis: int = 0) -> Tensor:
    """The size of one axis."""
    return ops.shape(x, out_type=dtype)[axis]


def steps(limit: Tensor) -> Tensor:
    """0, 1, ... below `limit`, in its dtype."""
    return ops.range(ops.zeros([], limit.dtype), limit)


def from_lengths(lengths: Tensor) -> Tensor:
    """The splits of rows of these lengths."""
    return ops.concat([ops.zeros([1], lengths.dtype), ops.cumsum(lengths)], 0)


def longest(lengths: Tensor) -> Tensor:
    """The greatest of `lengths`, or 0 if there are none."""
    return ops.maximum(ops.reduce_max(lengths), 0)


def row_ids(splits: Tensor, total: Tensor) -> Tensor:
    """The row of each of the `total` values."""
    return ops.searchsorted(splits[1:], steps(total), "right", splits.dtype.base_dtype)


def require(holds: Tensor, message: str) -> Any:
    """An op that fails with `message` unless `holds` is true everywhere."""
    return checks.assert_equal(holds, True, message=message)


def same(first: Tensor, second: Tensor, message: str) -> Tensor:
    """The vector `first`, which fails the run unless it equals `second`."""
    if first is second:
        return first
    second = ops.cast(second, first.dtype)
    crossed = ops.equal(ops.concat([first, second], 0), ops.concat([second, first], 0))
    return ops.checked(
        first, [require(ops.reduce_all(crossed) & ops.equal(ops.size(first), ops.size(second)), message)]
    )


def row_splits_to_segment_ids(splits: TensorLike, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value."""
    with ops.name_scope(name, "RaggedSplitsToSegmentIds", [splits]):
        splits = indices(splits, "splits")
        if splits.shape[0].value == 0:
            raise ValueError("Invalid row_splits: []")
        return ops.cast(row_ids(splits, splits[-1]), out_type or splits.dtype)


def segment_ids_to_row_splits(
    segment_ids: TensorLike, num_segments: TensorLike = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """The splits of values whose sorted rows are `segment_ids`."""
    with ops.name_scope(name, "SegmentIdsToRaggedSplits", [segment_ids]):
        ids = ops.tensor(segment_ids, name="segment_ids", dtype_hint=dtypes.int64)
        if not ids.dtype.is_integer:
            raise TypeError(f"segment_ids must be an integer tensor; dtype={ids.dtype}")
        typed = [x.dtype for x in (segment_ids, num_segments) if isinstance(x, Tensor)]
        dtype = dtypes.as_dtype(out_type or (typed[0] if typed else dtypes.int64)).base_dtype
        ids = indices(ops.cast(ids, dtype), "segment_ids")
        total = longest(ids + 1) if num_segments is None else indices(num_segments, "num_segments", 0)
        lengths = ops.unsorted_segment_sum(
            ops.ones_like(ids), ops.where(ids < ops.cast(total, dtype), ids, -ops.ones_like(ids)), total
        )
        return from_lengths(lengths)
