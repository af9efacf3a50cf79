"""Dense columns over categorical ones: indicators, embeddings and shared embeddings."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.frontend.features.columns import CategoricalColumn, DenseColumn, Inputs, Weights, scope_safe
from graphlift.frontend.features.combined import WeightedCategoricalColumn
from graphlift.frontend.features.entries import Bags, Entries
from graphlift.frontend.features.pretrained import stored_table
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.math.reductions import reduce_prod
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import TruncatedNormal


@dataclass(frozen=True)
class _PooledColumn(DenseColumn):
    """A column that makes one vector of all the ids of an example, or of a step."""

    categorical_column: CategoricalColumn

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec

    @property
    def is_sequence(self) -> bool:
        return self.categorical_column.is_sequence

    @abc.abstractmethod
    def _pool(self, bags: Bags, weights: Weights) -> Tensor:
        """A vector for each bag."""

    def transform(self, inputs: Inputs) -> Entries:
        return self.categorical_column.ids(inputs)

    def dense(self, inputs: Inputs, weights: Weights) -> Tensor:
        if self.is_sequence:
            raise ValueError(
                f"In {self.name}, categorical_column must not be of type _SequenceCategoricalColumn. "
                "Give a sequence column to sequence_input_layer or SequenceFeatures."
            )
        ids = inputs[self]
        pooled = self._pool(ids.bags(1), weights)
        sizes = shape(ids.values) if ids.layout is None else ids.layout.dense_shape
        if sizes.static.size == 2:
            return pooled
        # Only the last axis is pooled, so any others would give an example several vectors.
        single = equal(reduce_prod(sizes[1:-1]), 1)
        problem = f"Cannot reshape the ids of {self.name} to one list for each example. Their shape is"
        if single.static.value is not None and not single.static.value:
            raise ValueError(f"{problem} {sizes.static.ints}")
        return with_dependencies([Assert(single, [problem, sizes])], pooled)

    def steps(self, inputs: Inputs, weights: Weights) -> tuple[Tensor, Tensor]:
        bags = inputs[self].bags(2)
        return self._pool(bags, weights), bags.lengths()


class IndicatorColumn(_PooledColumn):
    """What `indicator_column` makes."""

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([1, self.categorical_column.num_buckets])

    def _pool(self, bags: Bags, weights: Weights) -> Tensor:
        return bags.counts(self.categorical_column.num_buckets)


@dataclass(frozen=True)
class EmbeddingColumn(_PooledColumn):
    """What `embedding_column` makes."""

    dimension: int
    combiner: str
    initializer: Any
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None
    max_norm: float | None
    trainable: bool

    def __post_init__(self) -> None:
        if self.dimension is None or self.dimension < 1:
            raise ValueError(f"Invalid dimension {self.dimension}.")
        if (self.ckpt_to_load_from is None) != (self.tensor_name_in_ckpt is None):
            raise ValueError(
                "Must specify both `ckpt_to_load_from` and `tensor_name_in_ckpt` or none of them."
            )
        if self.initializer is not None and not callable(self.initializer):
            raise ValueError(
                f"initializer must be callable if specified. Embedding of column_name: {self.name}"
            )
        _check_categorical(self.categorical_column)

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_embedding"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    @property
    def _table_shape(self) -> list[int]:
        return [self.categorical_column.num_buckets, self.dimension]

    _variable_name = "embedding_weights"

    def _table(self, weights: Weights) -> Any:
        initializer = self.initializer
        if self.tensor_name_in_ckpt is not None:
            initializer = stored_table(self.ckpt_to_load_from, self.tensor_name_in_ckpt, self._table_shape)
        return weights.get(self._variable_name, self._table_shape, initializer, self.trainable)

    def _pool(self, bags: Bags, weights: Weights) -> Tensor:
        return bags.embed(self._table(weights), self.combiner, self.max_norm)


@dataclass(frozen=True)
class SharedEmbeddingColumn(EmbeddingColumn):
    """One of the columns that `shared_embedding_columns` makes. The first to be used makes the table."""

    shared_embedding_collection_name: str

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_shared_embedding"

    @property
    def scope_name(self) -> str:
        return scope_safe(self.shared_embedding_collection_name)

    def _table(self, weights: Weights) -> Any:
        # The collection gets the table's parts, since a meta graph cannot hold a PartitionedVariable.
        graph, name = get_default_graph(), self.shared_embedding_collection_name
        tables = graph.attachments.setdefault(SharedEmbeddingColumn, {})
        if name not in tables:
            known = len(weights.made)
            tables[name] = super()._table(weights)
            graph.get_collection_ref(name).extend(weights.made[known:])
        if tables[name].get_shape().as_list() != self._table_shape:
            raise ValueError(
                f"Shared embedding collection {name} holds a variable of shape {tables[name].get_shape()}, "
                f"but {self.name} needs {self._table_shape}. Choose another name for it."
            )
        return tables[name]


def _check_categorical(column: Any) -> None:
    if not isinstance(column, CategoricalColumn):
        raise ValueError(f"Unsupported input type. Input must be a CategoricalColumn. Given: {column}")


def spread_over(count: int | None) -> TruncatedNormal:
    """The initializer whose variance is about 1 / `count`."""
    return TruncatedNormal(0.0, 1 / math.sqrt(max(count or 1, 1)))


def check_shareable(columns: Sequence[Any]) -> None:
    """Raise ValueError unless the columns, without their weights, are of one type and size."""
    if not columns:
        raise ValueError("To use shared_embedding_column, give at least one categorical column.")
    for column in columns:
        _check_categorical(column)
    plain = [c.categorical_column if isinstance(c, WeightedCategoricalColumn) else c for c in columns]
    for what, measure in (("type", type), ("number of buckets", lambda column: column.num_buckets)):
        if len(set(map(measure, plain))) > 1:
            raise ValueError(
                f"To use shared_embedding_column, all categorical_columns must have the same {what}. "
                f"Given: {plain}"
            )


def indicator_column(categorical_column: CategoricalColumn) -> IndicatorColumn:
    """How often each id occurs in an example, or its total weight."""
    _check_categorical(categorical_column)
    return IndicatorColumn(categorical_column)


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> EmbeddingColumn:
    """The "mean", "sqrtn" or "sum" of a learned vector for each id of an example."""
    initializer = initializer or spread_over(dimension)
    return EmbeddingColumn(**locals())


def shared_embedding_columns(
    categorical_columns: Sequence[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> list[SharedEmbeddingColumn]:
    """An embedding column for each categorical one, all with the same table."""
    initializer = initializer or spread_over(dimension)
    fields = dict(locals())
    columns = list(fields.pop("categorical_columns"))
    check_shareable(columns)
    if not shared_embedding_collection_name:
        names = sorted(column.name for column in columns)
        fields["shared_embedding_collection_name"] = "_".join([*names, "shared_embedding"])
    return [SharedEmbeddingColumn(column, **fields) for column in columns]
