"""The sources from which a static lookup table is filled: two tensors, or a text file."""

from __future__ import annotations

import abc
import functools
import os
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import add_to_collection, init_scope, name_scope

_define = functools.partial(define, host=True, stateful=True, gradient=None)


def _one_value_each(table: Operand, keys: Operand, values: Operand) -> list[shapes.Shape]:
    if keys.shape and values.shape:
        shapes.merge_size(keys.shape[0], values.shape[0], "There must be as many values as keys")
    return []


LookupTableImport = _define(
    "LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout)", shape=_one_value_each
)
InitializeTable = _define(
    "InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval)", rule="LookupTableImportV2"
)
InitializeTableFromTextFile = _define(
    r"""InitializeTableFromTextFileV2(table_handle: resource, filename: string,
        *, key_index: int, value_index: int, vocab_size: int = -1, delimiter: str = "\t")"""
)


class TextFileIndex:
    """What may stand for a column's number: the line's number from 0, or its whole text."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TableInitializerBase(abc.ABC):
    """Fills a table whose keys and values have these dtypes."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    @abc.abstractmethod
    def initialize(self, table: Any) -> Operation:
        """The op that fills `table`."""

    def _check(self, table: Any) -> None:
        for role, own, wanted in (
            ("key", self.key_dtype, table.key_dtype),
            ("value", self.value_dtype, table.value_dtype),
        ):
            if own.base_dtype != wanted:
                raise TypeError(f"Invalid {role} dtype, expected {wanted.name} but got {own.name}.")


class KeyValueTensorInitializer(TableInitializerBase):
    """Maps `keys[i]` to `values[i]`."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        with init_scope():
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._name = name
        super().__init__(self._keys.dtype.base_dtype, self._values.dtype.base_dtype)

    def initialize(self, table: Any) -> Operation:
        """The op that fills `table`. It joins those of `tables_initializer`."""
        self._check(table)
        with name_scope(self._name, "key_value_init", [table.resource_handle]):
            op = LookupTableImport(table.resource_handle, self._keys, self._values)
            add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return op


def _check_column(role: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"Invalid {role} index {index}.")
    if index == TextFileIndex.LINE_NUMBER and dtype != dtypes.int64:
        raise ValueError(f"Signature mismatch. Line numbers as {role}s must be int64, got {dtype.name}.")
    if (
        index == TextFileIndex.WHOLE_LINE
        and dtype != dtypes.string
        and not (role == "key" and dtype.is_integer)
    ):
        raise ValueError(f"Signature mismatch. Whole lines as {role}s cannot be {dtype.name}.")


class TextFileInitializer(TableInitializerBase):
    """Takes an entry from each line of a file, or from each of its first `vocab_size` lines."""

    def __init__(
        self,
        filename: TensorLike,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        if isinstance(filename, str | bytes | None) and not filename:
            raise ValueError(f"Filename required for {name or 'a table'}.")
        if isinstance(filename, Tensor):
            filename.static.scalar("filename")
        _check_column("key", key_index, self.key_dtype)
        _check_column("value", value_index, self.value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(
                f"vocab_size must be greater than 0, got {vocab_size}. vocabulary_file: {filename}"
            )
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._name = name
        # Tables of one file and the same columns are one table, so the file is read once.
        parts = self._filename, vocab_size, key_index, value_index, None if delimiter == "\t" else delimiter
        is_named = isinstance(self._filename, str | bytes)
        self._shared_name = "_".join(["hash_table", *(str(x) for x in parts if x is not None)]) * is_named
        self._attrs: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
        }

    def initialize(self, table: Any) -> Operation:
        """The op that fills `table`. It joins those of `tables_initializer`; the file becomes an asset."""
        self._check(table)
        with name_scope(self._name, "text_file_init", [table.resource_handle]):
            filename = convert_to_tensor(self._filename, dtypes.string, "asset_filepath")
            op = InitializeTableFromTextFile(table.resource_handle, filename, **self._attrs)
            add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
            if filename.op.type == "Const":
                add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
        return op


class TextFileStringTableInitializer(TextFileInitializer):
    """Maps ids to strings; by default each line's number to its text."""

    def __init__(
        self,
        filename: TensorLike,
        key_column_index: int = TextFileIndex.LINE_NUMBER,
        value_column_index: int = TextFileIndex.WHOLE_LINE,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = "text_file_string_table_init",
    ) -> None:
        super().__init__(
            filename,
            dtypes.int64,
            key_column_index,
            dtypes.string,
            value_column_index,
            vocab_size,
            delimiter,
            name,
        )


class TextFileIdTableInitializer(TextFileInitializer):
    """Maps strings to ids; by default each line's text to its number."""

    def __init__(
        self,
        filename: TensorLike,
        key_column_index: int = TextFileIndex.WHOLE_LINE,
        value_column_index: int = TextFileIndex.LINE_NUMBER,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = "text_file_id_table_init",
        key_dtype: Any = dtypes.string,
    ) -> None:
        super().__init__(
            filename,
            key_dtype,
            key_column_index,
            dtypes.int64,
            value_column_index,
            vocab_size,
            delimiter,
            name,
        )
