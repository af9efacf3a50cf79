"""What all feature columns have in common, and the features and variables that they draw on."""

from __future__ import annotations

import abc
import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from graphlift.frontend.dtypes import int32
from graphlift.frontend.features.entries import Entries
from graphlift.frontend.graph.composites import SparseTensor, convert_to_tensor_or_composite
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, ones, rank, reshape, shape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.checks import assert_positive
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.sparse.layout import sparse_expand_dims
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.scope import get_variable


class FeatureColumn(abc.ABC):
    """A recipe for a model's input. Columns are immutable, and equal when their fields are."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """What orders the columns of a layer."""

    @property
    @abc.abstractmethod
    def parse_example_spec(self) -> dict[str, Any]:
        """The features of an Example that the column needs."""

    @abc.abstractmethod
    def transform(self, inputs: Inputs) -> Any:
        """The part of the column's value that needs no variable. Ask for it as `inputs[column]`."""

    @property
    def scope_name(self) -> str:
        """The scope of the column's variables."""
        return scope_safe(self.name)

    @property
    def is_sequence(self) -> bool:
        return False

    def _replace(self, **changes: Any) -> Any:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


class DenseColumn(FeatureColumn):
    """A column that a network can take as it is."""

    @property
    @abc.abstractmethod
    def variable_shape(self) -> TensorShape:
        """The shape of the value for one example."""

    def dense(self, inputs: Inputs, weights: Weights) -> Tensor:
        """The value, with the examples along the first axis."""
        return inputs[self]

    def steps(self, inputs: Inputs, weights: Weights) -> tuple[Tensor, Tensor]:
        """For a sequence column: the value as [example, step, ...], and each example's number of steps."""
        raise NotImplementedError(f"{self.name} is no sequence column")


class CategoricalColumn(FeatureColumn):
    """A column of ids below `num_buckets`."""

    @property
    @abc.abstractmethod
    def num_buckets(self) -> int:
        """The number of different ids."""

    def ids(self, inputs: Inputs) -> Entries:
        """The ids, as int64. A negative one stands for an unknown value."""
        return inputs[self]


class Inputs:
    """Features by key and transformed columns by column, each of which is built once."""

    def __init__(self, features: Mapping[Any, Any]) -> None:
        self.features = features
        self.built: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self.built:
            self.built[key] = key.transform(self) if isinstance(key, FeatureColumn) else self._batch(key)
        return self.built[key]

    def raw(self, key: str) -> Any:
        """A feature as it was given."""
        if key not in self.features:
            raise ValueError(f"Feature {key} is not in features dictionary, which has {list(self.features)}.")
        return convert_to_tensor_or_composite(self.features[key])

    def _batch(self, key: str) -> Any:
        """A feature, in which a vector has become a matrix of one column."""
        x = self.raw(key)
        is_sparse = isinstance(x, SparseTensor)
        axes = x.dense_shape.static.size if is_sparse else x.shape.ndims
        if axes == 0:
            raise ValueError(f"Feature (key: {key}) cannot have rank 0. Given: {x}")
        if axes is not None:
            return x if axes > 1 else sparse_expand_dims(x) if is_sparse else expand_dims(x, -1)
        axes = size(x.dense_shape) if is_sparse else rank(x)
        check = assert_positive(axes, message=f"Feature (key: {key}) cannot have rank 0.")
        added = cast(equal(axes, 1), int32)
        if not is_sparse:
            return reshape(with_dependencies([check], x), concat([shape(x), ones([added], int32)], 0))
        longer = sparse_expand_dims(x)
        return SparseTensor(longer.indices[:, : axes + added], x.values, longer.dense_shape[: axes + added])


@dataclasses.dataclass
class Weights:
    """Makes the variables of one column in the current scope, and lists them."""

    collections: Iterable[str] | None = None
    trainable: bool = True
    made: list[Any] = dataclasses.field(default_factory=list)

    def get(self, name: str, shape: Any, initializer: Any, trainable: bool = True, **options: Any) -> Any:
        """A float32 variable, which may be partitioned."""
        collections = list(dict.fromkeys([GraphKeys.GLOBAL_VARIABLES, *(self.collections or ())]))
        trainable = trainable and self.trainable
        variable = get_variable(
            name, shape, "float32", initializer, trainable=trainable, collections=collections, **options
        )
        self.made += list(variable) if isinstance(variable, PartitionedVariable) else [variable]
        return variable


def scope_safe(name: str) -> str:
    """`name`, with an underscore for each character that a scope's name cannot have."""
    return re.sub(r"[^A-Za-z0-9_.\-/]", "_", name)


def checked_key(key: Any) -> str:
    """The key of a feature, which must be a string."""
    if not isinstance(key, str):
        raise ValueError(f"key must be a string. Got: type {type(key)}. Given key: {key}.")
    return key


def sorted_columns(columns: Any) -> list[Any]:
    """A column or several, checked and in the order of their names."""
    if isinstance(columns, Mapping):
        raise ValueError("Expected feature_columns to be iterable, found dict.")
    by_name: dict[str, FeatureColumn] = {}
    for column in [columns] if isinstance(columns, FeatureColumn) else columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(
                f"Items of feature_columns must be a _FeatureColumn. Given (type {type(column)}): {column}."
            )
        if column.name in by_name:
            raise ValueError(
                f"Duplicate feature column name found for columns: {column} and {by_name[column.name]}."
            )
        by_name[column.name] = column
    if not by_name:
        raise ValueError("feature_columns must not be empty.")
    return [by_name[name] for name in sorted(by_name)]


def merged_specs(specs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Several parsing specs as one. They must agree on the features that they share."""
    merged: dict[str, Any] = {}
    for key, feature in (pair for spec in specs for pair in spec.items()):
        if merged.setdefault(key, feature) != feature:
            raise ValueError(
                f"feature_columns contain different parse_spec for key {key}. "
                f"Given {feature} and {merged[key]}"
            )
    return merged


def make_parse_example_spec(feature_columns: Iterable[FeatureColumn]) -> dict[str, Any]:
    """The `features` argument of `parse_example` that gives these columns their inputs."""
    columns = list(feature_columns)
    for column in columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(f"All feature_columns must be _FeatureColumn instances. Given: {column}")
    return merged_specs(column.parse_example_spec for column in columns)
