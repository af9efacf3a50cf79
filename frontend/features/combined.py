"""Categorical columns that are made from others: weighted, and crossed."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.frontend.dtypes import DType, float32, string
from graphlift.frontend.features.categorical import HashedCategoricalColumn, WrappingColumn
from graphlift.frontend.features.columns import CategoricalColumn, Inputs
from graphlift.frontend.features.entries import Entries, flattened
from graphlift.frontend.features.numeric import number_dtype
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.parsing.features import VarLenFeature
from graphlift.frontend.ops.sparse.crossing import sparse_cross_hashed


@dataclass(frozen=True)
class WeightedCategoricalColumn(WrappingColumn):
    """What `weighted_categorical_column` makes."""

    weight_feature_key: str
    dtype: DType

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec, key = self.categorical_column.parse_example_spec, self.weight_feature_key
        if key in spec:
            raise ValueError(f"Parse config {spec[key]} already exists for {key}.")
        return spec | {key: VarLenFeature(self.dtype)}

    def transform(self, inputs: Inputs) -> Entries:
        ids, given = self.categorical_column.ids(inputs), inputs[self.weight_feature_key]
        if given.dtype.base_dtype != self.dtype:
            raise ValueError(f"Bad dtype, expected {self.dtype}, but got {given.dtype} for {self.name}.")
        weights = cast(given, float32)
        if ids.layout is None and isinstance(weights, Tensor):
            return ids._replace(weights=weights)
        return Entries.of(ids.sparse())._replace(weights=Entries.of(weights).sparse().values)


@dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    """What `crossed_column` makes."""

    keys: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None

    def _leaves(self) -> Iterator[Any]:
        for key in self.keys:
            yield from key._leaves() if isinstance(key, CrossedColumn) else [key]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(getattr(key, "name", key) for key in self._leaves()))

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {}
        for key in self._leaves():
            spec |= {key: VarLenFeature(string)} if isinstance(key, str) else key.parse_example_spec
        return spec

    def _sources(self) -> Iterator[Any]:
        """The keys and columns whose values are hashed."""
        return self._leaves()

    def _hashed(self, parts: list[Any]) -> SparseTensor:
        return sparse_cross_hashed(parts, self.hash_bucket_size, self.hash_key)

    def transform(self, inputs: Inputs) -> Entries:
        # The hash takes the columns and the sparse features first. A dense feature comes after, whole:
        # its '' and -1 are values like any other.
        first, last = [], []
        for key in self._sources():
            if not isinstance(key, str):
                first.append(key.ids(inputs))
                if first[-1].weights is not None:
                    raise ValueError(f"crossed_column does not support weight_tensor, which {key.name} has.")
            elif isinstance(inputs[key], SparseTensor):
                first.append(Entries.of(inputs[key]))
            else:
                last.append(Entries(inputs[key]))
        if any(part.layout is not None for part in first):
            return Entries.of(self._hashed([x.sparse() for x in first] + [flattened(x.values) for x in last]))
        parts = first + last
        present = functools.reduce(_both, (flattened(x.mask()) for x in parts))
        ids = self._hashed([flattened(x.values) for x in parts]).values
        return Entries(reshape(ids, shape(present)), present)


def _both(a: Tensor, b: Tensor) -> Tensor:
    """For each pair of places in a row of `a` and of `b`, whether both are true."""
    return flattened(expand_dims(a, 2) & expand_dims(b, 1))


def weighted_categorical_column(
    categorical_column: CategoricalColumn, weight_feature_key: str, dtype: Any = float32
) -> WeightedCategoricalColumn:
    """The ids of a column, each with the weight that is at its place in another feature."""
    if dtype is None:
        raise ValueError("dtype None is not convertible to float.")
    return WeightedCategoricalColumn(
        categorical_column, weight_feature_key, number_dtype(dtype, weight_feature_key)
    )


def crossed_column(keys: Sequence[Any], hash_bucket_size: int, hash_key: int | None = None) -> CrossedColumn:
    """Hashed ids for the combinations of some features, given by key, and categorical columns."""
    if not hash_bucket_size or hash_bucket_size < 1:
        raise ValueError(f"hash_bucket_size must be > 1. hash_bucket_size: {hash_bucket_size}")
    if not keys or len(keys) < 2:
        raise ValueError(f"keys must be a list with length > 1. Given: {keys}")
    for key in keys:
        if not isinstance(key, str | CategoricalColumn):
            raise ValueError(f"Unsupported key type. A key is a string or a categorical column. Given: {key}")
        if isinstance(key, HashedCategoricalColumn):
            raise ValueError(
                "categorical_column_with_hash_bucket is not supported for crossing, since hashing twice "
                f"adds collisions. Give its key, {key.key!r}, instead."
            )
    return CrossedColumn(tuple(keys), hash_bucket_size, hash_key)
