"""Weighted losses, and the collections that gather them."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collection, get_collection, name_scope
from graphlift.frontend.ops.array.shaping import rank, shape, size
from graphlift.frontend.ops.basic import cast, stop_gradient, to_float
from graphlift.frontend.ops.math import elementwise as math
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.math.sequences import range as range_of
from graphlift.frontend.ops.nn import losses as nn
from graphlift.frontend.ops.nn.activations import relu
from graphlift.frontend.weighting import broadcast_weights, rank_of, without_spare_axis


class Reduction:
    """The ways to reduce weighted losses."""

    NONE, SUM, MEAN = "none", "weighted_sum", "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """The value of each name."""
        counted = cls.SUM_OVER_BATCH_SIZE, cls.SUM_OVER_NONZERO_WEIGHTS, cls.SUM_BY_NONZERO_WEIGHTS
        return cls.NONE, cls.SUM, cls.MEAN, *counted

    @classmethod
    def validate(cls, key: str) -> None:
        """Raise ValueError unless `key` is a reduction."""
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key}.")


_LOSSES, _USUAL = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS
LAST_REDUCTION = object()
"""The key under which a graph keeps the reduction of its latest loss, by which replicas join theirs."""
_DIVISORS = {
    Reduction.MEAN: reduce_sum,
    Reduction.SUM_OVER_BATCH_SIZE: lambda weights: to_float(size(weights)),
    _USUAL: lambda weights: reduce_sum(to_float(math.not_equal(weights, 0.0))),
}


def add_loss(loss: Any, loss_collection: str | None = _LOSSES) -> None:
    """Add a loss to a collection, if one is named."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Tensor]:
    """The collected losses."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """The collected penalties."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Tensor:
    """The sum of the collected penalties."""
    return math.add_n(get_regularization_losses(scope) or [constant(0.0)], name)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of the collected losses, by default with the penalties."""
    return math.add_n(
        get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else []), name
    )


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """`losses` times `weights` (a scalar, or of the same rank), reduced in float32 and collected."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        losses, weights = convert_to_tensor(losses), to_float(weights)
        weights = broadcast_weights(weights, losses)
        loss = to_float(losses) * weights
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction in _DIVISORS:
            loss = math.div_no_nan(loss, _DIVISORS[reduction](weights), "value")
        loss = cast(loss, losses.dtype)
    loss.graph.attachments[LAST_REDUCTION] = reduction
    add_loss(loss, loss_collection)
    return loss


def _pair(labels: Any, predictions: Any, dtype: Any = "float32") -> tuple[Tensor, Tensor]:
    if labels is None or predictions is None:
        raise ValueError("The labels and the predictions or logits must not be None.")
    dtype = dtype or convert_to_tensor(predictions).dtype
    labels, predictions = cast(labels, dtype), cast(predictions, dtype)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The L1 distance of each prediction from its label."""
    with name_scope(scope, "absolute_difference") as name:
        y, p = _pair(labels, predictions)
        losses = math.abs(p - y)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The squared distance of each prediction from its label."""
    with name_scope(scope, "mean_squared_error") as name:
        y, p = _pair(labels, predictions)
        losses = math.squared_difference(p, y)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
) -> Tensor:
    """For each example, the mean squared error of the gaps between its entries; weighted and summed."""
    with name_scope(scope, "mean_pairwise_squared_error"):
        y, p = _pair(labels, predictions)
        errors, weights = p - y, to_float(weights)
        present = to_float(math.not_equal(broadcast_weights(weights, errors), 0.0))
        axes = range_of(1, rank(errors))
        count, total, squares = (
            reduce_sum(x, axes, keepdims=True) for x in (present, errors, errors * errors)
        )
        others = math.maximum(count - 1, 0.0)
        # The mean over pairs is twice the sample variance, which needs no list of pairs.
        variance = math.div_no_nan(squares, others) - math.div_no_nan(total * total, count * others)
        loss = reduce_sum(2 * variance * weights, name="value")
    add_loss(loss, loss_collection)
    return loss


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """Quadratic in errors up to `delta`, and linear beyond."""
    with name_scope(scope, "huber_loss") as name:
        y, p = _pair(labels, predictions)
        error = math.abs(p - y)
        near = math.minimum(error, delta)
        losses = 0.5 * near * near + delta * (error - near)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of predicted probabilities."""
    with name_scope(scope, "log_loss") as name:
        y, p = _pair(labels, predictions)
        losses = -y * math.log(p + epsilon) - (1 - y) * math.log(1 - p + epsilon)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """How far each logit falls short of a margin of 1. Labels are 0 or 1."""
    with name_scope(scope, "hinge_loss") as name:
        y, p = _pair(labels, logits)
        losses = relu(1 - (2 * y - 1) * p)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
    dim: Any = None,
) -> Tensor:
    """One minus the dot product of unit vectors along `axis`."""
    with name_scope(scope, "cosine_distance_loss") as name:
        axis = renamed("axis", axis, "dim", dim)
        if axis is None:
            raise ValueError("You must specify 'axis'.")
        y, p = _pair(labels, predictions)
        losses = 1 - reduce_sum(p * y, axis, keepdims=True)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of independent classes."""
    with name_scope(scope, "sigmoid_cross_entropy_loss") as name:
        y, p = _pair(multi_class_labels, logits, None)
        y = y * (1 - label_smoothing) + 0.5 * label_smoothing if label_smoothing > 0 else y
        losses = nn.sigmoid_cross_entropy_with_logits(labels=y, logits=p)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of exclusive classes. The labels get no gradient."""
    with name_scope(scope, "softmax_cross_entropy_loss") as name:
        y, p = _pair(onehot_labels, logits, None)
        if label_smoothing > 0:
            y = y * (1 - label_smoothing) + label_smoothing / cast(shape(y)[-1], y.dtype)
        losses = nn.softmax_cross_entropy_with_logits_v2(stop_gradient(y), p)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = _LOSSES,
    reduction: str = _USUAL,
) -> Tensor:
    """The cross entropy of exclusive classes, whose labels are indices."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss") as name:
        y, p, weights = map(convert_to_tensor, (labels, logits, weights))
        wanted_rank = rank_of(p) - 1
        y, weights = without_spare_axis(y, wanted_rank), without_spare_axis(weights, wanted_rank)
        losses = nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=p)
        return compute_weighted_loss(losses, weights, name, loss_collection, reduction)
