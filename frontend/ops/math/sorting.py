"""Sorting, the largest entries, and searching what is sorted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, REAL
from graphlift.frontend.graph.convert import constant_value, convert_alike, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.ordering import swap_with_last
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.math import reductions


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


def _top_k_shape(input: Operand, k: Operand) -> list[Shape]:
    count = k.scalar("k")
    sizes = shapes.with_rank_at_least(input.shape, 1, "input must be >= 1-D")
    if count is not None and count < 0:
        raise ValueError(f"Need k >= 0, got {count}")
    if sizes is None:
        return [None, None]
    if count is not None and sizes[-1] is not None and sizes[-1] < count:
        raise ValueError(
            f"input must have at least k columns: it must have last dimension >= k = {count}, not {sizes[-1]}"
        )
    return [(*sizes[:-1], count)] * 2


def _nth_shape(input: Operand, n: Operand) -> Shape:
    if n.rank:
        raise ValueError(f"n must be a scalar but has rank {n.rank}")
    place = n.scalar("n")
    sizes = shapes.with_rank_at_least(input.shape, 1, "Input must be >= 1-D")
    if place is not None and place < 0:
        raise ValueError(f"Need n >= 0, got {place}: n must be non-negative but is {place}")
    if place is not None and sizes and sizes[-1] is not None and sizes[-1] <= place:
        raise ValueError(f"Input must have at least n+1 columns: it must have last dimension > n = {place}")
    return sizes and sizes[:-1]


def _in_top_k_shape(predictions: Operand, targets: Operand, k: Operand) -> Shape:
    k.scalar("k")
    rows = shapes.with_rank(predictions.shape, 2, "predictions must be 2-dimensional")[:1]
    return shapes.merge(rows, targets.shape, problem="targets must have an entry for each row of predictions")


def _bound_shape(sorted_inputs: Operand, values: Operand) -> Shape:
    (rows, _), (others, count) = (shapes.with_rank(x.shape, 2) for x in (sorted_inputs, values))
    return shapes.merge_size(rows, others, "Leading dim_size of both tensors must match"), count


_TopKV2 = define(
    "TopKV2(input: T, k: int32, *, sorted: bool = True) -> (T, int32)",
    shape=_top_k_shape,
    types={"T": REAL},
    constant=["k"],
    hints=["sorted"],
)
NthElement = define(
    "NthElement(input: T, n: int32, *, reverse: bool = False) -> T",
    shape=_nth_shape,
    types={"T": REAL},
    constant=["n"],
)
InTopKV2 = define(
    "InTopKV2(predictions: float32, targets: T, k: T) -> bool", shape=_in_top_k_shape, types={"T": INDEX}
)
_BOUNDS = {
    side: define(
        f"{op_type}(sorted_inputs: T, values: T, *, out_type: dtype = int32) -> out_type",
        shape=_bound_shape,
        types={"T": REAL, "out_type": INDEX},
        gradient=None,
    )
    for side, op_type in (("left", "LowerBound"), ("right", "UpperBound"))
}


def top_k(input: TensorLike, k: TensorLike = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    """The `k` largest entries along the last axis, and their indices; of equal ones, the earlier first.

    They come in descending order whatever `sorted` is.
    """
    return TopKV2(*_TopKV2(input, k, sorted=sorted, name=name))


def nth_element(input: TensorLike, n: TensorLike, reverse: bool = False, name: str | None = None) -> Tensor:
    """Entry `n` of the last axis in rising order, or in `reverse`. Its equals share its gradient."""
    return NthElement(input, n, reverse=reverse, name=name)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: TensorLike, name: str | None = None) -> Tensor:
    """For each row, whether fewer than `k` classes beat the target. False if the row is not all finite."""
    with name_scope(name, "in_top_k", [predictions, targets]):
        return InTopKV2(predictions, targets, k, name=name)


def _mirrored(x: Tensor) -> Tensor:
    """A map that reverses the order, is its own inverse, and does not overflow."""
    if not x.dtype.is_integer:
        return -x
    return convert_to_tensor(np.invert(np.zeros((), x.dtype.numpy))) - x


def _sorted(values: TensorLike, axis: TensorLike, direction: str, want_indices: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    along = constant_value(convert_to_tensor(axis, name="axis"))
    if along is None or along.ndim:
        raise ValueError("axis must be a constant scalar")
    x = convert_to_tensor(values, name="values")
    is_last = along == -1 or along + 1 == x.static.rank
    x = x if is_last else swap_with_last(x, int(along))
    top = top_k(_mirrored(x) if direction == "ASCENDING" else x, shape(x)[-1])
    result = (
        top.indices if want_indices else _mirrored(top.values) if direction == "ASCENDING" else top.values
    )
    return result if is_last else swap_with_last(result, int(along))


def sort(
    values: TensorLike, axis: TensorLike = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """`values` in order along `axis`."""
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, want_indices=False)


def argsort(
    values: TensorLike,
    axis: TensorLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that put `values` in order along `axis`. The order is stable whatever `stable` is."""
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, want_indices=True)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in its row of `sorted_sequence`: to the left or the right of its equals."""
    if side not in _BOUNDS:
        raise ValueError(f"side must be either 'right' or 'left'.  Saw: {side}.")
    sorted_sequence, values = convert_alike(sorted_sequence, values)
    rows = [
        reshape(x, [reductions.reduce_prod(shape(x)[:-1]), shape(x)[-1]]) for x in (sorted_sequence, values)
    ]
    return reshape(_BOUNDS[side](*rows, out_type=out_type, name=name), shape(values))
