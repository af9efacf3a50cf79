"""Lookup tables, static and mutable, and `tables_initializer`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import add_to_collection, get_collection, init_scope, name_scope
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.lookup.initializers import LookupTableImport, TableInitializerBase

_define = functools.partial(define, host=True, stateful=True, gradient=None)
_ATTRS = """container: str = "", shared_name: str = "", use_node_name_sharing: bool = False,
    key_dtype: dtype, value_dtype: dtype"""
_table = functools.partial(_define, shape=shapes.scalar_shape, hints=["use_node_name_sharing"])
HashTableOp = _table(f"HashTableV2(*, {_ATTRS}) -> resource")
MutableHashTableOp = _table(f"MutableHashTableV2(*, {_ATTRS}) -> resource")
MutableHashTableOfTensors = _table(
    f"MutableHashTableOfTensorsV2(*, {_ATTRS}, value_shape: shape = []) -> resource"
)
DenseHashTableOp = _table(
    f"""MutableDenseHashTableV2(empty_key: key_dtype, deleted_key: key_dtype, *, {_ATTRS},
        value_shape: shape = [], initial_num_buckets: int = 131072) -> resource"""
)


_FIND = "(table_handle: resource, keys: Tin, default_value: Tout) -> Tout"
LookupTableFind = _define(
    f"LookupTableFindV2{_FIND}", shape=lambda table, keys, default: shapes.join(keys.shape, default.shape)
)
LookupTableFindRows = _define(
    f"LookupTableFindRows{_FIND}",
    shape=lambda table, keys, default: shapes.join(keys.shape and keys.shape[:-1], default.shape),
    rule="LookupTableFindV2",
)
LookupTableSize = _define("LookupTableSizeV2(table_handle: resource) -> int64", shape=shapes.scalar_shape)
LookupTableInsert = _define("LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout)")
LookupTableRemove = _define("LookupTableRemoveV2(table_handle: resource, keys: Tin)")
LookupTableExport = _define(
    "LookupTableExportV2(table_handle: resource, *, Tkeys: dtype, Tvalues: dtype) -> (Tkeys, Tvalues)",
    shape=lambda table: [None, None],
)


def export_entries(table_handle: Tensor, Tkeys: Any, Tvalues: Any, name: str | None = None) -> list[Tensor]:
    """The keys and the values of the table that a handle stands for."""
    return LookupTableExport(table_handle, Tkeys=Tkeys, Tvalues=Tvalues, name=name)


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that fills all static tables of the default graph."""
    return group(*get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


class LookupInterface:
    """What all tables have: the dtypes of their keys and values."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def _keys(self, keys: Any) -> Tensor:
        if is_tensor(keys) and keys.dtype.base_dtype != self.key_dtype:
            raise TypeError(f"Signature mismatch. Keys must be dtype {self.key_dtype}, got {keys.dtype}.")
        return convert_to_tensor(keys, self.key_dtype, "keys")


class _StoredTable(LookupInterface):
    """A table whose entries the session holds."""

    resource_handle: Tensor
    default_value: Tensor
    _find = LookupTableFind

    @property
    def name(self) -> str:
        return self.resource_handle.op.name.rpartition("/")[2]

    def _scope(self, name: str | None, action: str) -> name_scope:
        return name_scope(name, f"{self.name}_{action}", [self.resource_handle])

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        with self._scope(name, "Size"):
            return LookupTableSize(self.resource_handle)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key of a dense or sparse tensor; the default for those that the table lacks."""
        if isinstance(keys, SparseTensor):
            return SparseTensor(keys.indices, self.lookup(keys.values, name), keys.dense_shape)
        with self._scope(name, "Lookup"):
            return self._find(self.resource_handle, self._keys(keys), self.default_value)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All keys and their values, in no promised order."""
        with self._scope(name, "Export"):
            keys, values = export_entries(self.resource_handle, self.key_dtype, self.value_dtype)
        for tensor, shape in zip((keys, values), self._exported_shapes()):
            tensor.set_shape(shape)
        return keys, values

    def _exported_shapes(self) -> tuple[Shape, Shape]:
        return (None,), shapes.join((None,), self.default_value.static.shape)


class InitializableLookupTableBase(_StoredTable):
    """A table that is filled once, by running `initializer`."""

    _op_name: str | None = None
    _shared_name: str | None = None

    def __init__(self, default_value: TensorLike, initializer: TableInitializerBase) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        with init_scope():
            self.default_value = convert_to_tensor(default_value, self.value_dtype)
            shapes.with_rank(self.default_value.static.shape, 0, "default_value must be a scalar")
            self.resource_handle = HashTableOp(
                key_dtype=self.key_dtype,
                value_dtype=self.value_dtype,
                shared_name=self._shared_name or getattr(initializer, "_shared_name", None),
                name=self._op_name or "hash_table",
            )
            self.initializer = initializer.initialize(self)

    @property
    def init(self) -> Operation:
        return self.initializer


class StaticHashTable(InitializableLookupTableBase):
    """A table that `initializer` fills, and that never changes."""

    def __init__(
        self, initializer: TableInitializerBase, default_value: TensorLike, name: str | None = None
    ) -> None:
        self._op_name = name
        super().__init__(default_value, initializer)


class HashTable(StaticHashTable):
    """A static table. Those with one `shared_name` have the same entries within a session."""

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: TensorLike,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._shared_name = shared_name
        super().__init__(initializer, default_value, name)


class SavedTensor(NamedTuple):
    """What a Saver needs to know of one tensor."""

    tensor: Tensor
    slice_spec: str
    name: str
    dtype: DType


class _SavedTable:
    """A mutable table as a Saver sees it."""

    def __init__(self, table: MutableHashTable, name: str) -> None:
        self.op, self.name = table, name
        parts = zip(table.export(), ("keys", "values"))
        self.specs = [SavedTensor(tensor, "", f"{name}-{part}", tensor.dtype) for tensor, part in parts]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        """An op that replaces the table's entries."""
        return LookupTableImport(self.op.resource_handle, *restored_tensors)


class MutableHashTable(_StoredTable):
    """A table that starts empty. Values are shaped like the default. With `checkpoint`, a Saver saves it."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        with init_scope():
            self.default_value = convert_to_tensor(default_value, self.value_dtype)
            self.resource_handle = self._declare(key_dtype=key_dtype, value_dtype=value_dtype, name=name)
            if checkpoint:
                self.saveable = _SavedTable(self, name)
                add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self.saveable)

    def _keys(self, keys: Any) -> Tensor:
        return convert_to_tensor(keys, self.key_dtype, "keys")

    def _declare(self, **attrs: Any) -> Tensor:
        shape = self.default_value.static.shape
        return MutableHashTableOfTensors(value_shape=shape, **attrs) if shape else MutableHashTableOp(**attrs)

    def insert(self, keys: TensorLike, values: TensorLike, name: str | None = None) -> Operation:
        """An op that adds entries, or changes them."""
        with self._scope(name, "lookup_table_insert"):
            values = convert_to_tensor(values, self.value_dtype, "values")
            return LookupTableInsert(self.resource_handle, self._keys(keys), values)

    def remove(self, keys: TensorLike, name: str | None = None) -> Operation:
        """An op that removes those of `keys` that the table has."""
        with self._scope(name, "lookup_table_remove"):
            return LookupTableRemove(self.resource_handle, self._keys(keys))


class DenseHashTable(MutableHashTable):
    """A mutable table whose keys may be vectors, shaped like the two keys that it reserves.

    `export` gives a row for each bucket, with `empty_key` in those that are free.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: TensorLike,
        empty_key: TensorLike,
        deleted_key: TensorLike,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        self._reserved, self._buckets = (empty_key, deleted_key), initial_num_buckets
        super().__init__(key_dtype, value_dtype, default_value, name, checkpoint)

    def _declare(self, **attrs: Any) -> Tensor:
        empty, deleted = (convert_to_tensor(key, self.key_dtype) for key in self._reserved)
        self._find, shape = (
            LookupTableFindRows if empty.shape.rank else LookupTableFind,
            self.default_value.static.shape,
        )
        return DenseHashTableOp(empty, deleted, value_shape=shape, initial_num_buckets=self._buckets, **attrs)

    def _exported_shapes(self) -> tuple[Shape, Shape]:
        return (None, None), (None, None)

    insert_or_assign, erase = MutableHashTable.insert, MutableHashTable.remove
