"""Head: all of a model function that comes after the logits."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.frontend import dtypes, losses
from graphlift.frontend.features.columns import Inputs
from graphlift.frontend.features.numeric import NumericColumn, numeric_column
from graphlift.frontend.graph.composites import is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_collection, name_scope
from graphlift.frontend.metrics.means import mean
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, ones_like, rank, reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, group, with_dependencies
from graphlift.frontend.ops.math.elementwise import add_n, equal, maximum
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_sum
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys


def as_weight_column(weight_column: Any) -> NumericColumn:
    """The column of the examples' weights, which may be given by its key."""
    column = numeric_column(weight_column) if isinstance(weight_column, str) else weight_column
    if not isinstance(column, NumericColumn):
        raise TypeError(
            f"Weight column must be either a string or _NumericColumn. Given type: {type(column)}."
        )
    return column


def _beside(x: Tensor, logits: Tensor, widths: Sequence[int], what: str) -> Tensor:
    """`x` in the shape of `logits`, but for a last axis of one of `widths`, which if 1 may be left out."""
    problem = f"Mismatched {what} shape. Expected {what}s dimension={' or '.join(map(str, widths))}."
    if x.shape.ndims is None or logits.shape.ndims is None:
        x = reshape(x, concat([shape(x), ones([maximum(rank(logits) - rank(x), 0)], dtypes.int32)], 0))
    else:
        x = x[..., None] if x.shape.ndims == logits.shape.ndims - 1 else x
        if not any(x.shape.is_compatible_with(logits.shape[:-1].concatenate(width)) for width in widths):
            raise ValueError(f"{problem} Received {x.shape} for logits of shape {logits.shape}.")
    sizes = shape(x)
    fits = reduce_all(equal(sizes[:-1], shape(logits)[:-1])) & equal(rank(x), rank(logits))
    fits &= equal(sizes[-1], widths[0]) | equal(sizes[-1], widths[-1])
    x = with_dependencies([Assert(fits, [problem, "Received", sizes, "for logits", shape(logits)])], x)
    x.set_shape(logits.shape[:-1].concatenate(widths[0] if len(widths) == 1 else [None]))
    return x


@dataclass(kw_only=True)
class Head(abc.ABC):
    """Turns logits into predictions, a loss, metrics and a train op. A subclass is one kind of target."""

    logits_dimension: int
    weight_column: Any
    loss_reduction: str
    loss_fn: Callable[..., Tensor] | None = None
    """A function of `labels` and `logits` that replaces the loss of each example."""
    name: str | None = None

    def __post_init__(self) -> None:
        if self.loss_reduction not in losses.Reduction.all() or self.loss_reduction == losses.Reduction.NONE:
            raise ValueError(f"Invalid loss_reduction: {self.loss_reduction}")

    @property
    def _label_dimension(self) -> int:
        return 1

    @abc.abstractmethod
    def _predictions(self, logits: Tensor) -> dict[str, Tensor]:
        """What `Estimator.predict` gives."""

    @abc.abstractmethod
    def _export_outputs(self, predictions: dict[str, Tensor]) -> dict[str, Any]:
        """The signatures for serving."""

    @abc.abstractmethod
    def _targets(self, labels: Tensor) -> Tensor:
        """The labels as checked numbers."""

    @abc.abstractmethod
    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        """A loss for each label."""

    @abc.abstractmethod
    def _metrics(self, labels: Tensor, predictions: dict[str, Tensor], weights: Any) -> dict[str, Any]:
        """The metrics, besides the average loss."""

    def _key(self, key: str) -> str:
        return f"{key}/{self.name}" if self.name else key

    def _checked_logits(self, logits: Any) -> Tensor:
        logits, width = cast(logits, dtypes.float32), self.logits_dimension
        problem = f"logits shape must be [D0, D1, ... DN, {width}]"
        if logits.shape.ndims in (0, 1) or not logits.shape[-1:].is_compatible_with([width]):
            raise ValueError(f"{problem}, got {logits.shape}.")
        if logits.shape.ndims and logits.shape.as_list()[-1]:
            return logits
        fits = equal(shape(logits)[-1], width) & (rank(logits) > 1)
        return with_dependencies([Assert(fits, [problem, shape(logits)])], logits)

    def _checked_labels(self, labels: Any, logits: Tensor) -> Tensor:
        if labels is None:
            raise ValueError(
                "You must provide a labels Tensor. Given: None. The input_fn must return labels."
            )
        if is_sparse(labels):
            raise ValueError("SparseTensor labels are not supported. Parse them with a FixedLenFeature.")
        return self._targets(_beside(convert_to_tensor(labels), logits, [self._label_dimension], "label"))

    def _weights(self, features: Mapping[str, Any], logits: Tensor) -> Any:
        if self.weight_column is None:
            return 1.0
        weights = Inputs(features)[as_weight_column(self.weight_column)]
        return _beside(weights, logits, sorted({1, self._label_dimension}), "weight")

    def create_estimator_spec(
        self,
        features: Mapping[str, Any],
        mode: str,
        logits: Any,
        labels: Any = None,
        optimizer: Any = None,
        train_op_fn: Callable[[Tensor], Any] | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        """What a model function returns. Training needs `optimizer` or `train_op_fn(loss)`."""
        with name_scope(self.name, "head"):
            logits = self._checked_logits(logits)
            with name_scope("predictions"):
                predictions = self._predictions(logits)
            if mode == ModeKeys.PREDICT:
                return EstimatorSpec(mode, predictions, export_outputs=self._export_outputs(predictions))
            labels, weights = self._checked_labels(labels, logits), self._weights(features, logits)
            each = (self.loss_fn or self._losses)(labels=labels, logits=logits)
            each = _beside(each, logits, [self._label_dimension], "loss") if self.loss_fn else each
            loss = weighted = losses.compute_weighted_loss(each, weights, reduction=self.loss_reduction)
            penalties = (
                {"regularization_loss": add_n(list(regularization_losses))} if regularization_losses else {}
            )
            loss = sum(penalties.values(), loss)
            if mode == ModeKeys.EVAL:
                metrics = {"average_loss": mean(each, weights)} | self._metrics(labels, predictions, weights)
                metrics |= {key: mean(value) for key, value in penalties.items()}
                named = {self._key(key): metric for key, metric in metrics.items()}
                return EstimatorSpec(mode, predictions, loss, eval_metric_ops=named)
            train_op = _train_op(loss, optimizer, train_op_fn)
            shown = {"loss": loss}
            if self.loss_reduction == losses.Reduction.SUM:
                shown["average_loss"] = weighted / reduce_sum(weights * ones_like(each))
        with name_scope(""):
            for key, value in (shown | penalties).items():
                summary.scalar(self._key(key), value)
        return EstimatorSpec(mode, predictions, loss, train_op)


def _train_op(loss: Tensor, optimizer: Any, train_op_fn: Callable[[Tensor], Any] | None) -> Any:
    if (optimizer is None) == (train_op_fn is None):
        raise ValueError(
            f"train_op_fn and optimizer cannot both be {'None' if optimizer is None else 'set'}."
        )
    step = train_op_fn(loss) if train_op_fn else optimizer.minimize(loss, global_step=get_global_step())
    updates = get_collection(GraphKeys.UPDATE_OPS)
    return group(step, *updates) if updates else step
