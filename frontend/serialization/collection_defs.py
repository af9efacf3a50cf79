"""Collections to and from CollectionDefs."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf.any_pb2 import Any as Packed
from tensorboard.compat.proto.meta_graph_pb2 import CollectionDef
from tensorboard.compat.proto.variable_pb2 import VariableDef

from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.variables.variable import (
    ResourceVariable,
    SaveSliceInfo,
    Variable,
    VariableAggregation,
    VariableSynchronization,
)


class _ProtoForm(NamedTuple):
    message: Any
    to_proto: Any
    from_proto: Any


_MARK = r"(\^|loc:@|)"
"""What may stand before a node's name, in a control input or a colocation group."""
_FORMS: dict[str, _ProtoForm] = {}
_PLAIN_LISTS = ((str | bytes, "bytes_list"), (numbers.Integral, "int64_list"), (numbers.Real, "float_list"))


def register_proto_function(
    collection_name: str,
    proto_type: Any = None,
    to_proto: Callable[..., Any] | None = None,
    from_proto: Callable[..., Any] | None = None,
) -> None:
    """Store the entries as `to_proto(x, export_scope=)`, read by `from_proto(m, import_scope=)`."""
    _FORMS[collection_name] = _ProtoForm(proto_type, to_proto, from_proto)


def in_scope(name: str, scope: str | None) -> bool:
    """Whether a name is under a scope. Every name is under an empty one."""
    return not scope or name.startswith(scope.rstrip("/") + "/")


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """`name` without the scope, if it is under it."""
    if not export_scope:
        return name
    return re.sub(rf"^{_MARK}{re.escape(export_scope.rstrip('/'))}/+", r"\1", name)


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """`name` under the scope."""
    if not import_scope:
        return name
    return re.sub(f"^{_MARK}", lambda mark: f"{mark[1]}{import_scope.rstrip('/')}/", name)


def variable_to_proto(variable: Variable, export_scope: str | None = None) -> VariableDef | None:
    """The VariableDef; None if the variable is outside `export_scope`."""
    if not in_scope(variable.name, export_scope):
        return None
    parts: dict[str, Any] = {
        "variable_name": variable,
        "initializer_name": variable.initializer,
        "snapshot_name": variable._snapshot,
        "initial_value_name": variable.initial_value,
    }
    proto = VariableDef(
        is_resource=isinstance(variable, ResourceVariable),
        trainable=bool(variable.trainable),
        synchronization=variable.synchronization.value,
        aggregation=variable.aggregation.value,
    )
    for field, part in parts.items():
        if part is not None and in_scope(part.name, export_scope):
            setattr(proto, field, strip_name_scope(part.name, export_scope))
    if box := variable._save_slice_info:
        proto.save_slice_info_def.full_name = strip_name_scope(box.full_name, export_scope)
        for field in ("full_shape", "var_offset", "var_shape"):
            getattr(proto.save_slice_info_def, field).extend(map(int, getattr(box, field)))
    return proto


def variable_from_proto(variable_def: VariableDef, import_scope: str | None = None) -> Variable:
    """The variable whose ops in the default graph a VariableDef names."""

    def find(name: str) -> Any:
        return get_default_graph().as_graph_element(prepend_name_scope(name, import_scope)) if name else None

    variable = Variable.from_parts(
        find(variable_def.variable_name),
        find(variable_def.initializer_name),
        find(variable_def.snapshot_name),
        find(variable_def.initial_value_name),
        variable_def.trainable,
    )
    variable.synchronization = VariableSynchronization(variable_def.synchronization)
    variable.aggregation = VariableAggregation(variable_def.aggregation)
    if variable_def.HasField("save_slice_info_def"):
        box = variable_def.save_slice_info_def
        full_name = prepend_name_scope(box.full_name, import_scope)
        variable._set_save_slice_info(
            SaveSliceInfo(full_name, list(box.full_shape), list(box.var_offset), list(box.var_shape))
        )
    return variable


for _name in [*GraphKeys._VARIABLE_COLLECTIONS, GraphKeys.GLOBAL_STEP]:
    register_proto_function(_name, VariableDef, variable_to_proto, variable_from_proto)


def _encode(graph: Graph, key: str, entries: list[Any], scope: str | None) -> dict[str, list[Any]]:
    form = _FORMS.get(key)
    if form and form.to_proto:
        protos = (form.to_proto(entry, export_scope=scope) for entry in entries)
        return {"bytes_list": [proto.SerializeToString() for proto in protos if proto is not None]}
    for kind, field in _PLAIN_LISTS:
        if all(isinstance(entry, kind) for entry in entries):
            return {field: [entry.encode() if isinstance(entry, str) else entry for entry in entries]}
    if all(isinstance(entry, Packed) for entry in entries):
        return {"any_list": entries}
    names = [graph.as_graph_element(entry.name).name for entry in entries]
    return {"node_list": [strip_name_scope(name, scope) for name in names if in_scope(name, scope)]}


def collection_def(graph: Graph, key: str, export_scope: str | None) -> CollectionDef | None:
    """The stored form of a collection; None if it is empty or, with a warning, if it has no such form."""
    try:
        [(field, values)] = _encode(graph, key, graph.get_collection(key), export_scope).items()
        return CollectionDef(**{field: {"value": values}}) if values else None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        logs.warning("The collection %r cannot be serialized, and is left out: %s", key, error)
        return None


def restore_collection(graph: Graph, key: str, stored: CollectionDef, import_scope: str) -> None:
    """Add the entries of a CollectionDef to the graph's collection."""
    field, form = stored.WhichOneof("kind"), _FORMS.get(key)
    entries = list(getattr(stored, field).value) if field else []
    if field == "node_list":
        entries = [graph.as_graph_element(prepend_name_scope(name, import_scope)) for name in entries]
    elif field == "bytes_list" and form and form.from_proto:
        entries = [form.from_proto(form.message.FromString(x), import_scope=import_scope) for x in entries]
    # Where a name was already taken, it stands for the graph's own variable, which is then listed once.
    listed = {entry for entry in graph.get_collection(key) if isinstance(entry, Variable)}
    for entry in entries:
        if not (isinstance(entry, Variable) and entry in listed):
            graph.add_to_collection(key, entry)
            if key == GraphKeys.TRAINABLE_VARIABLES and isinstance(entry, Variable):
                entry.trainable = True  # Early VariableDefs lack the field.
