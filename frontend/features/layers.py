"""What a model makes of its columns: one dense input, a sequence of them, or a linear prediction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphlift.frontend.features.columns import (
    CategoricalColumn,
    DenseColumn,
    Inputs,
    Weights,
    sorted_columns,
)
from graphlift.frontend.features.entries import flattened, leading
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.checks import assert_equal
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.math.elementwise import add_n
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.nn.activations import bias_add
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import variable_scope

Features = Mapping[str, Any]


def _vectors(column: DenseColumn, x: Tensor, axes: int = 1) -> Tensor:
    """A column's value, with what follows the first `axes` axes as one axis of a known size."""
    if not column.variable_shape.is_fully_defined():
        x = flattened(x, axes)
        if x.shape.as_list()[-1] is None:
            raise ValueError(f"The column {column.name} must have a known size for one example: {x}")
        return x
    width = math.prod(column.variable_shape.as_list())
    if x.shape.ndims == axes + 1 and x.shape.as_list()[-1] == width:
        return x
    return reshape(x, concat([leading(shape(x), axes), [width]], 0))


def _check_batch_sizes(outputs: Mapping[Any, Tensor]) -> None:
    names = {x.shape.as_list()[0]: column.name for column, x in outputs.items() if x.shape.ndims}
    names.pop(None, None)
    if len(names) > 1:
        raise ValueError(
            "Batch size (first dimension) of each feature must be same. "
            f"Batch size of columns ({', '.join(names.values())}): {tuple(names)}"
        )


def model_collections(weight_collections: Iterable[str] | None) -> list[str]:
    """The collections for a layer's variables."""
    return [*(weight_collections or ()), GraphKeys.MODEL_VARIABLES]


def _by_column(
    columns: list[Any], weights: Callable[[], Weights], build: Callable[..., Any], cols_to_vars: Any = None
) -> dict[Any, Any]:
    """`build(column, weights)` for each column, in the column's own scope."""
    outputs = {}
    for column in columns:
        if not isinstance(column, DenseColumn):
            raise ValueError(
                "Items of feature_columns must be a _DenseColumn. Wrap a categorical column in an "
                f"embedding_column or an indicator_column. Given: {column}"
            )
        own = weights()
        with variable_scope(None, column.scope_name):
            outputs[column] = build(column, own)
        if cols_to_vars is not None:
            cols_to_vars[column] = own.made
    return outputs


def dense_input(
    features: Features,
    columns: list[Any],
    weights: Callable[[], Weights],
    cols_to_vars: Any = None,
    cols_to_output_tensors: Any = None,
) -> Tensor:
    """The columns side by side, in the order given, with their variables under the current scope."""
    inputs = Inputs(features)
    outputs = _by_column(columns, weights, lambda c, own: _vectors(c, c.dense(inputs, own)), cols_to_vars)
    _check_batch_sizes(outputs)
    if cols_to_output_tensors is not None:
        cols_to_output_tensors.update(outputs)
    return concat(list(outputs.values()), 1)


def _sequence_input(
    features: Features, columns: list[Any], weights: Callable[[], Weights]
) -> tuple[Tensor, Tensor]:
    inputs = Inputs(features)
    for column in columns:
        if not column.is_sequence:
            raise ValueError(
                f"All feature_columns must be sequence columns, and in {column.name} the categorical_column "
                "must be of type SequenceCategoricalColumn."
            )
    outputs = _by_column(columns, weights, lambda column, own: column.steps(inputs, own))
    steps = {column: _vectors(column, x, 2) for column, (x, _) in outputs.items()}
    _check_batch_sizes(steps)
    length, *others = (length for _, length in outputs.values())
    checks = [
        assert_equal(length, other, message="The columns' sequence lengths differ.") for other in others
    ]
    return concat(list(steps.values()), 2), with_dependencies(checks, length)


def input_layer(
    features: Features,
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: Any = None,
    cols_to_output_tensors: Any = None,
) -> Tensor:
    """The dense columns side by side, in the order of their names, as a float32 matrix."""
    columns, collections = sorted_columns(feature_columns), model_collections(weight_collections)
    with variable_scope(None, "input_layer", list(features.values())):
        return dense_input(
            features, columns, lambda: Weights(collections, trainable), cols_to_vars, cols_to_output_tensors
        )


