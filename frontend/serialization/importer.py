"""`import_graph_def`: builds the nodes of a GraphDef into the default graph."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphlift import frontend
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.serialization import attributes
from graphlift.frontend.serialization.assembly import own_definition
from graphlift.frontend.serialization.foreign.control_flow import Structuring
from graphlift.frontend.serialization.foreign.forms import TRANSLATIONS
from graphlift.frontend.serialization.foreign.frames import STRUCTURAL, is_sync, split
from graphlift.frontend.serialization.foreign.functions import called_functions


@functools.cache
def load_definitions() -> None:
    """Import every module that may define an op or the form of a collection."""
    for module in pkgutil.walk_packages(frontend.__path__, f"{frontend.__name__}."):
        importlib.import_module(module.name)


def check_format(version: int) -> None:
    """Refuse what a later release wrote."""
    if version > node_defs.FORMAT_VERSION:
        raise ValueError(
            f"This graph is in version {version} of graphlift's format, and this release reads up to "
            f"version {node_defs.FORMAT_VERSION}. Upgrade graphlift to load it."
        )


def _unsupported(
    nodes: Iterable[Any], library: Mapping[str, Any], seen: set[str]
) -> Iterator[tuple[str, str]]:
    """The type and the name of each node that cannot be imported, also in the functions that nodes call."""
    for node in nodes:
        if node_defs.FORMAT in node.attr:
            check_format(node.attr[node_defs.FORMAT].i)
            types = [node.op, *attributes.called_types(node.attr)]
            yield from ((op_type, node.name) for op_type in types if op_type not in DEFINITIONS)
            continue
        is_known = node.op in STRUCTURAL or node.op in TRANSLATIONS or node.op in library
        if not (is_known or own_definition(node) or is_sync(node)):
            yield node.op + " with TensorFlow's functions" * (node.op in DEFINITIONS), node.name
        for name in [node.op, *called_functions(node)] if library else ():
            if name in library and name not in seen:
                seen.add(name)
                yield from _unsupported(library[name].node_def, library, seen)


def unsupported_ops(graph_def: Any) -> dict[str, str]:
    """Each type of op that cannot be imported, with the name of one node that has it."""
    load_definitions()
    library = {function.signature.name: function for function in graph_def.library.function}
    return dict(sorted(dict(reversed(list(_unsupported(graph_def.node, library, set())))).items()))


def _text(name: Any, problem: str) -> str:
    if not isinstance(name, str | bytes):
        raise TypeError(problem)
    return name.decode() if isinstance(name, bytes) else name


def _replacements(graph: Graph, input_map: Any) -> dict[tuple[str, int], Any]:
    problem = "input_map must be a dictionary mapping strings to Tensor objects."
    if not isinstance(input_map, Mapping):
        raise TypeError(problem)
    replaced = {}
    for name, value in input_map.items():
        key = split(_text(name, problem))
        if key[1] < 0:
            element = graph.as_graph_element(value)
            replaced[key] = element.op if isinstance(element, Tensor) else element
        elif isinstance(value, Tensor):
            replaced[key] = value
        else:
            with graph.name_scope("_inputs" if graph.get_name_scope() else "inputs"):
                replaced[key] = convert_to_tensor(value)
    return replaced


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Add the nodes to the default graph under the scope `name`, and give the `return_elements`.

    `input_map` replaces tensors of the GraphDef with existing ones. `op_dict` and `producer_op_list` are
    hints: an attribute that graphlift does not know is refused whatever they say.
    """
    if type(graph_def).__name__ != "GraphDef":
        raise TypeError("graph_def must be a GraphDef proto.")
    problem = "return_elements must be a list of strings."
    wanted = [_text(element, problem) for element in return_elements or ()]
    if unsupported := unsupported_ops(graph_def):
        listed = ", ".join(f"{op_type} (as in '{node}')" for op_type, node in unsupported.items())
        raise NotImplementedError(f"The graph has ops that graphlift cannot import: {listed}")
    graph = get_default_graph()
    with graph.name_scope("import" if name is None else name):
        replaced = _replacements(graph, {} if input_map is None else input_map)
        names = {node.name for node in graph_def.node} if input_map else set()
        names |= {input_node(x) for node in graph_def.node for x in node.input} if input_map else set()
        if unknown := [source for source, _ in replaced if source not in names]:
            raise ValueError(f"Attempted to map inputs that were not found in graph_def: {unknown}")
        assembly = Structuring(graph, graph_def.node, replaced, graph_def)
        assembly.run()
    for source, index in replaced:
        if source in assembly.ops and index >= len(assembly.outputs[source]):
            raise ValueError(f"Attempted to map inputs that were not found in graph_def: [{source}:{index}]")
    return None if return_elements is None else [assembly.requested(element) for element in wanted]


def input_node(name: str) -> str:
    """The name of the node that an input names."""
    return split(name)[0]
