"""Columns that turn a feature's words or integers into ids."""

from __future__ import annotations

import abc
import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift.formats.errors import NotFoundError
from graphlift.formats.file_systems import open_binary, os_errors
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType, int64, string
from graphlift.frontend.features.columns import CategoricalColumn, Inputs, checked_key, scope_safe
from graphlift.frontend.features.entries import Entries
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.lookup import vocabularies
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_min
from graphlift.frontend.ops.parsing.features import VarLenFeature
from graphlift.frontend.ops.strings.text import as_string, string_to_hash_bucket_fast


@dataclass(frozen=True)
class KeyedColumn(CategoricalColumn):
    """A column that gives each value of one feature an id."""

    key: str

    @property
    def name(self) -> str:
        return self.key

    @property
    def _stored_dtype(self) -> DType:
        return getattr(self, "dtype", int64)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self._stored_dtype)}

    @abc.abstractmethod
    def _ids_of(self, entries: Entries) -> Tensor:
        """The id of each value, which is a string or an int64."""

    def transform(self, inputs: Inputs) -> Entries:
        x = inputs[self.key]
        dtype = _category_dtype(x.dtype, f"column_name: {self.key} input_tensor")
        if dtype.is_integer != self._stored_dtype.is_integer:
            raise ValueError(
                f"Column dtype and SparseTensors dtype must be compatible. key: {self.key}, "
                f"column dtype: {self._stored_dtype}, tensor dtype: {dtype}"
            )
        entries = Entries.of(x)
        if dtype.is_integer:
            entries = entries._replace(values=cast(entries.values, int64))
        return entries._replace(values=self._ids_of(entries))


@dataclass(frozen=True)
class HashedCategoricalColumn(KeyedColumn):
    """What `categorical_column_with_hash_bucket` makes."""

    hash_bucket_size: int
    dtype: DType

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def _ids_of(self, entries: Entries) -> Tensor:
        words = as_string(entries.values) if self.dtype.is_integer else entries.values
        return string_to_hash_bucket_fast(words, self.hash_bucket_size, name="lookup")


class _VocabularyColumn(KeyedColumn):
    @abc.abstractmethod
    def _table(self, key_dtype: DType) -> Any:
        """A new table from values to ids."""

    def _ids_of(self, entries: Entries) -> Tensor:
        return self._table(entries.values.dtype.base_dtype).lookup(entries.values)


@dataclass(frozen=True)
class VocabularyListCategoricalColumn(_VocabularyColumn):
    """What `categorical_column_with_vocabulary_list` makes."""

    vocabulary_list: tuple[Any, ...]
    dtype: DType
    default_value: int
    num_oov_buckets: int

    @property
    def num_buckets(self) -> int:
        return len(self.vocabulary_list) + self.num_oov_buckets

    def _table(self, key_dtype: DType) -> Any:
        return vocabularies.index_table_from_tensor(
            self.vocabulary_list,
            self.num_oov_buckets,
            self.default_value,
            dtype=key_dtype,
            name=_table_name(self.key),
        )


@dataclass(frozen=True)
class VocabularyFileCategoricalColumn(_VocabularyColumn):
    """What `categorical_column_with_vocabulary_file` makes."""

    vocabulary_file: Any
    vocabulary_size: int
    num_oov_buckets: int
    dtype: DType
    default_value: int

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets

    def _table(self, key_dtype: DType) -> Any:
        return vocabularies.index_table_from_file(
            self.vocabulary_file,
            self.num_oov_buckets,
            self.vocabulary_size,
            self.default_value,
            key_dtype=key_dtype,
            name=_table_name(self.key),
        )


@dataclass(frozen=True)
class IdentityCategoricalColumn(KeyedColumn):
    """What `categorical_column_with_identity` makes."""

    number_buckets: int
    default_value: int | None

    @property
    def num_buckets(self) -> int:
        return self.number_buckets

    def _ids_of(self, entries: Entries) -> Tensor:
        ids = entries.values
        if self.default_value is not None:
            inside = (ids >= 0) & (ids < self.number_buckets)
            return where_v2(inside, ids, convert_to_tensor(self.default_value, int64))
        given = ids if entries.present is None else ids * cast(entries.present, int64)
        lowest, highest = reduce_min(given), reduce_max(given)
        # A string takes the check to the host, where a changing number of values costs no compilation.
        shown: Callable[[Tensor], Tensor] = (lambda x: x) if entries.layout is None else as_string
        column = f'categorical column "{self.key}"'
        too_high = [
            f"Bucket index for {column} exceeds number of buckets",
            shown(highest),
            self.number_buckets,
        ]
        checks = [
            Assert(lowest >= 0, [f"Negative bucket index for {column}", shown(lowest)]),
            Assert(highest < self.number_buckets, too_high),
        ]
        return with_dependencies(checks, ids)


@dataclass(frozen=True)
class WrappingColumn(CategoricalColumn):
    """A column with the ids of another."""

    categorical_column: CategoricalColumn

    @property
    def name(self) -> str:
        return self.categorical_column.name

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec

    def transform(self, inputs: Inputs) -> Entries:
        return self.categorical_column.ids(inputs)