def sequence_input_layer(
    features: Features,
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
) -> tuple[Tensor, Tensor]:
    """The sequence columns side by side as [example, step, width], and each example's number of steps."""
    columns = sorted_columns(feature_columns)
    with variable_scope(None, "sequence_input_layer", list(features.values())):
        return _sequence_input(features, columns, lambda: Weights(weight_collections, trainable))


def linear_term(
    column: Any,
    inputs: Inputs,
    weights: Weights,
    units: int,
    combiner: str,
    name: str = "weights",
    **options: Any,
) -> Tensor:
    """One column's share of a linear model, whose coefficients by default start at zero."""
    options.setdefault("initializer", Zeros())
    if isinstance(column, CategoricalColumn):
        table = weights.get(name, [column.num_buckets, units], **options)
        return column.ids(inputs).bags(1).embed(table, combiner)
    x = _vectors(column, column.dense(inputs, weights))
    return matmul(x, weights.get(name, [x.shape.as_list()[1], units], **options), name="weighted_sum")


def linear_sum(terms: Mapping[Any, Tensor], bias: Any) -> Tensor:
    """The columns' shares and the bias, added up."""
    _check_batch_sizes(terms)
    return bias_add(add_n(list(terms.values()), name="weighted_sum_no_bias"), bias, name="weighted_sum")


def linear_in_scopes(
    features: Features, scopes: Mapping[Any, str], units: int, combiner: str, **settings: Any
) -> tuple[Tensor, dict[Any, list[Any]]]:
    """A linear model with each column in the scope named for it, and the variables of each and of "bias"."""
    inputs, terms = Inputs(features), {}
    weights = {key: Weights(**settings) for key in (*scopes, "bias")}
    for column in sorted(scopes, key=scopes.__getitem__):
        with variable_scope(None, scopes[column]):
            terms[column] = linear_term(column, inputs, weights[column], units, combiner, use_resource=True)
    total = linear_sum(terms, weights["bias"].get("bias_weights", [units], Zeros(), use_resource=True))
    return total, {key: own.made for key, own in weights.items()}


def linear_model(
    features: Features,
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: Any = None,
) -> Tensor:
    """A weighted sum of all the columns, dense or categorical, and a bias, for each of `units` outputs."""
    columns, collections = sorted_columns(feature_columns), model_collections(weight_collections)
    with variable_scope(None, "linear_model", list(features.values())) as model:
        pass
    # TensorFlow numbers a column's scope among those beside the model, not inside it: a second model in
    # the same scope has `linear_model_1/age_1/weights`.
    scopes = {}
    for column in columns:
        with variable_scope(None, column.scope_name, auxiliary_name_scope=False) as beside:
            scopes[column] = beside.name.rpartition("/")[2]
    with variable_scope(model):
        total, variables = linear_in_scopes(
            features, scopes, units, sparse_combiner, collections=collections, trainable=trainable
        )
    if cols_to_vars is not None:
        for key, made in variables.items():  # TensorFlow lists a column's coefficients before its embedding.
            cols_to_vars[key] = sorted(made, key=lambda variable: "/embedding_weights" in variable.name)
    return total


class _ColumnLayer(Layer):
    """A layer over columns, whose later calls use the variables of the first."""

    def __init__(self, feature_columns: Any, trainable: bool = True, name: Any = None, **kwargs: Any) -> None:
        self._partitioner = kwargs.pop("partitioner", None)
        super().__init__(trainable, name, **kwargs)
        self._feature_columns = sorted_columns(feature_columns)

    def build(self, input_shape: Any) -> None:
        """The first call makes the variables."""

    def _with_weights(self, build: Callable[..., Any], features: Features, *more: Any) -> Any:
        if not isinstance(features, Mapping):
            raise ValueError(f"We expected a dictionary here. Instead we got: {features}")
        weights = Weights(trainable=self.trainable)
        with variable_scope(
            self._scope, reuse=self.built, partitioner=self._partitioner, auxiliary_name_scope=False
        ):
            result = build(features, self._feature_columns, lambda: weights, *more)
        self._own.update({variable: variable.trainable for variable in weights.made})
        return result


class DenseFeatures(_ColumnLayer):
    """`input_layer` as a layer."""

    def call(self, inputs: Any, cols_to_output_tensors: Any = None) -> Tensor:
        return self._with_weights(dense_input, inputs, None, cols_to_output_tensors)


class SequenceFeatures(_ColumnLayer):
    """`sequence_input_layer` as a layer."""

    def call(self, inputs: Any) -> tuple[Tensor, Tensor]:
        return self._with_weights(_sequence_input, inputs)
