"""Keras's losses and accuracies, as functions that reduce the last axis."""

from __future__ import annotations

import math
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.keras import backend
from graphlift.frontend.keras.state import epsilon, floatx
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import reshape, shape, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import abs, equal, log, logical_or, maximum, square
from graphlift.frontend.ops.math.reductions import argmax, reduce_all, reduce_max, reduce_mean, reduce_sum
from graphlift.frontend.ops.math.sorting import in_top_k
from graphlift.frontend.ops.nn import losses
from graphlift.frontend.ops.nn.activations import softplus
from graphlift.frontend.ops.nn.normalization import l2_normalize


def _logits(output: Tensor, activation: str, from_logits: bool) -> Tensor | None:
    """What went into the op that made these probabilities, from which the loss is stable; or None."""
    source = output
    while source.op.type == "Identity":
        source = source.op.inputs[0]
    return output if from_logits else source.op.inputs[0] if source.op.type == activation else None


def _inside(p: Any) -> Tensor:
    return backend.clip(p, epsilon(), 1 - epsilon())


def each_binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Tensor:
    """The cross-entropy of each entry."""
    output = convert_to_tensor(output)
    if (logits := _logits(output, "Sigmoid", from_logits)) is not None:
        return losses.sigmoid_cross_entropy_with_logits(labels=target, logits=logits)
    return -(target * log(_inside(output) + epsilon()) + (1 - target) * log(1 - _inside(output) + epsilon()))


def dense_crossentropy(target: Any, output: Any, from_logits: bool = False, axis: int = -1) -> Tensor:
    """The cross-entropy of distributions along `axis`."""
    output = convert_to_tensor(output)
    if (logits := _logits(output, "Softmax", from_logits)) is not None:
        return losses.softmax_cross_entropy_with_logits_v2(target, logits, axis)
    return -reduce_sum(target * log(_inside(output / reduce_sum(output, axis, True))), axis)


def sparse_crossentropy(target: Any, output: Any, from_logits: bool = False, axis: int = -1) -> Tensor:
    """The cross-entropy for the classes in `target`."""
    output = convert_to_tensor(output)
    logits = _logits(output, "Softmax", from_logits)
    logits = log(_inside(output)) if logits is None else logits
    if axis != -1:
        logits = transpose(
            logits, sorted(range(len(logits.shape)), key=lambda i: i == axis % len(output.shape))
        )
    labels = reshape(cast(target, dtypes.int64), shape(logits)[:-1])
    return losses.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def _alike(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    y_pred = convert_to_tensor(y_pred)
    return cast(y_true, y_pred.dtype), y_pred


def _averaged(name: str, each: Any) -> Any:
    def loss(y_true: Any, y_pred: Any) -> Tensor:
        return reduce_mean(each(*_alike(y_true, y_pred)), -1)

    loss.__name__ = loss.__qualname__ = name
    return loss


def _margin(y: Tensor, p: Tensor) -> Tensor:
    """Labels that are all 0 or 1 stand for -1 and 1."""
    return maximum(1 - where(reduce_all(logical_or(equal(y, 0), equal(y, 1))), 2 * y - 1, y) * p, 0.0)


def _log_of_next(x: Tensor) -> Tensor:
    return log(maximum(x, epsilon()) + 1)


mean_squared_error = _averaged("mean_squared_error", lambda y, p: square(p - y))
mean_absolute_error = _averaged("mean_absolute_error", lambda y, p: abs(p - y))
mean_absolute_percentage_error = _averaged(
    "mean_absolute_percentage_error", lambda y, p: 100 * abs((y - p) / maximum(abs(y), epsilon()))
)
mean_squared_logarithmic_error = _averaged(
    "mean_squared_logarithmic_error", lambda y, p: square(_log_of_next(p) - _log_of_next(y))
)
hinge, squared_hinge = (
    _averaged("hinge", _margin),
    _averaged("squared_hinge", lambda y, p: square(_margin(y, p))),
)
poisson = _averaged("poisson", lambda y, p: p - y * log(p + epsilon()))
logcosh = _averaged("logcosh", lambda y, p: p - y + softplus(2 * (y - p)) - math.log(2))


def categorical_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """How far the true class falls short of leading the others by 1."""
    y, p = _alike(y_true, y_pred)
    return maximum(0.0, reduce_max((1 - y) * p, -1) - reduce_sum(y * p, -1) + 1)


def kullback_leibler_divergence(y_true: Any, y_pred: Any) -> Tensor:
    """The divergence of the predicted distribution from the true one."""
    y, p = (backend.clip(x, epsilon(), 1) for x in _alike(y_true, y_pred))
    return reduce_sum(y * log(y / p), -1)


def cosine_similarity(y_true: Any, y_pred: Any, axis: int = -1) -> Tensor:
    """The cosine of the angle between the two. It is not negated."""
    return reduce_sum(l2_normalize(y_true, axis) * l2_normalize(y_pred, axis), axis)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    """The mean cross-entropy of independent labels."""
    y, p = _alike(y_true, y_pred)
    return reduce_mean(each_binary_crossentropy(y + (0.5 - y) * label_smoothing, p, from_logits), -1)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    """The cross-entropy of distributions. Smoothing divides by the size of axis 1, as in TensorFlow 1.15."""
    y, p = _alike(y_true, y_pred)
    if not isinstance(label_smoothing, int | float) or label_smoothing:
        y += (1 / cast(shape(y)[1], y.dtype) - y) * label_smoothing
    return dense_crossentropy(y, p, from_logits)


def sparse_categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy for the classes in `y_true`."""
    return sparse_crossentropy(y_true, y_pred, from_logits, axis)


def binary_accuracy(y_true: Any, y_pred: Any, threshold: Any = 0.5) -> Tensor:
    """The share of labels that are right when predictions above `threshold` count as 1."""
    y, p = _alike(y_true, y_pred)
    return backend.mean(equal(y, cast(p > threshold, p.dtype)), -1)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    """1 where the best class is the true one."""
    return cast(equal(argmax(y_true, -1), argmax(y_pred, -1)), floatx())


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    """1 where the best class is the one in `y_true`."""
    y, p = convert_to_tensor(y_true), convert_to_tensor(y_pred)
    y = squeeze(y, [-1]) if y.shape.ndims is not None and y.shape.ndims == p.shape.ndims else y
    return cast(equal(y, cast(argmax(p, -1), y.dtype)), floatx())


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    """1 where the true class is among the `k` best."""
    return cast(in_top_k(y_pred, argmax(y_true, -1), k), floatx())
