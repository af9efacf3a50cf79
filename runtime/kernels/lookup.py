"""Lookup tables as a session holds them, and their kernels."""

from __future__ import annotations

import codecs
import itertools
import math
import threading
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.formats.file_systems import as_path, open_binary, os_errors
from graphlift.frontend import dtypes, logs
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.lookup.initializers import TextFileIndex
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.kernels.strings.text import to_number

_MOST_LOAD = 0.8


class Table:
    """A dictionary of Python values. A static table has none until it is initialized."""

    def __init__(self, op: Operation) -> None:
        self.is_static = op.type == "HashTableV2"
        self.key_dtype, self.value_dtype = op.attrs["key_dtype"], op.attrs["value_dtype"]
        self.value_shape = op.attrs.get("value_shape", ())
        if len(self.value_shape) > 1:
            raise ValueError(f"Default value must be a vector, got shape {list(self.value_shape)}")
        self.entries: Any = None if self.is_static else {}
        self.lock = threading.Lock()

    def listed(self, keys: Array) -> tuple[list[Any], tuple[int, ...]]:
        """Keys as the dictionary has them, and the shape in which they were laid out."""
        return keys.ravel().tolist(), keys.shape

    def pairs(self, keys: Array, values: Array) -> Any:
        found, shape = self.listed(keys)
        if values.shape != shape + self.value_shape:
            raise ValueError(
                f"Expected shape {list(shape + self.value_shape)} for value, got {list(values.shape)}"
            )
        return zip(found, values.reshape(len(found), *self.value_shape).tolist())

    def reserve(self, count: int) -> None:
        """Make room for `count` more entries."""

    def contents(self) -> tuple[Array, Array]:
        values = np.array(list(self.entries.values()), self.value_dtype.numpy)
        return np.array(list(self.entries), self.key_dtype.numpy), values.reshape(
            len(values), *self.value_shape
        )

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


class DenseTable(Table):
    """Its keys are tuples. It is exported and imported as TensorFlow's buckets, but in any order."""

    def __init__(self, op: Operation, empty: Array, deleted: Array) -> None:
        super().__init__(op)
        self.key_shape, self.buckets = empty.shape, op.attrs["initial_num_buckets"]
        self.empty, self.deleted = tuple(empty.ravel().tolist()), tuple(deleted.ravel().tolist())
        if empty.shape != deleted.shape or empty.ndim > 1:
            raise ValueError("Empty and deleted keys must have same shape, that of a scalar or a vector")
        if self.empty == self.deleted:
            raise ValueError("Empty and deleted keys cannot be equal")
        if self.buckets < 4 or self.buckets.bit_count() != 1:
            raise ValueError(f"Number of buckets must be at least 4 and a power of 2, got: {self.buckets}")

    def listed(self, keys: Array) -> tuple[list[Any], tuple[int, ...]]:
        outer = keys.shape[: max(0, keys.ndim - len(self.key_shape))]
        if outer + self.key_shape != keys.shape:
            raise ValueError(f"Expected key shape {list(outer + self.key_shape)} got {list(keys.shape)}")
        found = list(map(tuple, keys.reshape(-1, len(self.empty)).tolist()))
        for role, key in ("empty_key", self.empty), ("deleted_key", self.deleted):
            if key in found:
                raise ValueError(f"Using the {role} as a table key is not allowed")
        return found, outer

    def load(self, keys: Array, values: Array) -> None:
        used = np.array([tuple(key) not in (self.empty, self.deleted) for key in keys.tolist()], bool)
        super().load(keys[used].reshape(-1, *self.key_shape), values[used].reshape(-1, *self.value_shape))
        self.buckets = max(len(keys), 4)

    def reserve(self, count: int) -> None:
        while len(self.entries) + count > _MOST_LOAD * self.buckets:
            self.buckets *= 2

    def contents(self) -> tuple[Array, Array]:
        keys, values = super().contents()
        self.reserve(0)
        all_keys = np.tile(np.array(self.empty, keys.dtype), (self.buckets, 1))
        blank = b"" if self.value_dtype is dtypes.string else 0
        all_values = np.full((self.buckets, math.prod(self.value_shape)), blank, values.dtype)
        all_keys.flat[: keys.size], all_values.flat[: values.size] = keys.ravel(), values.ravel()
        return all_keys, all_values


def _unready(problem: str) -> errors.OpError:
    return errors.FailedPreconditionError(None, None, problem)


@rule("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
def table(*, op: Operation, resources: dict[Any, Any]) -> Table:
    return shared(resources, op, lambda: Table(op))


@rule("MutableDenseHashTableV2")
def dense_table(empty: Array, deleted: Array, *, op: Operation, resources: dict[Any, Any]) -> Table:
    return shared(resources, op, lambda: DenseTable(op, empty, deleted))


@rule("LookupTableImportV2")
def load(table: Table, keys: Array, values: Array) -> None:
    table.load(keys, values)


@rule("LookupTableFindV2")
def find(table: Table, keys: Array, default: Array) -> Array:
    with table.lock:
        if table.entries is None:
            raise _unready("Table not initialized. Run tf.tables_initializer() first.")
        listed, shape = table.listed(keys)
        found = list(map(table.entries.get, listed, itertools.repeat(default.tolist())))
    return np.array(found, default.dtype).reshape(shape + default.shape)


@rule("LookupTableSizeV2")
def size(table: Table) -> int:
    return len(table.entries or ())


@rule("LookupTableInsertV2")
def insert(table: Table, keys: Array, values: Array) -> None:
    with table.lock:
        pairs = list(table.pairs(keys, values))
        table.reserve(len(pairs))
        table.entries.update(pairs)


@rule("LookupTableRemoveV2")
def remove(table: Table, keys: Array) -> None:
    with table.lock:
        for key in table.listed(keys)[0]:
            table.entries.pop(key, None)


@rule("LookupTableExportV2")
def export(table: Table, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    with table.lock:
        if table.entries is None:
            raise errors.AbortedError(None, None, "HashTable is not initialized.")
        keys, values = table.contents()
    return keys.astype(Tkeys.numpy), values.astype(Tvalues.numpy)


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
