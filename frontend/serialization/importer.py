"""`import_graph_def`: builds the nodes of a GraphDef into the default graph."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphlift import frontend
from graphlift.formats.tensor_proto import from_shape_proto
from graphlift.frontend import dtypes
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.definition import DEFINITIONS
from graphlift.frontend.graph.devices import place
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.graph.shapes import Operand
from graphlift.frontend.ops.array.shaping import SHAPE_READERS, note_shape_read
from graphlift.frontend.serialization import attributes
from graphlift.frontend.serialization.attributes import strings

_SCALAR_MEANT_UNKNOWN = range(1, 22)
"""The producers of GraphDefs in which a Placeholder's empty shape stands for any shape."""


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


def _split(name: str) -> tuple[str, int]:
    """The node and the output that an input names; the output is -1 for a control input."""
    if name.startswith("^"):
        return name[1:], -1
    node, colon, index = name.partition(":")
    if colon and not index.isdecimal():
        raise ValueError(f"Cannot convert '{name}' to a tensor name.")
    return node, int(index or 0)


def _descriptions(node: Any) -> Iterator[Any]:
    """The NameAttrList of each region that a node runs."""
    for name in DEFINITIONS[node.op].region_attrs:
        if name in node.attr:
            value = node.attr[name]
            yield from value.list.func if value.HasField("list") else [value.func]


def _sources(node: Any) -> list[str]:
    """The nodes that must be built before this one."""
    inner = [
        x for d in _descriptions(node) for key in ("parameters", "results") for x in strings(d.attr, key)
    ]
    return [_split(name)[0] for name in [*node.input, *filter(None, inner)]]


def _check_supported(nodes: Sequence[Any]) -> None:
    load_definitions()
    unsupported: dict[str, str] = {}
    for node in nodes:
        types = [node.op]
        if node_defs.FORMAT in node.attr:
            check_format(node.attr[node_defs.FORMAT].i)
            types += attributes.called_types(node.attr)
        elif node.op in DEFINITIONS and any(
            a.kind in ("call", "region") for a in DEFINITIONS[node.op].attrs.values()
        ):
            types = [f"{node.op} with TensorFlow's functions"]
        for op_type in types:
            if op_type not in DEFINITIONS:
                unsupported.setdefault(op_type, node.name)
    if unsupported:
        listed = ", ".join(f"{op_type} (as in '{name}')" for op_type, name in sorted(unsupported.items()))
        raise NotImplementedError(f"The graph has ops that graphlift cannot import: {listed}")


