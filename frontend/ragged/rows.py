"""The steps on rows that the other ragged ops are made of, and the conversions to and from dense forms."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ragged import partitions
from graphlift.frontend.ragged.tensor import BUILDERS, RaggedTensor, convert, nrows

IDENTICAL = "Inputs must have identical ragged splits"


def split(values: Any, splits: Tensor) -> RaggedTensor:
    """Rows whose splits are known to be sound."""
    return RaggedTensor(values, splits, internal=True)


def nested(flat_values: Any, levels: list[Tensor]) -> Any:
    """`split` for each of `levels`, outermost first."""
    return functools.reduce(split, reversed(levels), flat_values)


def of_lengths(values: Any, lengths: Tensor) -> RaggedTensor:
    """Rows whose lengths are known to be sound."""
    return RaggedTensor.from_row_lengths(values, lengths, validate=False)


def depth(x: Any) -> int:
    """The ragged rank, which is 0 for a dense tensor."""
    return x.ragged_rank if isinstance(x, RaggedTensor) else 0


def index_dtype(*tensors: Any) -> Any:
    """The dtype of the splits of a result."""
    found = {x.row_splits.dtype.base_dtype for x in tensors if depth(x)}
    return found.pop() if len(found) == 1 else dtypes.int64


def merged(x: Tensor) -> Tensor:
    """A dense tensor with its first two axes made one."""
    shape = ops.shape(x)
    return ops.reshape(x, ops.sizes(shape[0] * shape[1], shape[2:]))


def deepened(x: Any, ragged_rank: int, dtype: Any = dtypes.int64) -> Any:
    """`x` with at least this many axes held as ragged ones, and splits of `dtype`."""
    if depth(x):
        x = x.with_row_splits_dtype(dtype)
        return x if depth(x) >= ragged_rank else x.with_values(deepened(x.values, ragged_rank - 1, dtype))
    if ragged_rank <= 0:
        return x
    x.shape.with_rank_at_least(ragged_rank + 1)
    splits = partitions.steps(nrows(x, dtype) + 1) * partitions.count(x, dtype, 1)
    return split(deepened(merged(x), ragged_rank - 1, dtype), splits)


def shared(tensors: Sequence[Any], message: str = IDENTICAL) -> tuple[Tensor, list[Any]]:
    """The splits of the second axis, on which `tensors` must agree, and the values of each."""
    parts = [deepened(x, 1, index_dtype(*tensors)) for x in tensors]
    splits = parts[0].row_splits
    for other in parts[1:]:
        splits = (
            splits
            if other.row_splits is parts[0].row_splits
            else partitions.same(splits, other.row_splits, message)
        )
    # The values wait for the check too, so that it fails before an op on them does.
    waits = [] if splits is parts[0].row_splits else [splits]
    return splits, [x.values if depth(x.values) else ops.checked(x.values, waits) for x in parts]


def slots(lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The splits of rows of these lengths, and the row and the column of each of their values."""
    splits = partitions.from_lengths(lengths)
    ids = partitions.row_ids(splits, splits[-1])
    return splits, ids, partitions.steps(splits[-1]) - ops.gather(splits, ids)


def columns(x: RaggedTensor) -> Tensor:
    """The place of each of `x.values` in its row."""
    return partitions.steps(nrows(x.values, x.row_splits.dtype)) - ops.gather(x.row_splits, x.value_rowids())


def runs(values: Any, starts: Tensor, lengths: Tensor, step: Any = 1) -> RaggedTensor:
    """A row for each start, of `lengths` of the `values` from there on."""
    splits, ids, places = slots(lengths)
    return split(take(values, ops.gather(starts, ids) + places * step), splits)


def take(x: Any, chosen: Tensor) -> Any:
    """The rows of `x` that a vector names."""
    if not depth(x):
        return ops.gather(x, chosen)
    return runs(x.values, ops.gather(x.row_starts(), chosen), ops.gather(x.row_lengths(), chosen))


def coordinates(x: RaggedTensor, inner: Tensor) -> Tensor:
    """The full indices of the entries of `x.flat_values` that the rows of `inner` index."""
    for level in reversed(x._levels()):
        level = level.with_row_splits_dtype(inner.dtype)
        outer = ops.gather(ops.stack([level.value_rowids(), columns(level)], 1), inner[:, 0])
        inner = ops.concat([outer, inner[:, 1:]], 1)
    return inner


def to_sparse(x: RaggedTensor) -> SparseTensor:
    """The same values, as a SparseTensor."""
    every = ops.where(ops.ones_like(x.flat_values, dtypes.bool))
    return SparseTensor(
        coordinates(x, every), ops.reshape(x.flat_values, [-1]), x.bounding_shape(out_type=dtypes.int64)
    )


