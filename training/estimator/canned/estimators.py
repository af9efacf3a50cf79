"""The canned estimators. Each is a kind of model, from models.py, under a kind of head."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from graphlift.frontend.losses import Reduction
from graphlift.frontend.ops.nn.activations import relu
from graphlift.training.estimator.canned.head import Head
from graphlift.training.estimator.canned.models import Deep, ModelFn, Wide, alone, baseline, together
from graphlift.training.estimator.canned.targets import classifier_head, regression_head
from graphlift.training.estimator.estimator import Estimator


def _head(given: SimpleNamespace) -> Head:
    if hasattr(given, "n_classes"):
        return classifier_head(
            given.n_classes, given.weight_column, given.label_vocabulary, given.loss_reduction
        )
    if hasattr(given, "label_dimension"):
        return regression_head(given.weight_column, given.label_dimension, given.loss_reduction)
    return given.head


def _linear(head: Head, given: SimpleNamespace) -> ModelFn:
    return alone(head, Wide(given.feature_columns, given.optimizer, given.partitioner, given.sparse_combiner))


def _dnn(head: Head, given: SimpleNamespace) -> ModelFn:
    layers = given.hidden_units, given.activation_fn, given.dropout, given.input_layer_partitioner
    return alone(head, Deep(given.feature_columns, given.optimizer, *layers, given.batch_norm))


def _combined(head: Head, given: SimpleNamespace) -> ModelFn:
    partitioner = given.input_layer_partitioner
    layers = given.dnn_hidden_units, given.dnn_activation_fn, given.dnn_dropout, partitioner
    deep = Deep(given.dnn_feature_columns or (), given.dnn_optimizer, *layers, given.batch_norm)
    wide = Wide(
        given.linear_feature_columns or (), given.linear_optimizer, partitioner, given.linear_sparse_combiner
    )
    return together(head, deep, wide)


def _baseline(head: Head, given: SimpleNamespace) -> ModelFn:
    return baseline(head, given.optimizer)


class _Canned(Estimator):
    def _assemble(self, model: Callable[[Head, SimpleNamespace], ModelFn], arguments: dict[str, Any]) -> None:
        """Initialize from the arguments of a subclass's constructor, which need not have these two."""
        given = SimpleNamespace(**{"warm_start_from": None, "batch_norm": False} | arguments)
        super().__init__(
            model(_head(given), given), given.model_dir, given.config, None, given.warm_start_from
        )


class LinearClassifier(_Canned):
    """A linear model for `n_classes` classes."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Any = None,
        optimizer: Any = "Ftrl",
        config: Any = None,
        partitioner: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_linear, locals())


class LinearRegressor(_Canned):
    """A linear model for `label_dimension` numbers."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Ftrl",
        config: Any = None,
        partitioner: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_linear, locals())


class LinearEstimator(_Canned):
    """A linear model under any head."""

    def __init__(
        self,
        head: Head,
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        optimizer: Any = "Ftrl",
        config: Any = None,
        partitioner: Any = None,
        sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_linear, locals())


class DNNClassifier(_Canned):
    """A dense network for `n_classes` classes."""

    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Any = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(_dnn, locals())


class DNNRegressor(_Canned):
    """A dense network for `label_dimension` numbers."""

    def __init__(
        self,
        hidden_units: Sequence[int],
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(_dnn, locals())


class DNNEstimator(_Canned):
    """A dense network under any head."""

    def __init__(
        self,
        head: Head,
        hidden_units: Sequence[int],
        feature_columns: Iterable[Any],
        model_dir: Any = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        warm_start_from: Any = None,
        batch_norm: bool = False,
    ) -> None:
        self._assemble(_dnn, locals())


class DNNLinearCombinedClassifier(_Canned):
    """The sum of a linear model and a dense network for `n_classes` classes."""

    def __init__(
        self,
        model_dir: Any = None,
        linear_feature_columns: Any = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Any = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Any = None,
        dnn_activation_fn: Any = relu,
        dnn_dropout: float | None = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Any = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_combined, locals())


class DNNLinearCombinedRegressor(_Canned):
    """The sum of a linear model and a dense network for `label_dimension` numbers."""

    def __init__(
        self,
        model_dir: Any = None,
        linear_feature_columns: Any = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Any = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Any = None,
        dnn_activation_fn: Any = relu,
        dnn_dropout: float | None = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_combined, locals())


class DNNLinearCombinedEstimator(_Canned):
    """The sum of a linear model and a dense network under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: Any = None,
        linear_feature_columns: Any = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Any = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Any = None,
        dnn_activation_fn: Any = relu,
        dnn_dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: Any = None,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        self._assemble(_combined, locals())


class BaselineClassifier(_Canned):
    """A constant prediction for `n_classes` classes."""

    def __init__(
        self,
        model_dir: Any = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Any = None,
        optimizer: Any = "Ftrl",
        config: Any = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        self._assemble(_baseline, locals())


class BaselineRegressor(_Canned):
    """A constant prediction for `label_dimension` numbers."""

    def __init__(
        self,
        model_dir: Any = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Ftrl",
        config: Any = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        self._assemble(_baseline, locals())


class BaselineEstimator(_Canned):
    """A constant prediction under any head."""

    def __init__(
        self, head: Head, model_dir: Any = None, optimizer: Any = "Ftrl", config: Any = None
    ) -> None:
        self._assemble(_baseline, locals())
