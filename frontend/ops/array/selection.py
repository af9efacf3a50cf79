"""Choosing elements by a condition or by their values: where, masks and unique."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, NUMBER
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, shape, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import reductions, sequences
from graphlift.frontend.ops.math.elementwise import less, maximum


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def _select_shape(condition: Operand, t: Operand, e: Operand) -> Shape:
    result = shapes.merge(t.shape, e.shape, problem="'then' and 'else' must have the same size")
    if not condition.shape or (condition.rank == 1 and result is None):
        return result
    rest = result[1:] if result and condition.rank == 1 else ()
    problem = "The condition must have the shape of 'then', or an entry for each of its rows"
    return shapes.merge(condition.shape + rest, result, problem=problem)


def by_rows(condition: Any, rank: int) -> Any:
    """The condition of a Select, in a shape that broadcasts over the rows that it picks."""
    return condition.reshape(condition.shape + (1,) * (rank - condition.ndim))


def _vector(x: Operand) -> Shape:
    return shapes.with_rank(x.shape, 1, "expected a 1D vector")


def _unique_slices_shape(vectors: int, x: Operand, axis: Operand) -> list[Shape]:
    if shapes.with_rank(axis.shape, 1, "axis expects a 1D vector")[0] not in (None, 0, 1):
        raise ValueError("axis does not support input tensors larger than 1 elements")
    if axis.size == 0:
        _vector(x)
    elif x.shape is not None and axis.value is not None:
        along = shapes.wrap_axis(axis.value.item(), len(x.shape))
        return [(*x.shape[:along], None, *x.shape[along + 1 :]), *[(x.shape[along],), (None,)][:vectors]]
    return [shapes.unknown_sizes(x.rank), *[(None,)] * vectors]


def _list_diff_shape(x: Operand, y: Operand) -> list[Shape]:
    _vector(x)
    _vector(y)
    return [(None,), (None,)]


Select = define(
    "Select(condition: bool, t: T, e: T) -> T",
    shape=_select_shape,
    known=lambda condition, t, e: np.where(by_rows(condition, t.ndim), t, e),
    linear=True,
)
SelectV2 = define(
    "SelectV2(condition: bool, t: T, e: T) -> T",
    shape=lambda condition, t, e: shapes.broadcast(condition.shape, shapes.broadcast_shape(t, e)),
    known=lambda condition, t, e: np.where(condition, t, e),
    linear=True,
)
Where = define(
    "Where(input: T) -> int64",
    shape=lambda input: (None, input.rank),
    types={"T": (*NUMBER, dtypes.bool)},
    gradient=None,
    host=True,
)
_BY_VALUE: dict[str, Any] = {"types": {"out_idx": INDEX}, "gradient": None, "host": True}
_Unique = define(
    "Unique(x: T, *, out_idx: dtype = int32) -> (T, out_idx)",
    shape=lambda x: [(None,), _vector(x)],
    **_BY_VALUE,
)
_UniqueWithCounts = define(
    "UniqueWithCounts(x: T, *, out_idx: dtype = int32) -> (T, out_idx, out_idx)",
    shape=lambda x: [(None,), _vector(x), (None,)],
    **_BY_VALUE,
)
_UniqueV2, _UniqueWithCountsV2 = (
    define(
        f"{op_type}(x: T, axis: Taxis, *, out_idx: dtype = int32) -> (T{', out_idx' * count})",
        shape=functools.partial(_unique_slices_shape, count),
        **_BY_VALUE,
    )
    for op_type, count in (("UniqueV2", 1), ("UniqueWithCountsV2", 2))
)
_ListDiff = define(
    "ListDiff(x: T, y: T, *, out_idx: dtype = int32) -> (T, out_idx)", shape=_list_diff_shape, **_BY_VALUE
)


def _where(
    select: OpBuilder, condition: TensorLike, x: TensorLike, y: TensorLike, name: str | None
) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    return Where(condition, name=name) if x is None else select(condition, x, y, name=name)


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; a vector picks rows. Alone, where it holds."""
    return _where(Select, condition, x, y, name)


def where_v2(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """`where` with NumPy's broadcasting."""
    return _where(SelectV2, condition, x, y, name)


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """The slices of `tensor` where `mask`, which covers its axes from `axis` on, is true."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor, mask = convert_to_tensor(tensor, name="tensor"), convert_to_tensor(mask, name="mask")
        if mask.static.rank == 0:
            raise ValueError("mask cannot be scalar.")
        if mask.static.rank is None:
            raise ValueError("Number of mask dimensions must be specified, even if some dimensions are None.")
        first = axis or 0
        last = first + mask.static.rank
        tensor.shape[first:last].assert_is_compatible_with(mask.shape)
        if last > first + 1:
            sizes = shape(tensor)
            count = reductions.reduce_prod(sizes[first:last], keepdims=True)
            tensor = reshape(tensor, concat([sizes[:first], count, sizes[last:]], 0))
        elif tensor.dtype.is_inexact:  # This makes the gradient dense, which optimizers treat differently.
            tensor = reshape(tensor, shape(tensor))
        return gather(tensor, squeeze(Where(reshape(mask, [-1])), [1]), axis=first)


BUILDERS["boolean_mask"] = boolean_mask


def sequence_mask(
    lengths: TensorLike, maxlen: TensorLike = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """A new last axis of size `maxlen` (by default the longest length) whose first `lengths` are true."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        maxlen = maximum(reductions.reduce_max(lengths), 0) if maxlen is None else convert_to_tensor(maxlen)
        if maxlen.static.rank:
            raise ValueError("maxlen must be scalar for sequence_mask")
        mask = less(sequences.range(maxlen), cast(expand_dims(lengths, -1), maxlen.dtype))
        return mask if dtype is None else cast(mask, dtype)


def unique(x: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values of a vector, in order of appearance, and each entry's place among them."""
    return Unique(*_Unique(x, out_idx=out_idx, name=name))


def unique_with_counts(
    x: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    """`unique`, and how often each value appears."""
    return UniqueWithCounts(*_UniqueWithCounts(x, out_idx=out_idx, name=name))


def unique_v2(
    x: TensorLike, axis: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None
) -> Unique:
    """`unique` of the slices along the one axis that the vector `axis` names."""
    return Unique(*_UniqueV2(x, axis, out_idx=out_idx, name=name))


def unique_with_counts_v2(
    x: TensorLike, axis: TensorLike, out_idx: Any = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    """`unique_v2`, and how often each slice appears."""
    return UniqueWithCounts(*_UniqueWithCountsV2(x, axis, out_idx=out_idx, name=name))


def setdiff1d(
    x: TensorLike, y: TensorLike, index_dtype: Any = dtypes.int32, name: str | None = None
) -> ListDiff:
    """The entries of the vector `x` that are not in `y`, and their places in `x`."""
    return ListDiff(*_ListDiff(x, y, out_idx=index_dtype, name=name))
