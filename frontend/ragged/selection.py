"""Indexing, gathering and masking of ragged tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.array import gathering
from graphlift.frontend.ragged import partitions, rows
from graphlift.frontend.ragged.layout import appended, expand_dims
from graphlift.frontend.ragged.rows import depth
from graphlift.frontend.ragged.tensor import RaggedTensor, convert, is_ragged, nrows


def _offset(value: Any, dtype: Any, what: str) -> Tensor:
    if not (isinstance(value, int | np.integer) or (isinstance(value, Tensor) and value.dtype.is_integer)):
        raise TypeError(f"slice {what} must be integers or None")
    return ops.cast(ops.tensor(value, dtype_hint=dtype), dtype)


def _sliced_rows(x: RaggedTensor, key: slice) -> RaggedTensor:
    """Each row, sliced as Python slices a list."""
    if key == slice(None):
        return x
    lengths = x.row_lengths()
    step = _offset(1 if key.step is None else key.step, lengths.dtype, "strides")
    step = ops.checked(step, [partitions.require(ops.not_equal(step, 0), "slice step cannot be zero")])
    low = -ops.cast(step < 0, lengths.dtype)
    high = lengths + low

    def bound(given: Any, forwards: Tensor, backwards: Tensor) -> Tensor:
        if given is None:
            return ops.where_v2(step > 0, forwards, backwards)
        place = _offset(given, lengths.dtype, "offsets")
        return ops.minimum(ops.maximum(ops.where_v2(place < 0, place + lengths, place), low), high)

    start, stop = bound(key.start, low, high), bound(key.stop, high, low)
    return rows.runs(x.values, x.row_starts() + start, ops.maximum(-((start - stop) // step), 0), step)


def _within_rows(x: RaggedTensor, keys: list[Any]) -> Any:
    if not keys:
        return x
    if keys[0] is None:
        return expand_dims(_within_rows(x, keys[1:]), 1)
    if not isinstance(keys[0], slice):
        raise ValueError("Cannot index into an inner ragged dimension.")
    x = _sliced_rows(x, keys[0])
    return x.with_values(x.values[(slice(None), *keys[1:])]) if keys[1:] else x


def getitem(x: RaggedTensor, key: Any) -> Any:
    """`x[key]`. One entry can be picked from a ragged axis only once a single row is left."""
    keys = list(key) if isinstance(key, list | tuple) else [key]
    if spot := [i for i, each in enumerate(keys) if each is Ellipsis][:1]:
        if x.shape.rank is None:
            raise ValueError("Ellipsis not supported for unknown shape RaggedTensors")
        spare = x.shape.rank + 1 - sum(each is not None for each in keys)
        if spare < 0:
            raise IndexError("Too many indices for RaggedTensor")
        keys[spot[0] : spot[0] + 1] = [slice(None)] * spare
    if not keys:
        return x
    first, *rest = keys
    with ops.name_scope(None, "RaggedGetItem", [x]):
        if first is None:
            inner = getitem(x, rest)
            return rows.deepened(expand_dims(inner, 0), int(inner.shape.rank != 0), x.row_splits.dtype)
        if isinstance(first, slice):
            whole = first == slice(None)
            return _within_rows(x if whole else rows.take(x, partitions.steps(x.nrows())[first]), rest)
        row = x.values[x.row_starts()[first] : x.row_limits()[first]]
        return row[tuple(rest)] if rest else row


def _ranked(indices: Any, problem: str) -> Any:
    indices = convert(indices, preferred_dtype=dtypes.int64)
    if indices.shape.rank is None:
        raise ValueError(problem)
    return indices


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = 0,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    """The rows of `params` that `indices` names. Either may be ragged."""
    if not is_ragged(params) and not is_ragged(indices):
        return ops.gather(params, indices, validate_indices, name, axis, batch_dims)
    if ops.constant_value(axis) != 0 or batch_dims:
        raise ValueError("Only axis=0 and batch_dims=0 are supported for ragged gather.")
    with ops.name_scope(name, "RaggedGather", [params, indices]):
        params, indices = convert(params), convert(indices, preferred_dtype=dtypes.int64)
        if depth(indices):
            return indices.with_flat_values(gather(params, indices.flat_values))
        rank = _ranked(indices, "indices.shape.ndims must be known statically").shape.rank
        if rank > 1:
            return gather(params, rows.deepened(indices, rank - 1, params.row_splits.dtype))
        return rows.take(params, indices) if rank else rows.take(params, indices[None]).values


def _places(x: RaggedTensor, row: Tensor, column: Tensor) -> Tensor:
    """Where `x[row, column]` lies in `x.values`."""
    column = ops.cast(column, x.row_splits.dtype)
    inside = (column >= 0) & (column < ops.gather(x.row_lengths(), row))
    check = partitions.require(inside, "An index is not in the range of its row.")
    return ops.checked(ops.gather(x.row_splits, row) + column, [check])


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Any:
    """The slices of `params` that the vectors along the last axis of `indices` name."""
    if batch_dims:
        raise ValueError("batch_dims != 0 is not supported for ragged gather.")
    with ops.name_scope(name, "RaggedGatherNd", [params, indices]):
        params, indices = (
            convert(params),
            _ranked(indices, "It is required that indices.rank be statically known."),
        )
        rank = indices.shape.rank
        if rank == 0:
            raise ValueError("indices.rank must be at least 1.")
        if depth(indices) == rank - 1 > 0:
            raise ValueError("The innermost dimension of indices may not be ragged")
        if not depth(params) and not depth(indices):
            return ops.gather_nd(params, indices)
        if (length := indices.shape[-1].value) is None:
            raise ValueError("indices.shape[-1] must be statically known.")
        if rank == 1:
            return gather_nd(params, indices[None])[0]
        if rank > 2:
            indices = rows.deepened(indices, rank - 2, rows.index_dtype(params, indices))
            return indices.with_flat_values(gather_nd(params, indices.flat_values))
        if length == 0:
            return rows.take(expand_dims(params, 0), ops.zeros([nrows(indices)], dtypes.int32))
        chosen = indices[:, 0]
        for axis in range(1, length):
            params = rows.deepened(params, 1, rows.index_dtype(params))
            params, chosen = params.values, _places(params, chosen, indices[:, axis])
        return rows.take(params, chosen)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Any:
    """`gather` along the last axis of `indices`, within each slice of the axes before it."""
    with ops.name_scope(name, "RaggedBatchGather", [params, indices]):
        params, indices = (
            convert(params),
            _ranked(indices, "batch_gather does not allow indices with unknown shape."),
        )
        rank, problem = indices.shape.rank, "batch shape from indices does not match params shape"
        if not depth(params) and not depth(indices):
            return gathering.batch_gather(params, indices)
        if rank == 0:
            raise ValueError("indices.rank must be at least 1.")
        if rank == 1:
            return gather(params, indices)
        if (params.shape.rank or rank) < rank or (rank > 2 and not (depth(params) and depth(indices))):
            raise ValueError(problem)
        if rank > 2:
            splits, values = rows.shared([params, indices], problem)
            return rows.split(batch_gather(*values), splits)
        params.shape[0].assert_is_compatible_with(indices.shape[0])
        params = rows.deepened(params, 1, rows.index_dtype(params, indices))
        with ops.control_dependencies([checks.assert_equal(nrows(params), nrows(indices), message=problem)]):
            if depth(indices):
                return gather(
                    params.values,
                    indices.with_values(_places(params, indices.value_rowids(), indices.values)),
                )
            return gather(params.values, _places(params, partitions.steps(params.nrows())[:, None], indices))


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """The slices of `data` where `mask` is true. The axes of the mask stay, and its last becomes ragged."""
    with ops.name_scope(name, "RaggedMask", [data, mask]):
        data, mask = convert(data), convert(mask, dtypes.bool)
        if not mask.shape.rank:
            raise ValueError(
                "mask cannot be scalar."
                if mask.shape.rank == 0
                else "mask.shape.ndims must be known statically."
            )
        if not depth(data) and not depth(mask):
            data.shape[: mask.shape.rank].assert_is_compatible_with(mask.shape)
        if mask.shape.rank == 1:
            return rows.take(data, ops.boolean_mask(partitions.steps(nrows(data)), mask))
        splits, (values, flags) = rows.shared([data, mask])
        if mask.shape.rank == 2:
            splits = ops.gather(partitions.from_lengths(ops.cast(flags, splits.dtype)), splits)
        return rows.split(boolean_mask(values, flags), splits)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """The indices at which `condition` holds; or the entries or rows of `x` there, and of `y` elsewhere."""
    if (x is None) != (y is None):
        raise ValueError("x and y must be either both None or both non-None")
    with ops.name_scope(name, "RaggedWhere", [condition, x, y]):
        condition = convert(condition)
        if x is None:
            return (
                rows.coordinates(condition, ops.where(condition.flat_values))
                if depth(condition)
                else ops.where(condition)
            )
        x, y = convert(x), convert(y)
        if not any(map(depth, (condition, x, y))):
            return ops.where(condition, x, y)
        if all(map(depth, (condition, x, y))):
            splits, values = rows.shared([condition, x, y])
            return rows.split(where(*values), splits)
        if depth(condition) or condition.shape.rank not in (None, 1):
            raise ValueError("Input shapes do not match.")
        first = partitions.steps(nrows(x))
        return rows.take(appended([x, y]), ops.where(condition, first, partitions.steps(nrows(y)) + nrows(x)))


def stack_dynamic_partitions(
    data: Any, partitions: Any, num_partitions: TensorLike, name: str | None = None
) -> RaggedTensor:
    """A row for each partition, of the slices of `data` that `partitions` assigns to it."""
    with ops.name_scope(name, "SegmentStack", [data, partitions, num_partitions]):
        data, ids = convert(data), _ranked(partitions, "partitions must have known rank.")
        total = ops.cast(num_partitions, dtypes.int64)
        total.shape.assert_has_rank(0)
        data.shape[: ids.shape.rank].assert_is_compatible_with(ids.shape)
        if ids.shape.rank == 0:
            data, ids = expand_dims(data, 0), ids[None]
        problem = "data and partitions have incompatible ragged shapes"
        found: list[Any] = []
        while ids.shape.rank > 1:
            splits, (data, ids) = rows.shared([data, ids], problem)
            found.append(splits)
        ids = ops.cast(ids, dtypes.int64)
        found.append(checks.assert_equal(nrows(data), nrows(ids), message=problem))
        found.append(checks.assert_non_negative(ids, message="partitions must be non-negative."))
        found.append(checks.assert_less(ids, total, message="partitions must be less than num_partitions"))
        order = ops.argsort(ops.checked(ids, found), stable=True)
        return RaggedTensor.from_value_rowids(
            rows.take(data, order), ops.gather(ids, order), total, validate=False
        )
