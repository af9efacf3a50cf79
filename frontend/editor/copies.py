"""Copies part of a graph, with other tensors in place of some of its inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.editor.selection import SubGraphView, get_backward_walk_ops, make_list_of_op
from graphlift.frontend.graph.copying import Copies, copy_ops, with_bodies
from graphlift.frontend.graph.graph import Graph, as_element
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor


def _looked_up(table: Copies, keys: Any, missing_fn: Any) -> Any:
    return nest.map_structure(lambda x: table[x] if x in table else missing_fn and missing_fn(x), keys)


class TransformerInfo:
    """Which copy belongs to which original."""

    def __init__(self, ops: list[Operation], copies: Copies) -> None:
        self._transformed_ops = {op: copies[op] for op in ops}
        self._copies = self._transformed_ops | {y: copies[y] for op in ops for y in op.outputs}

    def transformed(self, original: Any, missing_fn: Any = None) -> Any:
        """The copies of some ops or tensors, in the same nesting; else None, or what `missing_fn` gives."""
        return _looked_up(self._copies, original, missing_fn)

    def original(self, transformed: Any, missing_fn: Any = None) -> Any:
        """The inverse of `transformed`."""
        return _looked_up({copy: x for x, copy in self._copies.items()}, transformed, missing_fn)


def _copy_memberships(graph: Graph, info: TransformerInfo, prefix: str) -> None:
    """A copy joins the standard collections of its original. Other keys get the prefix."""
    standard = {value for value in vars(GraphKeys).values() if isinstance(value, str)}
    for key in graph.get_all_collection_keys():
        members = (x for x in graph.get_collection(key) if isinstance(x, Operation | Tensor))
        for x in filter(info._copies.__contains__, members):
            graph.add_to_collection(key if key in standard else prefix + key, info._copies[x])


def copy_with_input_replacements(
    sgv: Any,
    replacement_ts: Mapping[Any, Tensor],
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    """Copy some ops within their graph. Their names get `dst_scope` in place of `src_scope`."""
    ops = sorted(make_list_of_op(sgv), key=lambda op: op._id)
    copies: Copies = {x: new for x, new in replacement_ts.items() if isinstance(x, Tensor)}
    if ops:
        graph = ops[0].graph
        if dst_graph not in (None, graph):
            raise NotImplementedError("graphlift copies ops within one graph only. Use tf.import_graph_def.")
        scope = dst_scope.rstrip("/")
        scope = scope if reuse_dst_scope or not scope else graph.unique_name(scope)
        old_prefix = src_scope and f"{src_scope.rstrip('/')}/"
        for op in ops:
            if not op.name.startswith(old_prefix):
                raise ValueError(f"{op.name} does not belong to source scope: {old_prefix}.")
            folder = f"{scope}/{op.name.removeprefix(old_prefix)}".rpartition("/")[0].lstrip("/")
            with graph.scopes.changed(name=folder):
                copy_ops([op], copies, same_values=False)
    info = TransformerInfo(ops, copies)
    if ops:
        _copy_memberships(graph, info, scope and f"{scope}/")
    return SubGraphView(info._transformed_ops.values()), info


def copy(sgv: Any, *args: Any, **kwargs: Any) -> tuple[SubGraphView, TransformerInfo]:
    """`copy_with_input_replacements`, with none."""
    return copy_with_input_replacements(sgv, {}, *args, **kwargs)


def graph_replace(
    target_ts: Any,
    replacement_ts: Mapping[Any, Tensor],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Any:
    """`target_ts`, computed anew with each key of `replacement_ts` replaced by its value."""
    replaced = {x: as_element(new) for x, new in replacement_ts.items()}
    targets = [getattr(x, "op", x) for x in nest.flatten(target_ts)]
    changed: dict[Operation, None] = {}
    for op in sorted(get_backward_walk_ops(targets, control_inputs=True), key=lambda op: op._id):
        inputs = [x for part in with_bodies([op]) for x in part.inputs]
        if any(x in replaced or x.op in changed for x in inputs) or changed.keys() & op.control_inputs:
            changed[op] = None
    if not changed:
        raise ValueError("Targets and replacements are not connected!")
    _, info = copy_with_input_replacements(changed, replaced, None, dst_scope, src_scope, reuse_dst_scope)
    return info.transformed(target_ts, lambda x: x)
