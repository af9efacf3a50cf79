"""Lookup tables as a session holds them, and their kernels."""

from __future__ import annotations

import codecs
import itertools
import threading
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.formats.file_systems import as_path, open_binary, os_errors
from graphlift.frontend import dtypes, logs
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.table_initializers import TextFileIndex
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.kernels.strings.text import to_number


class Table:
    """A dictionary of Python values. A static table has none until it is initialized."""

    def __init__(self, op: Operation) -> None:
        self.is_static = op.type == "HashTableV2"
        self.key_dtype, self.value_dtype = op.attrs["key_dtype"], op.attrs["value_dtype"]
        self.value_shape = op.attrs.get("value_shape", ())
        self.entries: Any = None if self.is_static else {}
        self.lock = threading.Lock()

    def pairs(self, keys: Array, values: Array) -> Any:
        if values.shape != keys.shape + self.value_shape:
            wanted = list(keys.shape + self.value_shape)
            raise ValueError(f"Expected shape {wanted} for value, got {list(values.shape)}")
        return zip(keys.ravel().tolist(), values.reshape(keys.size, *self.value_shape).tolist())

    def load(self, keys: Array, values: Array) -> None:
        """Replace all entries, or fill a static table."""
        entries = dict(self.pairs(keys, values))
        if self.is_static and len(entries) < keys.size:
            first: dict[Any, Any] = {}
            for key, value in self.pairs(keys, values):
                if first.setdefault(key, value) != value:
                    clash = f"Key {key!r} has {first[key]!r} and trying to add value {value!r}"
                    raise _unready(f"HashTable has different value for same key. {clash}")
        with self.lock:
            # As text, so that a NaN equals itself.
            if self.is_static and self.entries not in (None, entries) and repr(self.entries) != repr(entries):
                raise _unready("Table was already initialized with different data.")
            self.entries = entries


def _unready(problem: str) -> errors.OpError:
    return errors.FailedPreconditionError(None, None, problem)


@rule("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
def table(*, op: Operation, resources: dict[Any, Any]) -> Table:
    return shared(resources, op, lambda: Table(op))


@rule("LookupTableImportV2")
def load(table: Table, keys: Array, values: Array) -> None:
    table.load(keys, values)


@rule("LookupTableFindV2")
def find(table: Table, keys: Array, default: Array) -> Array:
    with table.lock:
        if table.entries is None:
            raise _unready("Table not initialized. Run tf.tables_initializer() first.")
        found = list(map(table.entries.get, keys.ravel().tolist(), itertools.repeat(default.tolist())))
    return np.array(found, default.dtype).reshape(keys.shape + default.shape)


@rule("LookupTableSizeV2")
def size(table: Table) -> int:
    return len(table.entries or ())


@rule("LookupTableInsertV2")
def insert(table: Table, keys: Array, values: Array) -> None:
    with table.lock:
        table.entries.update(table.pairs(keys, values))


@rule("LookupTableRemoveV2")
def remove(table: Table, keys: Array) -> None:
    with table.lock:
        for key in keys.ravel().tolist():
            table.entries.pop(key, None)


@rule("LookupTableExportV2")
def export(table: Table, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    with table.lock:
        if table.entries is None:
            raise errors.AbortedError(None, None, "HashTable is not initialized.")
        keys, values = list(table.entries), list(table.entries.values())
    return np.array(keys, Tkeys.numpy), np.array(values, Tvalues.numpy).reshape(len(keys), *table.value_shape)


def vocabulary_lines(path: str, limit: int) -> list[bytes]:
    with os_errors(path), open_binary(path) as stream:
        raw = list(itertools.islice(stream, None if limit < 0 else limit))
    if raw[-1:] == [b"\r"]:
        raw.pop()
    lines = [line.removesuffix(b"\n").removesuffix(b"\r") for line in raw]
    if b"" in lines:
        raise ValueError(f"Invalid content in {path}: empty line found at line {lines.index(b'') + 1}.")
    if len(lines) < limit:
        raise ValueError(f"Invalid vocab_size in {path}: expected {limit} but got {len(lines)}")
    if not lines:
        raise errors.OutOfRangeError(None, None, f"{path} is empty: Read less bytes than requested")
    if lines[0].startswith(codecs.BOM_UTF8):
        # A model that TensorFlow trained with this file saw the same ids.
        logs.get_logger().warning(
            "%s starts with a byte order mark, which stays part of its first entry", path
        )
    if len(lines) == 1 and b"\r" in lines[0]:
        logs.get_logger().warning("%s is read as one entry, since a CR alone does not end a line", path)
    return lines


def _column(path: str, lines: list[bytes], index: int, dtype: DType, delimiter: bytes) -> Array:
    if index == TextFileIndex.LINE_NUMBER:
        return np.arange(len(lines))
    fields = lines
    if index != TextFileIndex.WHOLE_LINE:
        fields = []
        for number, line in enumerate(lines, 1):
            parts = line.split(delimiter)
            if len(parts) <= index:
                raise ValueError(
                    f"Invalid number of columns in {path} line {number} ({line.decode(errors='replace')}): "
                    f"expected {index + 1} got {len(parts)}"
                )
            fields.append(parts[index])
    column = np.array(fields, object)
    try:
        return column if dtype is dtypes.string else to_number(column, out_type=dtype)
    except ValueError as error:
        raise ValueError(f"A field in {path} is not a valid {dtype.name}: {error}") from None


@rule("InitializeTableFromTextFileV2")
def load_text_file(
    table: Table, filename: Array, *, key_index: int, value_index: int, vocab_size: int, delimiter: str
) -> None:
    if table.entries is not None:
        return
    path, separator = as_path(filename.item()), delimiter.encode(errors="surrogateescape")
    if len(separator) != 1:
        raise ValueError("delimiter should be only 1 char")
    lines = vocabulary_lines(path, vocab_size)
    table.load(
        _column(path, lines, key_index, table.key_dtype, separator),
        _column(path, lines, value_index, table.value_dtype, separator),
    )
