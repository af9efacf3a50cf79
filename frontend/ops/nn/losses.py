"""Cross entropies and other losses that are computed from logits."""

from __future__ import annotations

import math
from typing import Any

from graphlift.frontend.dtypes import FLOAT, INDEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.older_calls import logits_first
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, shape, zeros_like
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.checks import assert_equal
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.elementwise import add, add_n, exp, log
from graphlift.frontend.ops.math.special import log1p
from graphlift.frontend.ops.nn.activations import (
    is_last_axis,
    log_softmax,
    orders_for_last,
    relu,
    softmax,
    softmax_gradient,
)


def _dense_shape(features: Operand, labels: Operand) -> list[Shape]:
    both = shapes.broadcast(features.shape, labels.shape)
    both = shapes.with_rank(both, 2, "logits and labels must be 2-dimensional, or broadcast to that")
    return [both[:1], both]


def _sparse_shape(features: Operand, labels: Operand) -> list[Shape]:
    batch, classes = shapes.with_rank(features.shape, 2, "logits must be 2-D")
    (count,) = shapes.with_rank(labels.shape, 1, "labels must be 1-D")
    batch = shapes.merge_size(batch, count, "logits and labels must have the same first dimension")
    if classes == 0:
        raise ValueError("Must have at least one class")
    return [(batch,), (batch, classes)]


def _cross_entropy_gradient(op: Operation, for_loss: Tensor | None, for_slope: Tensor | None) -> list[Any]:
    """The second result, softmax minus labels, stands for the slope even where labels do not sum to 1."""
    logits, labels = op.inputs
    terms, for_labels = [], None
    if for_loss is not None:
        column = expand_dims(for_loss, -1)
        terms.append(column * op.outputs[1])
        if labels.dtype.is_floating:
            for_labels = column * -log_softmax(logits)
    if for_slope is not None:
        terms.append(softmax_gradient(softmax(logits), for_slope))
    return [add_n(terms), for_labels]


SoftmaxCrossEntropyWithLogits = define(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> (T, T)",
    shape=_dense_shape,
    types={"T": FLOAT},
    gradient=_cross_entropy_gradient,
)
SparseSoftmaxCrossEntropyWithLogits = define(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> (T, T)",
    shape=_sparse_shape,
    types={"T": FLOAT, "Tlabels": INDEX},
    gradient=_cross_entropy_gradient,
)


def _require_keywords(function: str, sentinel: Any, labels: Any, logits: Any) -> None:
    if sentinel is not None:
        raise ValueError(f"Only call `{function}` with named arguments (labels=..., logits=..., ...)")
    if labels is None or logits is None:
        raise ValueError("Both labels and logits must be provided.")


def _as_rows(x: Tensor) -> Tensor:
    return reshape(x, [-1, shape(x)[-1]])


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike, logits: TensorLike, axis: Any = None, name: str | None = None, dim: Any = None
) -> Tensor:
    """-sum(labels * log_softmax(logits)) along `axis`, by default the last. The labels get a gradient too."""
    axis = renamed("axis", axis, "dim", dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = cast(convert_to_tensor(labels, name="labels", preferred_dtype=logits.dtype), logits.dtype)
        if not is_last_axis(logits, axis):
            logits, labels = (transpose(x, orders_for_last(x, axis)[0]) for x in (logits, labels))
        loss, _ = SoftmaxCrossEntropyWithLogits(_as_rows(logits), _as_rows(labels), name=scope)
        loss = reshape(loss, shape(logits)[:-1])
        loss.set_shape(logits.static.shape and logits.static.shape[:-1])
        return loss


@logits_first
def softmax_cross_entropy_with_logits(
    _sentinel: Any = None,
    labels: TensorLike = None,
    logits: TensorLike = None,
    dim: Any = -1,
    name: str | None = None,
    axis: Any = None,
) -> Tensor:
    """`softmax_cross_entropy_with_logits_v2`, but the labels get no gradient."""
    _require_keywords("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    axis = renamed("axis", axis, "dim", None if isinstance(dim, int) and dim == -1 else dim)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = stop_gradient(labels, "labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


@logits_first
def sparse_softmax_cross_entropy_with_logits(
    _sentinel: Any = None, labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Tensor:
    """-log_softmax(logits) at each label's class. A label out of range fails the run."""
    _require_keywords("sparse_softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        sizes = shapes.with_rank_at_least(logits.static.shape, 1, "Logits cannot be scalars")
        problem = "The shape of labels should equal the shape of logits except for the last dimension"
        if sizes is not None and labels.static.rank not in (None, len(sizes) - 1):
            raise ValueError(f"Rank mismatch. {problem}, but they are {labels.shape} and {logits.shape}")
        sizes = shapes.merge(labels.static.shape, sizes and sizes[:-1], problem=f"Shape mismatch. {problem}")
        if logits.static.rank == 2:
            return SparseSoftmaxCrossEntropyWithLogits(logits, labels, name=name)[0]
        # Flattening would hide labels of the right size in the wrong shape.
        checked = []
        if not (labels.shape.is_fully_defined() and logits.shape[:-1].is_fully_defined()):
            checked = [assert_equal(shape(labels), shape(logits)[:-1], message=problem)]
        with control_dependencies(checked):
            loss, _ = SparseSoftmaxCrossEntropyWithLogits(_as_rows(logits), reshape(labels, [-1]), name=name)
        loss = reshape(loss, shape(labels))
        loss.set_shape(sizes)
        return loss


def _alike(labels: TensorLike, logits: TensorLike) -> tuple[Tensor, Tensor]:
    logits, labels = convert_to_tensor(logits, name="logits"), convert_to_tensor(labels, name="labels")
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"logits and labels must have the same shape ({logits.shape} vs {labels.shape})")
    return labels, logits


@logits_first
def sigmoid_cross_entropy_with_logits(
    _sentinel: Any = None, labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Tensor:
    """The cross entropy of each label and the sigmoid of its logit."""
    _require_keywords("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(labels, logits)
        # relu and abs both have slope 0 at 0, which would give the wrong gradient there.
        positive_part = where(logits >= 0, logits, zeros_like(logits))
        tail = log1p(exp(where(logits >= 0, -logits, logits)))
        return add(positive_part - logits * labels, tail, scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, where the term for positive labels counts `pos_weight` times."""
    labels = renamed("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(labels, logits)
        # Unlike softplus this has slope 0 at a logit of 0, as TensorFlow's loss has.
        minus_log_sigmoid = log1p(exp(-elementwise.abs(logits))) + relu(-logits)
        return add((1 - labels) * logits, (1 + (pos_weight - 1) * labels) * minus_log_sigmoid, scope)


def log_poisson_loss(
    targets: TensorLike, log_input: TensorLike, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """The negative log likelihood of counts. The full loss adds Stirling's estimate of log(targets!)."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        targets, log_input = _alike(targets, log_input)
        loss = exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        stirling = targets * log(targets) - targets + 0.5 * log(2 * math.pi * targets)
        return loss + where((targets >= 0) & (targets <= 1), zeros_like(targets), stirling)
