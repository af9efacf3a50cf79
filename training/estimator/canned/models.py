"""The model functions of the canned estimators. Their scopes and learning rates are TensorFlow's."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from graphlift.frontend import dtypes
from graphlift.frontend.features.columns import sorted_columns
from graphlift.frontend.features.layers import input_layer, linear_in_scopes, model_collections
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies, get_collection
from graphlift.frontend.layers.core import Dense, Dropout
from graphlift.frontend.layers.normalization import BatchNormalization
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, reshape, shape
from graphlift.frontend.ops.math.elementwise import add_n
from graphlift.frontend.ops.nn.activations import zero_fraction
from graphlift.frontend.ops.state import assign_add
from graphlift.frontend.optimizers.adagrad import AdagradOptimizer, FtrlOptimizer
from graphlift.frontend.optimizers.adam import AdamOptimizer
from graphlift.frontend.optimizers.descent import GradientDescentOptimizer, RMSPropOptimizer
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.frontend.variables.initializers import GlorotUniform, Zeros
from graphlift.frontend.variables.partitioned import min_max_variable_partitioner
from graphlift.frontend.variables.scope import get_variable, variable_scope
from graphlift.training.estimator.canned.head import Head
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys

ModelFn = Callable[..., EstimatorSpec]
_OPTIMIZERS: dict[str, Callable[[float], Optimizer]] = {
    "Adagrad": AdagradOptimizer,
    "Adam": AdamOptimizer,
    "Ftrl": FtrlOptimizer,
    "RMSProp": RMSPropOptimizer,
    "SGD": GradientDescentOptimizer,
}


def _optimizer(given: Any, learning_rate: float) -> Optimizer:
    """An optimizer from its name, which takes `learning_rate`; from a function; or as it is."""
    if isinstance(given, str):
        if given not in _OPTIMIZERS:
            raise ValueError(
                f"Unsupported optimizer name: {given}. Supported names are: {tuple(_OPTIMIZERS)}"
            )
        return _OPTIMIZERS[given](learning_rate)
    optimizer = given() if callable(given) else given
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"The given object is not an Optimizer instance. Given: {optimizer}")
    return optimizer


def _partitioner(config: Any, min_slice_size: int = 64 << 20) -> Any:
    """Without parameter servers this makes one part, which still shows in the names of the slots."""
    return min_max_variable_partitioner(config.num_ps_replicas if config else 0, 0, min_slice_size)


def _summarize(x: Tensor, tag: str) -> None:
    summary.scalar(f"{tag}/fraction_of_zero_values", zero_fraction(x))
    summary.histogram(f"{tag}/activation", x)


def _check_features(features: Any) -> None:
    if not isinstance(features, Mapping):
        raise ValueError(f"features should be a dictionary of `Tensor`s. Given type: {type(features)}")


@dataclass
class Wide:
    """A linear model."""

    columns: Sequence[Any]
    optimizer: Any
    partitioner: Any
    combiner: str

    scope_name: ClassVar[str] = "linear"
    learning_rate: ClassVar[float] = 0.2
    combined_learning_rate: ClassVar[float] = 0.005

    def __post_init__(self) -> None:
        self.columns = tuple(self.columns)
        if self.optimizer is None:
            self.optimizer = lambda: FtrlOptimizer(min(self.learning_rate, 1 / math.sqrt(len(self.columns))))

    def scope(self, config: Any) -> variable_scope:
        return variable_scope(self.scope_name, partitioner=self.partitioner or _partitioner(config))

    def logits(self, features: Any, units: int, mode: str, config: Any) -> Tensor:
        scopes = {column: column.scope_name for column in sorted_columns(self.columns)}
        with variable_scope("linear_model"):
            logits, variables = linear_in_scopes(
                features, scopes, units, self.combiner, collections=model_collections(None)
            )
        bias = concat(variables.pop("bias"), 0)
        summary.scalar("bias", bias[0]) if units == 1 else summary.histogram("bias", bias)
        weights = [reshape(variable, [-1]) for listed in variables.values() for variable in listed]
        summary.scalar("fraction_of_zero_weights", zero_fraction(concat(weights, 0)))
        return logits


@dataclass
class Deep:
    """A stack of dense layers."""

    columns: Sequence[Any]
    optimizer: Any
    hidden_units: Sequence[int]
    activation_fn: Any
    dropout: float | None
    input_partitioner: Any
    batch_norm: bool

    scope_name: ClassVar[str] = "dnn"
    learning_rate: ClassVar[float] = 0.05
    combined_learning_rate: ClassVar[float] = 0.001

    def __post_init__(self) -> None:
        self.columns = tuple(self.columns)

    def scope(self, config: Any) -> variable_scope:
        return variable_scope(self.scope_name, partitioner=_partitioner(config, 256 << 10))

    def logits(self, features: Any, units: int, mode: str, config: Any) -> Tensor:
        training = mode == ModeKeys.TRAIN
        partitioner = self.input_partitioner or _partitioner(config)
        with variable_scope("input_from_feature_columns", partitioner=partitioner):
            x = input_layer(features, self.columns)
        for index, width in enumerate(self.hidden_units):
            with variable_scope(f"hiddenlayer_{index}", use_resource=True) as scope:
                x = Dense(width, self.activation_fn, kernel_initializer=GlorotUniform(), _scope=scope)(x)
                if self.dropout is not None and training:
                    x = Dropout(self.dropout)(x, training=True)
                if self.batch_norm:
                    x = BatchNormalization(momentum=0.999, name=f"batchnorm_{index}")(x, training=training)
            _summarize(x, scope.name)
        with variable_scope("logits", use_resource=True) as scope:
            x = Dense(units, kernel_initializer=GlorotUniform(), _scope=scope)(x)
        _summarize(x, scope.name)
        return x


def alone(head: Head, part: Wide | Deep) -> ModelFn:
    """The model function of a linear or a deep model."""

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        _check_features(features)
        with part.scope(config):
            optimizer = _optimizer(part.optimizer, part.learning_rate)
            logits = part.logits(features, head.logits_dimension, mode, config)
            return head.create_estimator_spec(features, mode, logits, labels, optimizer)

    return model_fn


def together(head: Head, deep: Deep, wide: Wide) -> ModelFn:
    """The model function that adds the logits of both parts, and trains each with its own optimizer."""
    parts = [part for part in (deep, wide) if part.columns]
    if not parts:
        raise ValueError("Either linear_feature_columns or dnn_feature_columns must be defined.")
    if deep.columns and not deep.hidden_units:
        raise ValueError("dnn_hidden_units must be defined when dnn_feature_columns is specified.")

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        _check_features(features)
        terms, trained = [], []
        for part in parts:
            with part.scope(config) as scope:
                terms.append(part.logits(features, head.logits_dimension, mode, config))
                if part is wide:
                    _summarize(terms[-1], scope.name)
            variables = get_collection(GraphKeys.TRAINABLE_VARIABLES, f"{scope.name}/")
            trained.append((_optimizer(part.optimizer, part.combined_learning_rate), variables))

        def train_op_fn(loss: Tensor) -> Any:
            with control_dependencies([optimizer.minimize(loss, var_list=own) for optimizer, own in trained]):
                return assign_add(get_global_step(), 1).op

        return head.create_estimator_spec(features, mode, add_n(terms), labels, train_op_fn=train_op_fn)

    return model_fn


def baseline(head: Head, optimizer: Any) -> ModelFn:
    """The model function that learns one prediction for all examples."""

    def model_fn(features: Any, labels: Any, mode: str) -> EstimatorSpec:
        _check_features(features)
        if not features:
            raise ValueError("A baseline needs at least one feature, from which it takes the batch size.")
        with variable_scope("baseline"):
            bias = get_variable("bias", [head.logits_dimension], dtypes.float32, Zeros())
            logits = bias * ones([shape(next(iter(features.values())))[0], head.logits_dimension])
        return head.create_estimator_spec(features, mode, logits, labels, _optimizer(optimizer, 0.3))

    return model_fn