class SequenceCategoricalColumn(WrappingColumn):
    """A column whose second axis counts steps."""

    is_sequence = True


def _table_name(key: str) -> str:
    return f"{scope_safe(key)}_lookup"


def _category_dtype(dtype: Any, what: str) -> DType:
    dtype = dtypes.as_dtype(dtype).base_dtype
    if dtype is not string and not dtype.is_integer:
        raise ValueError(f"{what} dtype must be string or integer. dtype: {dtype}.")
    return dtype


def _check_unknown_values(key: str, num_oov_buckets: int, has_default: bool) -> None:
    if num_oov_buckets and has_default:
        raise ValueError(f"Can't specify both num_oov_buckets and default_value in {key}.")
    if num_oov_buckets < 0:
        raise ValueError(f"Invalid num_oov_buckets {num_oov_buckets} in {key}.")


def _count_lines(path: Any, key: str) -> int:
    try:
        with os_errors(path), open_binary(path) as stream:
            return sum(1 for _ in stream)
    except NotFoundError:
        raise ValueError(f"vocabulary_file in {key} does not exist: {path}") from None


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = string
) -> HashedCategoricalColumn:
    """Ids from the fingerprints of strings, or of integers written out."""
    if hash_bucket_size is None:
        raise ValueError(f"hash_bucket_size must be set. key: {key}")
    if hash_bucket_size < 1:
        raise ValueError(
            f"hash_bucket_size must be at least 1. hash_bucket_size: {hash_bucket_size}, key: {key}"
        )
    return HashedCategoricalColumn(
        checked_key(key), hash_bucket_size, _category_dtype(dtype, f"column_name: {key}")
    )


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Any],
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyListCategoricalColumn:
    """Ids from positions in a list. Other values get one of the extra buckets, or `default_value`."""
    words = () if vocabulary_list is None else tuple(vocabulary_list)
    if not words:
        raise ValueError(f"vocabulary_list {vocabulary_list} must be non-empty, column_name: {key}")
    if len(set(words)) != len(words):
        raise ValueError(f"Duplicate keys in vocabulary_list {vocabulary_list}, column_name: {key}")
    _check_unknown_values(key, num_oov_buckets, default_value != -1)
    texts = [isinstance(word, str | bytes) for word in words]
    if any(texts) and not all(texts):
        raise ValueError(f"The vocabulary of {key} mixes strings with {words[texts.index(False)]!r}")
    found = _category_dtype(string if texts[0] else np.array(words).dtype, f"column_name: {key} vocabulary")
    dtype = found if dtype is None else _category_dtype(dtype, f"column_name: {key}")
    if dtype.is_integer != found.is_integer:
        raise ValueError(f"dtype {dtype} and vocabulary dtype {found} do not match, column_name: {key}")
    return VocabularyListCategoricalColumn(checked_key(key), words, dtype, default_value, num_oov_buckets)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: Any,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: Any = string,
) -> VocabularyFileCategoricalColumn:
    """Ids from the numbers of a file's first `vocabulary_size` lines, by default of all."""
    if not isinstance(vocabulary_file, Tensor) and not vocabulary_file:
        raise ValueError(f"Missing vocabulary_file in {key}.")
    path = os.fspath(vocabulary_file) if isinstance(vocabulary_file, os.PathLike) else vocabulary_file
    size = _count_lines(path, key) if vocabulary_size is None else vocabulary_size
    if size < 1:
        raise ValueError(f"Invalid vocabulary_size in {key}.")
    _check_unknown_values(key, num_oov_buckets, default_value is not None)
    dtype, default = (
        _category_dtype(dtype, f"column_name: {key}"),
        -1 if default_value is None else default_value,
    )
    return VocabularyFileCategoricalColumn(checked_key(key), path, size, num_oov_buckets or 0, dtype, default)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityCategoricalColumn:
    """Integers as their own ids. One that is out of range becomes `default_value`, or fails the run."""
    if num_buckets < 1:
        raise ValueError(f"num_buckets {num_buckets} < 1, column_name {key}")
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(f"default_value {default_value} not in range [0, {num_buckets}), column_name {key}")
    return IdentityCategoricalColumn(checked_key(key), num_buckets, default_value)


def _sequence_form(make: Callable[..., CategoricalColumn]) -> Callable[..., SequenceCategoricalColumn]:
    @functools.wraps(make)
    def sequence_column(*args: Any, **kwargs: Any) -> SequenceCategoricalColumn:
        return SequenceCategoricalColumn(make(*args, **kwargs))

    sequence_column.__name__ = sequence_column.__qualname__ = f"sequence_{make.__name__}"
    sequence_column.__doc__ = f"`{make.__name__}` for a feature whose second axis counts steps."
    return sequence_column


sequence_categorical_column_with_hash_bucket = _sequence_form(categorical_column_with_hash_bucket)
sequence_categorical_column_with_identity = _sequence_form(categorical_column_with_identity)
sequence_categorical_column_with_vocabulary_file = _sequence_form(categorical_column_with_vocabulary_file)
sequence_categorical_column_with_vocabulary_list = _sequence_form(categorical_column_with_vocabulary_list)
