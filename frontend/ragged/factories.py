"""Ragged constants, placeholders and ranges."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import TensorLike
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.math.elementwise import ceil
from graphlift.frontend.ragged import rows
from graphlift.frontend.ragged.tensor import RaggedTensor
from graphlift.frontend.ragged.values import nested_value
from graphlift.frontend.tensor_shape import TensorShape


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _levels(pylist: Any) -> list[list[Any]]:
    """The items at each depth. The last level holds scalars, or nothing."""
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist may not be a RaggedTensor or RaggedTensorValue.")
    levels = [[pylist]]
    while lists := [item for item in levels[-1] if _is_list(item)]:
        if len(lists) < len(levels[-1]):
            if any(_levels(item)[-1] for item in lists):
                raise ValueError("all scalar values must have the same nesting depth")
            raise ValueError(
                f"Invalid pylist={pylist!r}: empty list nesting is greater than scalar value nesting"
            )
        levels.append([item for row in lists for item in row])
    return levels


def _parts(
    pylist: Any, ragged_rank: int | None, inner_shape: Any
) -> tuple[list[Any], tuple[int, ...], list[np.ndarray]]:
    """The scalars, the shape of the flat values, and the splits of each ragged axis."""
    levels = _levels(pylist)
    rank, has_scalars = len(levels) - 1, bool(levels[-1])
    inner = None if inner_shape is None else tuple(TensorShape(inner_shape).as_list())
    if ragged_rank is not None and ragged_rank < 0:
        raise ValueError(f"Invalid ragged_rank={ragged_rank}: must be nonnegative")
    if rank == 0:
        if ragged_rank or inner:
            demand = f"ragged_rank={ragged_rank}" if ragged_rank else f"dim(inner_shape)={len(inner or ())}"
            raise ValueError(f"Invalid pylist={pylist!r}: incompatible with {demand}")
        return levels[0], (), []
    if ragged_rank is None:
        ragged_rank = max(0, rank - 1 - len(inner or ()))
    elif has_scalars and inner is not None and ragged_rank + len(inner) + 1 != rank:
        raise ValueError(
            f"Invalid pylist={pylist!r}: incompatible with ragged_rank={ragged_rank} "
            f"and dim(inner_shape)={len(inner)}"
        )
    if has_scalars and rank <= ragged_rank:
        raise ValueError(
            f"pylist has scalar values depth {rank}, but ragged_rank={ragged_rank} "
            f"requires scalar value depth greater than {ragged_rank}"
        )
    levels += [[]] * (ragged_rank + 1 - rank)
    found = [{len(row) for row in level} for level in levels[ragged_rank + 1 : -1]]
    if any(len(sizes) > 1 for sizes in found):
        raise ValueError("inner values have inconsistent shape")
    own, total = tuple(sizes.pop() for sizes in found), len(levels[ragged_rank + 1])
    if inner is not None and ragged_rank == 0 and np.prod(inner) == len(levels[-1]):
        shape = inner  # Without a ragged axis, inner_shape may be the whole shape.
    else:
        shape = (total, *(own if inner is None else inner))
    if np.prod(shape) != len(levels[-1]):
        raise ValueError(f"inner values have inconsistent shape: cannot reshape array of {own} into {inner}")
    return levels[-1], shape, [np.cumsum([0, *map(len, level)]) for level in levels[1 : ragged_rank + 1]]


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """The tensor of nested lists. By default every axis but the first is ragged."""
    scalars, shape, nested = _parts(pylist, ragged_rank, inner_shape)
    with ops.name_scope(name, "RaggedConstant"):
        values = ops.constant(scalars, dtype, shape, "values")
        splits = [ops.constant(level, row_splits_dtype) for level in nested]
        return RaggedTensor.from_nested_row_splits(values, splits, validate=False)


def constant_value(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    row_splits_dtype: Any = "int64",
) -> Any:
    """As `constant`, but a RaggedTensorValue to feed."""
    scalars, shape, nested = _parts(pylist, ragged_rank, inner_shape)
    values = np.array(scalars, dtype.as_numpy_dtype if isinstance(dtype, dtypes.DType) else dtype)
    index = dtypes.as_dtype(row_splits_dtype).numpy
    return nested_value(values.reshape(shape), [level.astype(index) for level in nested])


def placeholder(dtype: Any, ragged_rank: int, value_shape: Any = None, name: str | None = None) -> Any:
    """A RaggedTensor to feed with a RaggedTensorValue. Each innermost value has `value_shape`."""
    if ragged_rank == 0:
        return ops.placeholder(dtype, value_shape, name)
    with ops.name_scope(name, "RaggedPlaceholder", []):
        result: Any = ops.placeholder(dtype, TensorShape([None]).concatenate(value_shape), "flat_values")
        for level in reversed(np.arange(ragged_rank)):
            result = rows.split(result, ops.placeholder(dtypes.int64, [None], f"row_splits_{level}"))
        return result


def range(
    starts: TensorLike,
    limits: TensorLike = None,
    deltas: TensorLike = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """A row `tf.range(start, limit, delta)` for each entry of these scalars or vectors."""
    with ops.name_scope(name, "RaggedRange", [starts, limits, deltas]):
        given = [
            ops.tensor(x, dtype)
            for x in ((0, starts, deltas) if limits is None else (starts, limits, deltas))
        ]
        order = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]
        common = max((x.dtype.base_dtype for x in given), key=order.index)
        size = functools.reduce(
            TensorShape.merge_with,
            (x.shape.with_rank_at_most(1) for x in given if x.shape.rank),
            TensorShape([None]),
        )
        zeros = ops.reshape(ops.zeros_like(sum(ops.cast(x, common) for x in given)), [-1])
        zeros.set_shape(size)
        first, limit, delta = (ops.cast(x, common) + zeros for x in given)
        delta = ops.checked(delta, [Assert(ops.reduce_all(ops.not_equal(delta, 0)), ["Requires delta != 0"])])
        lengths = ceil((limit - first) / delta) if common.is_floating else -((first - limit) // delta)
        splits, ids, places = rows.slots(ops.maximum(ops.cast(lengths, row_splits_dtype), 0))
        return rows.split(ops.gather(first, ids) + ops.cast(places, common) * ops.gather(delta, ids), splits)
