"""MetaGraphDef: a graph together with its collections and the names of its Saver's ops."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.serialization.collection_defs import (
    collection_def,
    in_scope,
    restore_collection,
    strip_name_scope,
)
from graphlift.frontend.serialization.graph_files import read_meta_graph_file, write_graph
from graphlift.frontend.serialization.importer import check_format, import_graph_def

_STAMP = "graphlift format "
_UNBOUND = "$unbound_inputs_"
# TensorFlow's contexts describe the Switch and Merge nodes that an import replaces.
_NOT_RESTORED = {"unbound_inputs", GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT}


def _scoped_graph_def(graph: Graph, scope: str | None, defaults: bool) -> Any:
    def rename(name: str) -> str:
        return strip_name_scope(name, scope) if in_scope(name, scope) else _UNBOUND + name

    ops = [op for op in graph.get_operations() if in_scope(op.name, scope)]
    return node_defs.graph_def(graph, (node_defs.node_def(op, True, rename, defaults) for op in ops))


def _drop_other_savers(meta: MetaGraphDef) -> None:
    nodes = meta.graph_def.node
    own = os.path.dirname(meta.saver_def.restore_op_name)
    scopes = {os.path.dirname(node.name) for node in nodes if node.op == "SaveV2"} - {own, ""}
    for index in reversed(range(len(nodes))):
        if any(in_scope(nodes[index].name, scope) for scope in scopes):
            del nodes[index]
    meta.collection_def.pop(GraphKeys.SAVERS, None)


def export_meta_graph(
    filename: Path | None = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Sequence[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> MetaGraphDef:
    """The MetaGraphDef of a graph, or of its part under `export_scope`; written to `filename` if given."""
    if save_debug_info or kwargs:
        raise NotImplementedError(
            f"export_meta_graph does not support {', '.join(kwargs) or 'save_debug_info'}"
        )
    if graph_def is not None and (export_scope or strip_default_attrs):
        raise NotImplementedError("export_scope and strip_default_attrs need `graph`, and not `graph_def`")
    graph = graph or get_default_graph()
    meta = MetaGraphDef(meta_info_def=meta_info_def, saver_def=saver_def)
    meta.meta_info_def.tensorflow_git_version = f"{_STAMP}{node_defs.FORMAT_VERSION}"
    meta.meta_info_def.stripped_default_attrs |= strip_default_attrs
    if graph_def is None:
        graph_def = _scoped_graph_def(graph, export_scope, not strip_default_attrs)
    meta.graph_def.CopyFrom(graph_def)
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        if (stored := collection_def(graph, key, export_scope)) is not None:
            meta.collection_def[key].CopyFrom(stored)
    if clear_extraneous_savers:
        _drop_other_savers(meta)
    for node in meta.graph_def.node if clear_devices else ():
        node.device = ""
    if filename:
        write_graph(meta, *os.path.split(as_path(filename)), as_text=as_text)
    return meta


def _variables_under(graph: Graph, scope: str | None) -> dict[str, Any]:
    variables = (v for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if in_scope(v.name, scope))
    return {strip_name_scope(variable.name, scope): variable for variable in variables}


def export_scoped_meta_graph(
    filename: Path | None = None,
    graph_def: Any = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    **options: Any,
) -> tuple[MetaGraphDef, dict[str, Any]]:
    """`export_meta_graph`, and the exported variables by their names there."""
    meta = export_meta_graph(filename, graph_def=graph_def, graph=graph, export_scope=export_scope, **options)
    return meta, _variables_under(graph or get_default_graph(), export_scope)


def import_scoped_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    *,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> dict[str, Any]:
    """Build a MetaGraphDef into a graph, and give the variables under its scope by their names in it."""
    with (graph or get_default_graph()).as_default() as graph:
        _, scope = import_graph_and_collections(
            meta_graph_or_file, clear_devices, import_scope, input_map, restore_collections_predicate
        )
    return _variables_under(graph, scope)


def copy_scoped_meta_graph(
    from_scope: str, to_scope: str, from_graph: Graph | None = None, to_graph: Graph | None = None
) -> dict[str, Any]:
    """Copy the ops and collections of one scope to another, and give the new variables by their names."""
    source, target = from_graph or get_default_graph(), to_graph or get_default_graph()
    if source is target and from_scope == to_scope:
        raise ValueError("Within one graph, 'from_scope' and 'to_scope' need to be different.")
    meta = export_meta_graph(graph=source, export_scope=from_scope)
    return import_scoped_meta_graph(meta, graph=target, import_scope=to_scope)


def import_graph_and_collections(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> tuple[MetaGraphDef, str]:
    """Build a MetaGraphDef into the default graph. Gives it, and the scope that its names are now under."""
    given, graph = meta_graph_or_file, get_default_graph()
    meta = given if isinstance(given, MetaGraphDef) else read_meta_graph_file(given)
    if stamp := re.fullmatch(rf"{_STAMP}(\d+)", meta.meta_info_def.tensorflow_git_version):
        check_format(int(stamp[1]))
    graph_def = meta.graph_def
    if clear_devices:
        graph_def = type(graph_def)()
        graph_def.CopyFrom(meta.graph_def)
        for node in graph_def.node:
            node.device = ""
    with graph.name_scope(import_scope or (graph.get_name_scope() and f"{graph.get_name_scope()}/")) as scope:
        import_graph_def(graph_def, input_map, name=scope)
    scope = scope.rstrip("/")
    for key in sorted(meta.collection_def.keys() - _NOT_RESTORED):
        if restore_collections_predicate is None or restore_collections_predicate(key):
            restore_collection(graph, key, meta.collection_def[key], scope)
    return meta, scope