class _Importer:
    """One import. Each node keeps its place in the order of building, as far as its inputs allow."""

    def __init__(self, graph: Graph, graph_def: Any, replaced: dict[tuple[str, int], Any]) -> None:
        self.graph, self.replaced = graph, replaced
        self.producer = graph_def.versions.producer
        self.nodes: dict[str, Any] = {}
        for node in graph_def.node:
            if node.name in self.nodes:
                raise ValueError(f"Node '{node.name}' is not unique")
            self.nodes[node.name] = node
        self.ops: dict[str, Operation] = {}
        self.regions: dict[str, Region] = {}
        self.top = graph.scopes.region

    def ordered(self) -> list[Any]:
        mapped = {name for name, _ in self.replaced}
        done: dict[str, Any] = {}
        for root in self.nodes:
            path = {} if root in done else {root: iter(_sources(self.nodes[root]))}
            while path:
                name = next(reversed(path))
                source = next(path[name], None)
                if source is None:
                    done[name] = self.nodes[name]
                    del path[name]
                elif source in path:
                    raise ValueError(f"Node '{name}' is in a cycle")
                elif source not in self.nodes and source not in mapped:
                    raise ValueError(f"Node '{name}': Unknown input node '{source}'")
                elif source in self.nodes and source not in done:
                    path[source] = iter(_sources(self.nodes[source]))
        return list(done.values())

    def element(self, name: str) -> Any:
        """The Tensor, or for a control input the Operation, that an input's name now stands for."""
        source, index = key = _split(name)
        if key in self.replaced:
            return self.replaced[key]
        if source not in self.ops or index >= len(self.ops[source].outputs):
            raise ValueError(f"Connecting to invalid output {index} of source node {source}")
        return self.ops[source] if index < 0 else self.ops[source].outputs[index]

    def _new_region(self, parent: Region | None) -> Region:
        with self.graph.building(parent):
            return Region(self.graph)

    def _home(self, node: Any) -> Region | None:
        region = self.top
        for label in strings(node.attr, node_defs.REGION):
            region = self.regions.get(label) or self.regions.setdefault(label, self._new_region(region))
        return region

    def _region(self, home: Region | None, description: Any) -> Region:
        region = self.regions.get(description.name) or self._new_region(home)
        if description.name:
            self.regions[description.name] = region
        region.kind = description.attr["kind"].s.decode() if "kind" in description.attr else region.kind
        region.parameters = [self.element(x) for x in strings(description.attr, "parameters")]
        region.results = [self.element(x) if x else None for x in strings(description.attr, "results")]
        return region

    def _name(self, name: str) -> str:
        """The node's own name, or a variant of it that no op has and no other node wants."""
        prefix = self.graph.get_name_scope()
        if not self.graph.claim_name(full := f"{prefix}/{name}" if prefix else name):
            while (full := self.graph.unique_name(name)).removeprefix(f"{prefix}/") in self.nodes:
                pass
        return full

    def build(self, node: Any) -> None:
        graph, definition, home = self.graph, DEFINITIONS[node.op], self._home(node)
        found = [self.element(name) for name in node.input]
        inputs = [x for x in found if isinstance(x, Tensor)]
        controls = [x for x in found if isinstance(x, Operation)]
        controls += graph.scopes.control_inputs if home is self.top else ()
        attrs = attributes.read_attributes(definition, node.attr, functools.partial(self._region, home))
        attrs = attributes.with_defaults(definition, attrs)
        attributes.fit_inputs(definition, attrs, inputs)
        if node.op == "Placeholder" and self.producer in _SCALAR_MEANT_UNKNOWN:
            attrs["shape"] = attrs["shape"] or None
        if node.op == "Const" and dtypes.as_dtype(attrs["value"].dtype) is not attrs["dtype"]:
            raise ValueError(f"The value is not of the dtype {attrs['dtype'].name}")

        stated = node.attr[node_defs.SHAPES].list.shape if node_defs.SHAPES in node.attr else ()
        shapes, results = list(map(from_shape_proto, stated)), None
        if definition.region_attrs:
            types = [dtype for result in definition.results for dtype in result.dtypes(attrs)]
            results = [Operand(*pair) for pair in zip(types, shapes or [None] * len(types), strict=True)]
        # Device scopes are applied after the node's own device, which wins.
        devices = graph.scopes.devices
        with graph.scopes.changed(region=home, control_inputs=tuple(controls), devices=()):
            op = self.ops[node.name] = graph.add(definition, inputs, attrs, self._name(node.name), results)
        op.device = node.device or op.device
        place(op, devices)
        op.annotations |= attributes.read_annotations(definition, node)

        if node.op == "Const":
            op.outputs[0].static.known = attrs["value"]
        elif node.op in SHAPE_READERS:
            note_shape_read(op)
        for output, shape in zip(op.outputs, shapes):
            if output.dtype is not dtypes.resource:  # A handle is written as a scalar.
                output.set_shape(shape)
        if definition.reopen:
            definition.reopen(op)

    def rename_colocations(self) -> None:
        for op in self.ops.values():
            if "_class" in op.annotations:
                names = [str(group).removeprefix("loc:@") for group in op.annotations["_class"]]
                op.annotations["_class"] = tuple(f"loc:@{self.ops[n].name}" for n in names if n in self.ops)

    def requested(self, name: str) -> Tensor | Operation:
        source, index = _split(name)
        if source not in self.ops or (":" in name and index >= len(self.ops[source].outputs)):
            raise ValueError(
                f"Requested return {'tensor' if ':' in name else 'node'} '{name}' not found in graph def"
            )
        return self.element(name) if ":" in name else self.ops[source]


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
        key = _split(_text(name, problem))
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
    _check_supported(graph_def.node)
    graph = get_default_graph()
    with graph.name_scope("import" if name is None else name):
        importer = _Importer(graph, graph_def, _replacements(graph, {} if input_map is None else input_map))
        used = {_split(x)[0] for node in graph_def.node for x in node.input} if input_map else set()
        if unknown := [n for n, _ in importer.replaced if n not in importer.nodes and n not in used]:
            raise ValueError(f"Attempted to map inputs that were not found in graph_def: {unknown}")
        for node in importer.ordered():
            try:
                importer.build(node)
            except ValueError as error:
                raise ValueError(f"Cannot import the node '{node.name}' ({node.op}): {error}") from None
    for source, index in importer.replaced:
        if source in importer.ops and index >= len(importer.ops[source].outputs):
            raise ValueError(f"Attempted to map inputs that were not found in graph_def: [{source}:{index}]")
    importer.rename_colocations()
    return None if return_elements is None else [importer.requested(element) for element in wanted]


def input_node(name: str) -> str:
    """The name of the node that an input names."""
    return _split(name)[0]
