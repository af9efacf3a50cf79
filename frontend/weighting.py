"""Lining up labels, predictions and weights, for losses and metrics."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import (
    broadcast_to,
    expand_dims,
    ones_like,
    rank,
    reshape,
    shape,
    squeeze,
)
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, group, with_dependencies
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_sum


def rank_of(x: Tensor) -> Any:
    """The number of axes: an int if it is known while building, else a tensor."""
    return rank(x) if x.shape.ndims is None else x.shape.ndims


def _checks(weights: Tensor, values: Tensor) -> list[Operation]:
    """The checks that are left for the run, once what is known while building is found to fit."""
    problem, given, wanted = (
        "weights can not be broadcast to values",
        weights.static.shape,
        values.static.shape,
    )
    if given == ():
        return []
    if given is not None and wanted is not None:
        pairs = [(a, b) for a, b in zip(given, wanted) if a != 1]
        if len(given) != len(wanted) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise ValueError(f"{problem}: {weights.shape} vs. {values.shape}")
        if not any(None in pair for pair in pairs):
            return []
    own = concat([shape(weights), ones_like(shape(values))], 0)[: rank(values)]
    fits = reduce_all(equal(own, 1) | equal(own, shape(values)))
    fits &= equal(rank(weights), 0) | equal(rank(weights), rank(values))
    return [Assert(fits, [problem, shape(weights), shape(values)])]


def assert_broadcastable(weights: Any, values: Any) -> Operation:
    """An op that fails unless `weights` is a scalar, or has the rank of `values` and broadcasts to them."""
    with name_scope(None, "assert_broadcastable", [weights, values]):
        return group(*_checks(convert_to_tensor(weights), convert_to_tensor(values)))


def broadcast_weights(weights: Any, values: Any) -> Tensor:
    """`weights` in the shape of `values`. Other ranks are refused: they would line up with the wrong axes."""
    weights, values = convert_to_tensor(weights), convert_to_tensor(values)
    checks = _checks(weights, values)
    return broadcast_to(with_dependencies(checks, weights) if checks else weights, shape(values))


def without_spare_axis(x: Tensor, wanted_rank: Any) -> Tensor:
    """`x` without its last axis, of size 1, if it has one axis more than is wanted."""
    known = constant_value(wanted_rank)
    if x.shape.ndims is not None and known is not None:
        return squeeze(x, -1) if x.shape.ndims == known + 1 else x
    if x.shape.ndims == 0 or not x.shape[-1].is_compatible_with(1):
        return x
    spare = cast(equal(rank(x), wanted_rank + 1), "int32")
    kept = rank(x) - spare
    fits = Assert(reduce_all(equal(shape(x)[kept:], 1)), ["Can not squeeze the last axis of", shape(x)])
    return reshape(with_dependencies([fits], x), shape(x)[:kept])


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


def weights_for(values: Tensor, weights: Any, dtype: Any = "float32") -> Tensor:
    """One weight for each value. `weights` may have a last axis of size 1 too many or too few."""
    if weights is None:
        return ones_like(values, dtype)
    weights = cast(weights, dtype)
    if weights.shape.ndims != 0:
        weights = with_last_axis(without_spare_axis(weights, rank_of(values)), rank_of(values))
    return broadcast_weights(weights, values)


def _replica_count() -> int:
    replica = get_default_graph().scopes.replica
    return replica.num_replicas_in_sync if replica else 1


def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Tensor:
    """The weighted sum of a replica's losses, over the number of examples of all replicas."""
    losses = convert_to_tensor(per_example_loss)
    if global_batch_size is None:
        problem = "Invalid value passed for `per_example_loss`. Expected a tensor with at least rank 1"
        if losses.shape.ndims == 0:
            raise ValueError(f"{problem}, but it is a scalar")
        losses = with_dependencies([Assert(rank(losses) > 0, [f"{problem}."])], losses)
        global_batch_size = concat([shape(losses), [1]], 0)[0] * _replica_count()
    if sample_weight is not None:
        losses *= weights_for(losses, sample_weight, losses.dtype)
    return reduce_sum(losses) / cast(global_batch_size, losses.dtype)


def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """A replica's share of the sum of some penalties."""
    return reduce_sum(regularization_loss) / _replica_count()