def from_sparse(st_input: Any, dtype: Any) -> RaggedTensor:
    """The rows of a sparse matrix."""
    if not is_sparse(st_input):
        raise TypeError(f"Expected SparseTensor, got {type(st_input).__name__}")
    x = SparseTensor.from_value(st_input)
    if 2 not in (x.dense_shape.shape[0].value, x.indices.shape[1].value):
        raise ValueError("rank(st_input) must be 2.")
    ids, total = ops.cast(x.indices[:, 0], dtype), ops.cast(x.dense_shape[0], dtype)
    result = RaggedTensor.from_value_rowids(x.values, ids, total, validate=False)
    packed = ops.equal(x.indices[:, 1], ops.cast(columns(result), dtypes.int64))
    holds = ops.reduce_all(packed) & ops.reduce_all(ids[1:] >= ids[:-1])
    return split(
        x.values,
        ops.checked(result.row_splits, [partitions.require(holds, "SparseTensor is not right-ragged")]),
    )


def _entry_like(value: TensorLike, values: Tensor, axes: int) -> Tensor:
    """`value`, which must have the shape of what lies under the first `axes` axes of `values`."""
    value = ops.tensor(value, values.dtype)
    value.shape.assert_is_compatible_with(values.shape[axes:])
    return value


def to_tensor(x: Any, default_value: TensorLike = None) -> Tensor:
    """A dense tensor, in which short rows are filled with `default_value`."""
    x = convert(x)
    if not depth(x):
        return x
    dense = x.flat_values
    filler = ops.zeros([], x.dtype) if default_value is None else ops.tensor(default_value, x.dtype)
    if filler.shape.rank and dense.shape.rank:
        filler.shape.with_rank_at_most(dense.shape.rank - 1)
        if 1 not in filler.shape.as_list():
            filler.shape.assert_is_compatible_with(dense.shape[-filler.shape.rank :])
    for level in reversed(x._levels()):
        lengths = level.row_lengths()
        places = partitions.steps(partitions.longest(lengths))
        chosen = ops.where_v2(
            places < lengths[:, None], level.row_starts()[:, None] + places, nrows(dense, places.dtype)
        )
        dense = ops.gather(
            ops.concat([dense, ops.broadcast_to(filler, ops.sizes(1, ops.shape(dense)[1:]))], 0), chosen
        )
    dense.set_shape(x.shape)
    return dense


def _unpadded_lengths(x: Tensor, padding: TensorLike, dtype: Any) -> Tensor:
    differs = ops.reduce_any(ops.not_equal(x, _entry_like(padding, x, 2)), ops.range(2, ops.rank(x)))
    ends = ops.cast(differs, dtype) * (partitions.steps(partitions.count(x, dtype, 1)) + 1)
    return ops.maximum(ops.reduce_max(ends, 1), 0)


def from_tensor(
    tensor: TensorLike, lengths: Any, padding: TensorLike, ragged_rank: int, dtype: Any
) -> RaggedTensor:
    """The rows of a dense tensor. `lengths` is for the innermost ragged axis, or is a list for all."""
    if lengths is not None and padding is not None:
        raise ValueError("Specify lengths or padding, but not both")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"ragged_rank expected int, got {ragged_rank!r}")
    if ragged_rank <= 0:
        raise ValueError(f"ragged_rank must be greater than 0; got {ragged_rank}")
    x = ops.tensor(tensor, name="tensor")
    x.shape.with_rank_at_least(ragged_rank + 1)
    if isinstance(lengths, list | tuple) and lengths and convert(lengths[0]).shape.rank != 0:
        if ragged_rank not in (1, len(lengths)):
            raise ValueError("If lengths is a tuple of row_lengths, then ragged_rank must be len(lengths).")
        outer = from_tensor(x, ops.tensor(lengths[0], dtype_hint=dtype), None, 1, dtype)
        return (
            outer.with_values(from_tensor(outer.values, lengths[1:], None, 1, dtype))
            if lengths[1:]
            else outer
        )
    if ragged_rank > 1:
        outer = deepened(x, ragged_rank - 1, dtype)
        return outer.with_flat_values(from_tensor(outer.flat_values, lengths, padding, 1, dtype))
    if lengths is None and padding is None:
        return deepened(x, 1, dtype)
    lengths = (
        _unpadded_lengths(x, padding, dtype) if lengths is None else ops.tensor(lengths, dtype_hint=dtype)
    )
    if not lengths.dtype.is_integer:
        raise TypeError(f"lengths must be an integer tensor; dtype={lengths.dtype}")
    lengths.shape.assert_is_compatible_with(x.shape[:1])
    width = partitions.count(x, dtype, 1)
    lengths = ops.maximum(ops.minimum(ops.cast(lengths, dtype), width), 0)
    return runs(merged(x), partitions.steps(nrows(x, dtype)) * width, lengths)


BUILDERS.update(to_tensor=to_tensor, from_tensor=from_tensor, to_sparse=to_sparse, from_sparse=from_sparse)
