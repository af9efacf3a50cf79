"""The heads for three kinds of target: one of two classes, one of many, and numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.export.outputs import ClassificationOutput, PredictOutput, RegressionOutput
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.losses import Reduction
from graphlift.frontend.metrics import binary
from graphlift.frontend.metrics.means import accuracy, mean
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.padding import tile
from graphlift.frontend.ops.array.shaping import expand_dims, shape, squeeze, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.checks import assert_less_equal, assert_non_negative
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.lookup.vocabularies import index_table_from_tensor
from graphlift.frontend.ops.math.elementwise import maximum, sigmoid, squared_difference
from graphlift.frontend.ops.math.reductions import argmax
from graphlift.frontend.ops.nn import losses
from graphlift.frontend.ops.nn.activations import softmax
from graphlift.training.estimator.canned.head import Head

Predictions = dict[str, Tensor]
_CONTRIB_REDUCTION = Reduction.SUM_OVER_BATCH_SIZE


@dataclass(kw_only=True)
class MultiClassHead(Head):
    """Softmax over `logits_dimension` classes. A label is a class's id, or its name in `label_vocabulary`."""

    label_vocabulary: Sequence[str] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.label_vocabulary
        if not isinstance(names, list | tuple | None):
            raise TypeError(f"label_vocabulary should be a list or tuple. Given type: {type(names)}")
        if names is not None and len(names) != self._classes:
            raise ValueError(f"label_vocabulary must name all {self._classes} classes, but is {names}")

    @property
    def _classes(self) -> int:
        return self.logits_dimension

    def _predictions(self, logits: Tensor) -> Predictions:
        ids, copies = expand_dims(argmax(logits, -1), -1), [shape(logits)[0], 1]
        names = convert_to_tensor(
            self.label_vocabulary or list(map(str, range(self._classes))), dtypes.string
        )
        return {
            "logits": logits,
            "probabilities": softmax(logits, name="probabilities"),
            "class_ids": ids,
            "classes": gather(names, ids),
            "all_class_ids": tile([list(range(self._classes))], copies),
            "all_classes": tile(names[None], copies),
        }

    def _export_outputs(self, predictions: Predictions) -> dict[str, Any]:
        scores = ClassificationOutput(predictions["probabilities"], predictions["all_classes"])
        return {"serving_default": scores, "classification": scores, "predict": PredictOutput(predictions)}

    def _as_ids(self, labels: Tensor) -> Tensor:
        if not labels.dtype.is_integer:
            raise ValueError(f"Labels dtype should be integer. Instead got {labels.dtype}.")
        return cast(labels, dtypes.int64)

    def _targets(self, labels: Tensor) -> Tensor:
        has_names = self.label_vocabulary is not None
        if has_names != (labels.dtype.base_dtype is dtypes.string):
            raise ValueError(
                "Labels dtype should be string if, and only if, there is a label_vocabulary. "
                f"Instead got {labels.dtype}."
            )
        if has_names:
            labels = index_table_from_tensor(self.label_vocabulary, name="class_id_lookup").lookup(labels)
        ids = self._as_ids(labels)
        too_low = "Labels must >= 0" + ", and -1 is a label that label_vocabulary lacks" * has_names
        checks = [
            assert_less_equal(
                ids, cast(self._classes - 1, ids.dtype), message="Labels must <= n_classes - 1"
            ),
            assert_non_negative(ids, message=too_low),
        ]
        return with_dependencies(checks, ids)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        each = losses.sparse_softmax_cross_entropy_with_logits(labels=squeeze(labels, -1), logits=logits)
        return expand_dims(each, -1)

    def _metrics(self, labels: Tensor, predictions: Predictions, weights: Any) -> dict[str, Any]:
        return {"accuracy": accuracy(labels, predictions["class_ids"], weights)}


