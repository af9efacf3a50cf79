"""The columns of contrib.layers: those of `tf.feature_column`, with older names, defaults and order."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.frontend.dtypes import DType, as_dtype, float32, int64, string
from graphlift.frontend.features import categorical, combined, embedding, numeric
from graphlift.frontend.features.columns import (
    CategoricalColumn,
    FeatureColumn,
    Inputs,
    Weights,
    make_parse_example_spec,
    scope_safe,
    sorted_columns,
)
from graphlift.frontend.features.entries import Entries
from graphlift.frontend.features.layers import (
    Features,
    dense_input,
    linear_sum,
    linear_term,
    model_collections,
)
from graphlift.frontend.features.pretrained import stored_table
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.sparse.crossing import sparse_feature_cross
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import variable_scope


@dataclass(frozen=True)
class _Integerized(categorical.KeyedColumn):
    bucket_size: int
    dtype: DType

    @property
    def num_buckets(self) -> int:
        return self.bucket_size

    def _ids_of(self, entries: Entries) -> Tensor:
        return entries.values % self.bucket_size


@dataclass(frozen=True)
class _Sparse(categorical.WrappingColumn):
    """A categorical column with the combiner that a linear model uses for it."""

    combiner: str

    @property
    def length(self) -> int:
        return self.num_buckets


@dataclass(frozen=True)
class _Crossed(combined.CrossedColumn):
    combiner: str
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None

    def _sources(self) -> Iterator[Any]:
        """A sparse column gives its feature's own values, and not their ids."""
        return (leaf.name if isinstance(leaf, _Sparse) else leaf for leaf in self._leaves())

    def _hashed(self, parts: list[Any]) -> SparseTensor:
        return sparse_feature_cross(parts, True, self.hash_bucket_size, hash_key=self.hash_key)


class _OneHot(embedding.IndicatorColumn):
    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_one_hot"


class _Embedding(embedding.EmbeddingColumn):
    _variable_name = "weights"


class _SharedEmbedding(embedding.SharedEmbeddingColumn):
    @property
    def scope_name(self) -> str:
        return scope_safe(self.name)

    @property
    def _variable_name(self) -> str:  # type: ignore[override]
        return self.shared_embedding_collection_name


_KINDS = (
    numeric.BucketizedColumn,
    combined.CrossedColumn,
    embedding.EmbeddingColumn,
    embedding.IndicatorColumn,
    numeric.NumericColumn,
    categorical.HashedCategoricalColumn,
    _Integerized,
    categorical.VocabularyListCategoricalColumn,
    categorical.VocabularyFileCategoricalColumn,
    combined.WeightedCategoricalColumn,
    FeatureColumn,
)


def _order(column: Any) -> tuple[Any, ...]:
    """contrib.layers sorts by kind of column, then by the columns inside, and by name only after that."""
    if isinstance(column, _Sparse):
        return _order(column.categorical_column)
    kind = next(index for index, kind in enumerate(_KINDS) if isinstance(column, kind))
    inner = [getattr(column, field, None) for field in ("source_column", "categorical_column")]
    return (
        kind,
        [_order(x) for x in (*inner, *getattr(column, "keys", ())) if isinstance(x, FeatureColumn)],
        column.name,
    )


def _in_order(columns: Any) -> list[Any]:
    is_several = isinstance(columns, Iterable) and not isinstance(columns, Mapping)
    return sorted(sorted_columns(dict.fromkeys(columns).keys() if is_several else columns), key=_order)


def _combiner_of(column: Any) -> str:
    if isinstance(column, combined.WeightedCategoricalColumn):
        return _combiner_of(column.categorical_column)
    return getattr(column, "combiner", None) or "sum"


def real_valued_column(
    column_name: str,
    dimension: int = 1,
    default_value: Any = None,
    dtype: Any = float32,
    normalizer: Any = None,
) -> numeric.NumericColumn:
    """`numeric_column` for a vector of `dimension` numbers."""
    return numeric.numeric_column(column_name, (dimension,), default_value, dtype, normalizer)


def bucketized_column(source_column: FeatureColumn, boundaries: Sequence[float]) -> numeric.BucketizedColumn:
    """The interval that each number is in. A repeated boundary counts once."""
    if isinstance(boundaries, list) and boundaries == sorted(boundaries):
        boundaries = sorted(set(boundaries))
    return numeric.bucketized_column(source_column, boundaries)


def sparse_column_with_hash_bucket(
    column_name: str, hash_bucket_size: int, combiner: str = "sum", dtype: Any = string, hash_keys: Any = None
) -> CategoricalColumn:
    """`categorical_column_with_hash_bucket`."""
    if hash_keys is not None:
        raise NotImplementedError("sparse_column_with_hash_bucket does not support hash_keys")
    column = categorical.categorical_column_with_hash_bucket(column_name, hash_bucket_size, dtype)
    return _Sparse(column, combiner)


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: Any = int64
) -> CategoricalColumn:
    """Integers modulo `bucket_size` as ids."""
    if not as_dtype(dtype).is_integer or bucket_size < 1:
        raise ValueError(f"{column_name} needs an integer dtype and a bucket_size of at least 1.")
    return _Sparse(_Integerized(column_name, bucket_size, as_dtype(dtype)), combiner)


def sparse_column_with_keys(
    column_name: str, keys: Iterable[Any], default_value: int = -1, combiner: str = "sum", dtype: Any = string
) -> CategoricalColumn:
    """`categorical_column_with_vocabulary_list`."""
    column = categorical.categorical_column_with_vocabulary_list(column_name, keys, dtype, default_value)
    return _Sparse(column, combiner)


