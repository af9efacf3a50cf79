"""`tf.graph_util`: from one GraphDef, in graphlift's form or TensorFlow's, to a smaller one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from graphlift.frontend import dtypes
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.serialization.attributes import region_descriptions, region_tensors, strings
from graphlift.frontend.serialization.foreign.frames import split
from graphlift.frontend.tensor_shape import TensorShape


def with_nodes(graph_def: GraphDef, nodes: Iterable[NodeDef]) -> GraphDef:
    """A GraphDef like the given one, with copies of other nodes."""
    result = GraphDef()
    for field, value in graph_def.ListFields():
        if field.name in ("library", "versions"):
            getattr(result, field.name).CopyFrom(value)
    for node in nodes:
        result.node.add().CopyFrom(node)
    return result


def _colocated(node: NodeDef) -> list[str]:
    return [group.removeprefix("loc:@") for group in strings(node.attr, "_class")]


def _is_cond(node: NodeDef) -> bool:
    return node.op == "If" and node_defs.FORMAT in node.attr


def _sources(node: NodeDef, index: int) -> Iterator[str]:
    """The inputs that one output needs. A cond's output needs only its own result in each branch."""
    if not _is_cond(node):
        yield from [*node.input, *region_tensors(node)]
        return
    yield from (name for i, name in enumerate(node.input) if i == 0 or name.startswith("^"))
    for branch in region_descriptions(node) if index >= 0 else ():
        yield from filter(None, strings(branch.attr, "results")[index : index + 1])


def _trim_cond(node: NodeDef, used: set[tuple[str, int]], kept: set[str]) -> None:
    for branch in region_descriptions(node):
        results = branch.attr["results"].list.s
        results[:] = [x if (node.name, i) in used else b"" for i, x in enumerate(results)]
    types = node.attr["Tin"].list.type
    types[:] = [dtype for dtype, name in zip(types, node.input[1:]) if split(name)[0] in kept]
    node.input[:] = [name for name in node.input if split(name)[0] in kept]


def extract_sub_graph(graph_def: GraphDef, dest_nodes: Sequence[str]) -> GraphDef:
    """The nodes that those named need, in their order."""
    if not isinstance(graph_def, GraphDef):
        raise TypeError("graph_def must be a graph_pb2.GraphDef proto.")
    if isinstance(dest_nodes, str):
        raise TypeError("dest_nodes must be a list.")
    nodes = {node.name: node for node in graph_def.node}
    pending: list[tuple[str, int]] = []
    for name in dest_nodes:
        if name not in nodes:
            raise AssertionError(f"{name} is not in graph")
        count = len(nodes[name].attr["Tout"].list.type) if _is_cond(nodes[name]) else 0
        pending += [(name, index) for index in range(-1, count)]
    used, kept = set(), set()
    for name, index in pending:
        if name in nodes and (name not in kept or (_is_cond(nodes[name]) and (name, index) not in used)):
            pending += map(split, [*_sources(nodes[name], index), *_colocated(nodes[name])])
            used.add((name, index))
            kept.add(name)
    result = with_nodes(graph_def, (node for node in graph_def.node if node.name in kept))
    for node in filter(_is_cond, result.node):
        _trim_cond(node, used, kept)
    return result


def remove_training_nodes(input_graph: GraphDef, protected_nodes: Sequence[str] | None = None) -> GraphDef:
    """The graph without its CheckNumerics nodes, and those Identity nodes that play no part in ordering."""
    stays = set(protected_nodes or ())
    for node in input_graph.node:
        controls = [name[1:] for name in node.input if name.startswith("^")]
        stays.update(controls, _colocated(node), (split(name)[0] for name in region_tensors(node)))
        stays.update([node.name] if controls else ())
    copies = {
        node.name: node.input[0]
        for node in input_graph.node
        if node.op in ("Identity", "CheckNumerics") and node.input and node.name not in stays
    }

    def source(name: str) -> str:
        for _ in copies:
            if split(name)[0] not in copies:
                break
            name = copies[split(name)[0]]
        return name

    result = with_nodes(input_graph, (node for node in input_graph.node if node.name not in copies))
    for node in result.node:
        node.input[:] = list(map(source, node.input))
    return result


def strip_unused(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
) -> GraphDef:
    """What the outputs need, with placeholders of the given dtype, or dtypes, in place of the inputs."""
    given: Any = placeholder_type_enum
    types: Mapping[str, int] = dict(
        zip(input_node_names, given if isinstance(given, list) else [given] * len(input_node_names))
    )
    for name in types:
        if ":" in name:
            raise ValueError(f"Name '{name}' appears to refer to a Tensor, not a Operation.")
    if missing := types.keys() - {node.name for node in input_graph_def.node}:
        raise KeyError(f"The following input nodes were not found: {missing}")

    def placeholder(node: NodeDef) -> NodeDef:
        kept = {name: node.attr[name] for name in ("shape", node_defs.SHAPES) if name in node.attr}
        return NodeDef(
            name=node.name, op="Placeholder", attr=kept | {"dtype": {"type": int(types[node.name])}}
        )

    nodes = (placeholder(node) if node.name in types else node for node in input_graph_def.node)
    return extract_sub_graph(with_nodes(input_graph_def, nodes), output_node_names)


def optimize_for_inference(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
    toco_compatible: bool = False,
) -> GraphDef:
    """`strip_unused`, then `remove_training_nodes`. No ops are fused, so `toco_compatible` is a hint."""
    stripped = strip_unused(input_graph_def, input_node_names, output_node_names, placeholder_type_enum)
    return remove_training_nodes(stripped, output_node_names)


def must_run_on_cpu(node: Any, pin_variables_on_cpu: bool = False) -> bool:
    """Whether TensorFlow would keep an Operation or a NodeDef off a GPU."""
    node = getattr(node, "node_def", node)
    if node.op == "Const":
        return node.attr["dtype"].type in (int(dtypes.string), int(dtypes.int32))
    if node.op in ("DynamicStitch", "ParallelDynamicStitch", "Cast"):
        return node.attr["SrcT" if node.op == "Cast" else "T"].type == int(dtypes.int32)
    return pin_variables_on_cpu and node.op.startswith(("Variable", "Assign", "Scatter", "IsVariable"))


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The shape of the tensor that a NodeDef's input names."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