@dataclass(kw_only=True)
class BinaryHead(MultiClassHead):
    """One logit for the second of two classes. A label may also be a probability."""

    logits_dimension: int = 1
    thresholds: Sequence[float] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(0 < threshold < 1 for threshold in self.thresholds):
            raise ValueError(f"thresholds not in (0, 1): {self.thresholds}.")

    @property
    def _classes(self) -> int:
        return 2

    def _predictions(self, logits: Tensor) -> Predictions:
        both = super()._predictions(concat([zeros_like(logits), logits], -1))
        return both | {"logits": logits, "logistic": sigmoid(logits, name="logistic")}

    def _export_outputs(self, predictions: Predictions) -> dict[str, Any]:
        return super()._export_outputs(predictions) | {
            "regression": RegressionOutput(predictions["logistic"])
        }

    def _as_ids(self, labels: Tensor) -> Tensor:
        return cast(labels, dtypes.float32)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return losses.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _metrics(self, labels: Tensor, predictions: Predictions, weights: Any) -> dict[str, Any]:
        chosen, chance = predictions["class_ids"], predictions["logistic"]
        metrics = {
            "accuracy": accuracy(labels, chosen, weights),
            "accuracy_baseline": tuple(maximum(share, 1 - share) for share in mean(labels, weights)),
            "auc": binary.auc(labels, chance, weights),
            "auc_precision_recall": binary.auc(labels, chance, weights, curve="PR"),
            "precision": binary.precision(labels, chosen, weights),
            "recall": binary.recall(labels, chosen, weights),
            "label/mean": mean(labels, weights),
            "prediction/mean": mean(chance, weights),
        }
        for threshold in self.thresholds:
            above = cast(chance > threshold, dtypes.float32)
            for key, metric in {
                "accuracy": accuracy,
                "precision": binary.precision,
                "recall": binary.recall,
            }.items():
                metrics[f"{key}/positive_threshold_{threshold:g}"] = metric(labels, above, weights)
        return metrics


@dataclass(kw_only=True)
class RegressionHead(Head):
    """Squared error on `logits_dimension` numbers."""

    inverse_link_fn: Callable[[Tensor], Tensor] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.logits_dimension < 1:
            raise ValueError(f"Invalid label_dimension {self.logits_dimension}.")

    @property
    def _label_dimension(self) -> int:
        return self.logits_dimension

    def _predictions(self, logits: Tensor) -> Predictions:
        if self.inverse_link_fn is None:
            return {"predictions": logits}
        return {"predictions": self.inverse_link_fn(logits), "logits": logits}

    def _export_outputs(self, predictions: Predictions) -> dict[str, Any]:
        value = RegressionOutput(predictions["predictions"])
        return {"serving_default": value, "regression": value, "predict": PredictOutput(predictions)}

    def _targets(self, labels: Tensor) -> Tensor:
        if labels.dtype.base_dtype is dtypes.string:
            raise ValueError("The labels of a regression must be numbers, but are strings.")
        return cast(labels, dtypes.float32)

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return squared_difference(logits, labels)

    def _metrics(self, labels: Tensor, predictions: Predictions, weights: Any) -> dict[str, Any]:
        return {
            "label/mean": mean(labels, weights),
            "prediction/mean": mean(predictions["predictions"], weights),
        }


def binary_classification_head(
    weight_column: Any = None,
    thresholds: Sequence[float] | None = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _CONTRIB_REDUCTION,
    loss_fn: Any = None,
    name: str | None = None,
) -> Head:
    """A head for two classes. Each of `thresholds` adds an accuracy, a precision and a recall."""
    thresholds = tuple(thresholds or ())
    return BinaryHead(**locals())


def multi_class_head(
    n_classes: int,
    weight_column: Any = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = _CONTRIB_REDUCTION,
    loss_fn: Any = None,
    name: str | None = None,
) -> Head:
    """A head for three classes or more."""
    settings = dict(locals())
    if n_classes is None or n_classes <= 2:
        raise ValueError(f"n_classes must be > 2: {n_classes}.")
    return MultiClassHead(logits_dimension=settings.pop("n_classes"), **settings)


def regression_head(
    weight_column: Any = None,
    label_dimension: int = 1,
    loss_reduction: str = _CONTRIB_REDUCTION,
    loss_fn: Any = None,
    inverse_link_fn: Any = None,
    name: str | None = None,
) -> Head:
    """A head for numbers. `inverse_link_fn` turns the logits into the predictions."""
    settings = dict(locals())
    return RegressionHead(logits_dimension=settings.pop("label_dimension"), **settings)


def classifier_head(n_classes: int, weight_column: Any, label_vocabulary: Any, loss_reduction: str) -> Head:
    """The head for any number of classes."""
    if n_classes == 2:
        return binary_classification_head(weight_column, None, label_vocabulary, loss_reduction)
    return multi_class_head(n_classes, weight_column, label_vocabulary, loss_reduction)