def sparse_column_with_vocabulary_file(
    column_name: str,
    vocabulary_file: Any,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    combiner: str = "sum",
    dtype: Any = string,
) -> CategoricalColumn:
    """`categorical_column_with_vocabulary_file`."""
    default = None if default_value == -1 else default_value
    column = categorical.categorical_column_with_vocabulary_file(
        column_name, vocabulary_file, vocab_size, num_oov_buckets, default, dtype
    )
    return _Sparse(column, combiner)


def weighted_sparse_column(
    sparse_id_column: CategoricalColumn, weight_column_name: str, dtype: Any = float32
) -> CategoricalColumn:
    """`weighted_categorical_column`."""
    return combined.weighted_categorical_column(sparse_id_column, weight_column_name, dtype)


def crossed_column(
    columns: Iterable[CategoricalColumn],
    hash_bucket_size: int,
    combiner: str = "sum",
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    hash_key: int | None = None,
) -> CategoricalColumn:
    """Hashed ids for the combinations of some columns, which are taken in the order of their names."""
    keys = list(columns)
    if len(keys) < 2 or not all(isinstance(key, CategoricalColumn) for key in keys):
        raise TypeError(f"columns must be two or more sparse, bucketized or crossed columns. Given: {keys}")
    if hash_bucket_size < 2:
        raise ValueError(f"hash_bucket_size must be at least 2. hash_bucket_size: {hash_bucket_size}")
    if (ckpt_to_load_from is None) != (tensor_name_in_ckpt is None):
        raise ValueError("Must specify both `ckpt_to_load_from` and `tensor_name_in_ckpt` or none of them.")
    keys.sort(key=lambda column: column.name)
    return _Crossed(tuple(keys), hash_bucket_size, hash_key, combiner, ckpt_to_load_from, tensor_name_in_ckpt)


def one_hot_column(sparse_id_column: CategoricalColumn) -> embedding.IndicatorColumn:
    """`indicator_column`."""
    return _OneHot(sparse_id_column)


def embedding_column(
    sparse_id_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> embedding.EmbeddingColumn:
    """`tf.feature_column.embedding_column`, but for an initial spread that follows the number of ids."""
    initializer = initializer or embedding.spread_over(sparse_id_column.num_buckets)
    stored = ckpt_to_load_from, tensor_name_in_ckpt
    return _Embedding(
        sparse_id_column, dimension, combiner or "mean", initializer, *stored, max_norm, trainable
    )


def shared_embedding_columns(
    sparse_id_columns: Sequence[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    shared_embedding_name: str | None = None,
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> Sequence[embedding.EmbeddingColumn]:
    """An embedding column for each sparse one, all with the same table."""
    columns = list(sparse_id_columns)
    embedding.check_shareable(columns)
    stored = ckpt_to_load_from, tensor_name_in_ckpt
    first = embedding_column(columns[0], dimension, combiner, initializer, *stored, max_norm, trainable)
    names = sorted(column.name for column in columns)
    if len(names) > 3:
        names[3:] = [f"plus_{len(names) - 3}_others"]
    name = shared_embedding_name or "_".join([*names, "shared_embedding"])
    _, *settings = (getattr(first, field.name) for field in dataclasses.fields(first))
    return tuple(_SharedEmbedding(column, *settings, name) for column in columns)  # type: ignore[call-arg]


def input_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: Any = None,
    cols_to_outs: Any = None,
) -> Tensor:
    """`input_layer`, with the columns in the order of their kinds."""
    columns, collections = _in_order(feature_columns), model_collections(weight_collections)
    with variable_scope(scope, "input_from_feature_columns", list(columns_to_tensors.values())):
        return dense_input(
            columns_to_tensors, columns, lambda: Weights(collections, trainable), None, cols_to_outs
        )


def weighted_sum_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Any,
    num_outputs: int,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: Any = None,
) -> tuple[Tensor, dict[Any, list[Any]], Any]:
    """A linear model's predictions, the variables of each column, and the bias."""
    inputs, collections = Inputs(columns_to_tensors), model_collections(weight_collections)
    weights = {column: Weights(collections, trainable) for column in _in_order(feature_columns)}
    terms = {}
    with variable_scope(scope, "weighted_sum_from_feature_columns", list(columns_to_tensors.values())):
        for column, own in weights.items():
            options = {"name": "weights" if isinstance(column, CategoricalColumn) else "weight"}
            if isinstance(column, _Crossed) and column.tensor_name_in_ckpt is not None:
                sizes = [column.num_buckets, num_outputs]
                start = stored_table(column.ckpt_to_load_from, column.tensor_name_in_ckpt, sizes)
                options["initializer"] = start  # type: ignore[assignment]
            with variable_scope(None, column.scope_name):
                terms[column] = linear_term(column, inputs, own, num_outputs, _combiner_of(column), **options)
        bias = Weights(collections, trainable).get("bias_weight", [num_outputs], Zeros())
        return linear_sum(terms, bias), {column: own.made for column, own in weights.items()}, bias


def create_feature_spec_for_parsing(feature_columns: Any) -> dict[str, Any]:
    """`make_parse_example_spec`, which also takes the columns as the values of a dictionary."""
    is_named = isinstance(feature_columns, Mapping)
    return make_parse_example_spec(feature_columns.values() if is_named else feature_columns)


def infer_real_valued_columns(features: Any) -> list[numeric.NumericColumn]:
    """A column for each dense feature of a dictionary, or one with an empty name for a bare tensor."""
    named = features if isinstance(features, Mapping) else {"": features}
    tensors = {key: convert_to_tensor(x) for key, x in named.items()}
    return [real_valued_column(key, x.shape[1:].num_elements(), dtype=x.dtype) for key, x in tensors.items()]
