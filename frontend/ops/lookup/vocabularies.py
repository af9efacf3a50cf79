"""Tables between words and ids, with hash buckets for the words outside the vocabulary."""

from __future__ import annotations

import collections
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import int64, string
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import init_scope, name_scope
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.lookup.initializers import (
    KeyValueTensorInitializer,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileStringTableInitializer,
)
from graphlift.frontend.ops.lookup.tables import LookupInterface, StaticHashTable
from graphlift.frontend.ops.math import elementwise, sequences
from graphlift.frontend.ops.strings import text


class HasherSpec(collections.namedtuple("HasherSpec", ["hasher", "key"])):
    """The hash for unknown words: "fasthash", "legacy", or "stronghash" with a key."""


class StrongHashSpec(HasherSpec):
    """The keyed hash. `key` is two integers."""

    def __new__(cls, key: Any) -> StrongHashSpec:
        if len(key) != 2:
            raise ValueError(f"key must have size 2, got {len(key)}.")
        if not all(isinstance(part, int) for part in key):
            raise TypeError(f"Invalid key {key}. Must be unsigned integer values.")
        return super().__new__(cls, "stronghash", key)


FastHashSpec = HasherSpec("fasthash", None)
_HASHERS: dict[str, Any] = {
    "fasthash": text.string_to_hash_bucket_fast,
    "legacy": text.string_to_hash_bucket,
    "stronghash": text.string_to_hash_bucket_strong,
}


class IdTableWithHashBuckets(LookupInterface):
    """Gives the id in `table`, or else hashes to one of `num_oov_buckets` ids that follow the table's."""

    def __init__(
        self,
        table: Any,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        super().__init__(key_dtype or (string if table is None else table.key_dtype), int64)
        if table is None and num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0 if no table is supplied.")
        if not self.key_dtype.is_integer and self.key_dtype != string:
            raise TypeError(f"Invalid key_dtype, expected integer or string, got {self.key_dtype.name}.")
        if table is not None:
            wanted = int64 if self.key_dtype.is_integer else string
            if table.key_dtype != wanted:
                raise TypeError(f"Invalid key dtype, expected {wanted.name} but got {table.key_dtype.name}.")
            if table.value_dtype != int64:
                raise TypeError(f"Invalid value dtype, expected int64 but got {table.value_dtype.name}.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be of type HasherSpec, got {hasher_spec}")
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self.name = (name or ("hash_bucket" if table is None else table.name)).rstrip("/").rpartition("/")[2]
        self.resource_handle = None if table is None else table.resource_handle

    @property
    def initializer(self) -> Operation:
        return no_op() if self._table is None else self._table.initializer

    init = initializer

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, buckets included."""
        with name_scope(name, f"{self.name}_Size"):
            return (
                convert_to_tensor(0, int64) if self._table is None else self._table.size()
            ) + self._buckets

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key of a dense or sparse tensor."""
        if isinstance(keys, SparseTensor):
            return SparseTensor(keys.indices, self.lookup(keys.values, name), keys.dense_shape)
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            keys = words = self._keys(keys)
            if self.key_dtype.is_integer:
                keys = cast(keys, int64)
                words = text.as_string(keys)
            if not self._buckets:
                return self._table.lookup(keys)
            hasher, key = self._hasher
            if hasher not in _HASHERS:
                raise ValueError(f"Unknown hasher {hasher}")
            keyed = [key] if hasher == "stronghash" else []
            buckets = _HASHERS[hasher](words, self._buckets, *keyed, name="hash_bucket")
            if self._table is None:
                return buckets
            ids = self._table.lookup(keys)
            known = elementwise.not_equal(ids, self._table.default_value)
            return where_v2(known, ids, buckets + self._table.size())


class StaticVocabularyTable(IdTableWithHashBuckets):
    """The ids that `initializer` gives, followed by `num_oov_buckets` hash buckets."""

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0.")
        table = None if initializer is None else StaticHashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _stored_key_dtype(dtype: Any, num_oov_buckets: int) -> Any:
    dtype = dtypes.as_dtype(dtype).base_dtype
    if num_oov_buckets < 0:
        raise ValueError(f"num_oov_buckets must be greater or equal than 0, got {num_oov_buckets}.")
    if not dtype.is_integer and dtype != string:
        raise TypeError("Only integer and string keys are supported.")
    return int64 if dtype.is_integer else string


def _positions(vocabulary: Tensor) -> Tensor:
    return cast(sequences.range(size(vocabulary)), int64)


def index_table_from_file(
    vocabulary_file: TensorLike = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    """A table from the lines of a file to their numbers. Other words get a bucket, or `default_value`."""
    stored = _stored_key_dtype(key_dtype, num_oov_buckets)
    with name_scope(name, "string_to_index"):
        source = TextFileIdTableInitializer(
            vocabulary_file, key_column_index, value_column_index, vocab_size, delimiter, "table_init", stored
        )
        with name_scope("hash_table"):
            table = StaticHashTable(source, default_value)
    return (
        IdTableWithHashBuckets(table, num_oov_buckets, hasher_spec, None, key_dtype)
        if num_oov_buckets
        else table
    )


def index_table_from_tensor(
    vocabulary_list: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = string,
    name: str | None = None,
) -> Any:
    """A table from a vector's entries to their positions. Other words get a bucket, or `default_value`."""
    if vocabulary_list is None:
        raise ValueError("vocabulary_list must be specified.")
    stored = _stored_key_dtype(dtype, num_oov_buckets)
    with init_scope(), name_scope(name, "string_to_index"):
        keys = convert_to_tensor(vocabulary_list)
        if (int64 if keys.dtype.is_integer else keys.dtype.base_dtype) != stored:
            raise ValueError(
                f"Expected {'integer' if stored.is_integer else 'string'}, got {keys.dtype.name}."
            )
        with name_scope("hash_table"):
            source = KeyValueTensorInitializer(cast(keys, stored), _positions(keys), name="table_init")
            table = StaticHashTable(source, default_value)
    return (
        IdTableWithHashBuckets(table, num_oov_buckets, hasher_spec, None, dtype) if num_oov_buckets else table
    )


def index_to_string_table_from_file(
    vocabulary_file: TensorLike,
    vocab_size: int | None = None,
    default_value: TensorLike = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """A table from the numbers of a file's lines to their text."""
    with name_scope(name, "index_to_string"):
        source = TextFileStringTableInitializer(
            vocabulary_file, key_column_index, value_column_index, vocab_size, delimiter, "table_init"
        )
        return StaticHashTable(source, default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: TensorLike, default_value: TensorLike = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from the positions in a vector of strings to its entries."""
    with init_scope(), name_scope(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, string)
        return StaticHashTable(
            KeyValueTensorInitializer(_positions(words), words, name="table_init"), default_value
        )


def index_table_from_mapping(
    mapping: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = string,
    name: str | None = None,
) -> Any:
    """`index_table_from_tensor`, with the argument names of `tf.contrib.lookup`."""
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_mapping(
    mapping: TensorLike, default_value: TensorLike = "UNK", name: str | None = None
) -> StaticHashTable:
    """`index_to_string_table_from_tensor`, with the argument names of `tf.contrib.lookup`."""
    return index_to_string_table_from_tensor(mapping, default_value, name)


def string_to_index(
    tensor: Any, mapping: TensorLike, default_value: int = -1, name: str | None = None
) -> Any:
    """The position of each string in `mapping`, through a new table."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(
    tensor: Any, mapping: TensorLike, default_value: TensorLike = "UNK", name: str | None = None
) -> Any:
    """The entry of `mapping` at each position, through a new table."""
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)
