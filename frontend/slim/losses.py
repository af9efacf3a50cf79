"""The losses of `tf.contrib.losses`: predictions come first, and weights line up with the leading axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import losses as current
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import reshape, shape, squeeze
from graphlift.frontend.ops.basic import cast, to_float
from graphlift.frontend.ops.math.elementwise import div_no_nan, not_equal
from graphlift.frontend.ops.math.reductions import reduce_prod, reduce_sum
from graphlift.frontend.slim.arg_scope import add_arg_scope

add_loss = add_arg_scope(current.add_loss)


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted sum of `losses` over the number whose weight is not zero. It joins LOSSES."""
    with name_scope(scope, "weighted_loss", [losses, weights]):
        losses, weights = convert_to_tensor(losses), to_float(weights)
        if None in (losses.shape.ndims, weights.shape.ndims):
            raise ValueError("The ranks of the losses and the weights must be known")
        if len(weights.shape) > 1 and weights.shape[-1].is_compatible_with(1):
            weights = squeeze(weights, -1)
        leading = len(weights.shape)
        total = reduce_sum(reduce_sum(to_float(losses), list(range(leading, len(losses.shape)))) * weights)
        count = reduce_sum(to_float(not_equal(weights, 0.0))) * to_float(reduce_prod(shape(losses)[leading:]))
        loss = cast(div_no_nan(total, count, "value"), losses.dtype)
    add_loss(loss)
    return loss


def _each(loss: Callable[..., Tensor], labels: Any, predictions: Any, **options: Any) -> Tensor:
    return loss(labels, predictions, loss_collection=None, reduction=current.Reduction.NONE, **options)


def _reduced(
    loss: Callable[..., Tensor], labels: Any, predictions: Any, weights: Any, scope: Any, **options: Any
) -> Tensor:
    default = loss.__name__ + "_loss" * loss.__name__.endswith("entropy")
    with name_scope(scope, default, [predictions]) as name:
        return compute_weighted_loss(_each(loss, labels, predictions, **options), weights, name)


def absolute_difference(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None
) -> Tensor:
    """The mean L1 distance."""
    return _reduced(current.absolute_difference, labels, predictions, weights, scope)


def mean_squared_error(predictions: Any, labels: Any = None, weights: Any = 1.0, scope: Any = None) -> Tensor:
    """The mean squared distance."""
    return _reduced(current.mean_squared_error, labels, predictions, weights, scope)


def log_loss(
    predictions: Any, labels: Any = None, weights: Any = 1.0, epsilon: float = 1e-7, scope: Any = None
) -> Tensor:
    """The mean cross entropy of predicted probabilities."""
    return _reduced(current.log_loss, labels, predictions, weights, scope, epsilon=epsilon)


def sigmoid_cross_entropy(
    logits: Any, multi_class_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: Any = None
) -> Tensor:
    """The mean cross entropy of independent classes."""
    loss = current.sigmoid_cross_entropy
    return _reduced(loss, multi_class_labels, logits, weights, scope, label_smoothing=label_smoothing)


def softmax_cross_entropy(
    logits: Any, onehot_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: Any = None
) -> Tensor:
    """The mean cross entropy of exclusive classes."""
    loss = current.softmax_cross_entropy
    return _reduced(loss, onehot_labels, logits, weights, scope, label_smoothing=label_smoothing)


def sparse_softmax_cross_entropy(logits: Any, labels: Any, weights: Any = 1.0, scope: Any = None) -> Tensor:
    """The mean cross entropy of exclusive classes, with one index for each example."""
    labels = reshape(labels, shape(labels)[:1])
    return _reduced(current.sparse_softmax_cross_entropy, labels, logits, weights, scope)


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: Any = None,
    weights: Any = 1.0,
    scope: Any = None,
    dim: Any = None,
) -> Tensor:
    """The mean of one minus the dot product of unit vectors along `axis`."""
    with name_scope(scope, "cosine_distance_loss", [predictions]) as name:
        axis = renamed("axis", axis, "dim", dim)
        each = squeeze(_each(current.cosine_distance, labels, predictions, axis=axis), axis)
        return compute_weighted_loss(each, weights, name)


def hinge_loss(logits: Any, labels: Any = None, scope: Any = None) -> Tensor:
    """How far each logit falls short of a margin of 1. It is neither reduced nor collected."""
    return _each(current.hinge_loss, labels, logits, scope=scope)
