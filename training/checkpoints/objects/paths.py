"""The named edges between the objects of a model, and their stored form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from graphlift.formats.checkpoint.object_graphs import VALUE
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.keras.models import Model, Sequential
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.modules import Trackable
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.frontend.variables.scope import VariableScope
from graphlift.frontend.variables.template import Template
from graphlift.frontend.variables.variable import Variable

_LAYER_LISTS = ("_own", "_calls", "_steps", "_losses", "_updates", "_call_inputs")
_UNSUPPORTED = ("_variable_list", "resource_handle", "get_next")
"""What marks a partitioned variable, a table and an iterator, whose state must not be left out unsaid."""
_OBJECTS = Variable | Trackable | Layer | Optimizer | Template


def is_trackable(value: Any) -> bool:
    """Whether `value` can be a node: an object with state, a list or a dictionary."""
    return isinstance(value, _OBJECTS | list | dict)


def _holds_state(value: Any, seen: frozenset[int] = frozenset()) -> bool:
    if isinstance(value, _OBJECTS) or any(hasattr(value, mark) for mark in _UNSUPPORTED):
        return True
    if not isinstance(value, list | tuple | dict) or id(value) in seen:
        return False
    entries = value.values() if isinstance(value, dict) else value
    return any(_holds_state(entry, seen | {id(value)}) for entry in entries)


def _under(scope: VariableScope | None, variables: list[Any]) -> dict[str, Any]:
    prefix = f"{scope.name}/" if scope else ""
    names = (variable._shared_name for variable in variables)
    short = (
        name.removeprefix(prefix) if prefix and name.startswith(prefix) else name.rpartition("/")[2]
        for name in names
    )
    named = dict(zip(short, variables))
    if len(named) < len(set(variables)):
        raise ValueError(f"A Checkpoint cannot tell apart the variables {[v.name for v in variables]}")
    return named


def children(node: Any, graph: Graph) -> dict[str, Any]:
    """The objects with state that `node` holds, by name."""
    named: Mapping[Any, Any]
    if hasattr(node, "_gather_saveables_for_checkpoint"):
        raise NotImplementedError(f"A Checkpoint saves only variables, and not the saveables of {node!r}.")
    if isinstance(node, Variable):
        return {}
    if isinstance(node, Optimizer):
        named = {name: v for (name, home), v in sorted(node._non_slot_dict.items(), key=str) if home is graph}
        named = {**named, **node._tracked()} if isinstance(node, Trackable) else named
    elif isinstance(node, Template):
        named = _under(node.variable_scope, node.variables)
    elif isinstance(node, list | tuple):
        named = {str(index): entry for index, entry in enumerate(node)}
    elif isinstance(node, dict):
        named = {key: node[key] for key in sorted(node, key=str)}
    elif isinstance(node, Layer):
        attributes = {key: value for key, value in vars(node).items() if key not in _LAYER_LISTS}
        named = _under(getattr(node, "_scope", None), list(node._own)) | attributes
        if isinstance(node, Sequential) or (isinstance(node, Model) and node.inputs is not None):
            weighted = [layer for layer in node.layers if layer.weights]
            named = {f"layer_with_weights-{index}": layer for index, layer in enumerate(weighted)} | named
    elif isinstance(node, Trackable):
        named = node._tracked()
    else:
        raise NotImplementedError(f"A Checkpoint cannot hold a {type(node).__name__}; use tf.train.Saver.")
    found = {key: value for key, value in named.items() if _holds_state(value)}
    if not all(isinstance(key, str) for key in found):
        raise ValueError(f"Unable to save a dictionary with a non-string key: {list(found)}")
    return found


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def slots(optimizer: Optimizer, variable: Variable) -> Iterator[tuple[str, Variable]]:
    """The slots that an optimizer has made for a variable."""
    pairs = ((name, optimizer.get_slot(variable, name)) for name in optimizer.get_slot_names())
    return ((name, slot) for name, slot in pairs if slot is not None)


class Objects:
    """All that can be reached from a root, breadth first, so that each object has its shortest path."""

    def __init__(self, root: Any, graph: Graph) -> None:
        self.nodes: list[Any] = []
        self.proto = TrackableObjectGraph()
        self.variables: dict[str, Variable] = {}
        """Each variable by its key."""
        self._paths: list[str] = []
        self._ids: dict[int, int] = {}
        self._add(root, "")
        for index, node in enumerate(self.nodes):
            for name, child in children(node, graph).items():
                child_id = self._add(child, f"{self._paths[index]}/{_escaped(name)}".lstrip("/"))
                self.proto.nodes[index].children.add(node_id=child_id, local_name=name)
        reached = list(enumerate(self.nodes))
        variables = [(index, node) for index, node in reached if isinstance(node, Variable)]
        for owner, optimizer in (pair for pair in reached if isinstance(pair[1], Optimizer)):
            for index, variable in variables:
                for name, slot in slots(optimizer, variable):
                    path = f"{self._paths[index]}/.OPTIMIZER_SLOT/{self._paths[owner]}/{_escaped(name)}"
                    self.proto.nodes[owner].slot_variables.add(
                        slot_name=name,
                        original_variable_node_id=index,
                        slot_variable_node_id=self._add(slot, path),
                    )

    def _add(self, node: Any, path: str) -> int:
        if id(node) not in self._ids:
            self._ids[id(node)] = len(self.nodes)
            self.nodes.append(node)
            self._paths.append(path)
            stored = self.proto.nodes.add()
            if isinstance(node, Variable):
                key = f"{path}/.ATTRIBUTES/{VALUE}"
                stored.attributes.add(name=VALUE, full_name=node._shared_name, checkpoint_key=key)
                self.variables[key] = node
        return self._ids[id(node)]


def match(root: Any, graph: Graph, stored: TrackableObjectGraph) -> dict[Variable, str]:
    """The key of each variable that the same names lead to from `root` as in a checkpoint."""
    pairs, seen = [(root, 0)], {(id(root), 0)}
    for node, index in pairs:
        own = children(node, graph)
        for edge in stored.nodes[index].children:
            if (child := own.get(edge.local_name)) is not None and (id(child), edge.node_id) not in seen:
                seen.add((id(child), edge.node_id))
                pairs.append((child, edge.node_id))
    variables = {index: node for node, index in pairs if isinstance(node, Variable)}
    for node, index in list(pairs):
        for edge in stored.nodes[index].slot_variables if isinstance(node, Optimizer) else ():
            if (variable := variables.get(edge.original_variable_node_id)) is not None:
                pairs.append((node.get_slot(variable, edge.slot_name), edge.slot_variable_node_id))
    return {
        node: attribute.checkpoint_key
        for node, index in reversed(pairs)  # The shortest path wins.
        for attribute in stored.nodes[index].attributes
        if isinstance(node, Variable) and attribute.name == VALUE
    }
