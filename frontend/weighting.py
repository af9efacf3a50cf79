"""Lining up labels, predictions and weights, for losses and metrics."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import broadcast_to, expand_dims, rank, reshape, shape, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math.elementwise import equal, logical_or


def rank_of(x: Tensor) -> Any:
    """The number of axes: an int if it is known while building, else a tensor."""
    return rank(x) if x.shape.ndims is None else x.shape.ndims


def broadcast_weights(weights: Any, values: Any) -> Tensor:
    """`weights` in the shape of `values`. Other ranks are refused: they would line up with the wrong axes."""
    weights, values = convert_to_tensor(weights), convert_to_tensor(values)
    problem = "weights can not be broadcast to values"
    if weights.shape.ndims != 0:
        if None in (weights.shape.ndims, values.shape.ndims):
            fits = logical_or(equal(rank(weights), 0), equal(rank(weights), rank(values)))
            weights = with_dependencies([Assert(fits, [problem, shape(weights), shape(values)])], weights)
        elif weights.shape.ndims != values.shape.ndims:
            raise ValueError(f"{problem}: {weights.shape} vs. {values.shape}")
    return broadcast_to(weights, shape(values))


def without_spare_axis(x: Tensor, wanted_rank: Any) -> Tensor:
    """`x` without its last axis, of size 1, if it has one axis more than is wanted."""
    known = constant_value(wanted_rank)
    if x.shape.ndims is not None and known is not None:
        return squeeze(x, -1) if x.shape.ndims == known + 1 else x
    if x.shape.ndims == 0 or not x.shape[-1].is_compatible_with(1):
        return x
    spare = cast(equal(rank(x), wanted_rank + 1), "int32")
    return reshape(x, shape(x)[: rank(x) - spare])


def remove_squeezable_dimensions(
    labels: Any, predictions: Any, expected_rank_diff: int = 0, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Drop the last axis of whichever has one too many. Predictions may have `expected_rank_diff` more."""
    with name_scope(name, "remove_squeezable_dimensions", [labels, predictions]):
        y, p = convert_to_tensor(labels), convert_to_tensor(predictions)
        return (
            without_spare_axis(y, rank_of(p) - expected_rank_diff),
            without_spare_axis(p, rank_of(y) + expected_rank_diff),
        )


def with_last_axis(x: Tensor, wanted_rank: Any) -> Tensor:
    """`x` with a last axis of size 1, if it has one axis fewer than is wanted."""
    known = constant_value(wanted_rank)
    if x.shape.ndims is not None and known is not None:
        return expand_dims(x, -1) if x.shape.ndims == known - 1 else x
    missing = cast(equal(rank(x), wanted_rank - 1), "int32")
    return reshape(x, concat([shape(x), [1]], 0)[: rank(x) + missing])
