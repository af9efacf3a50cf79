"""Assertions about GraphDefs and MetaGraphDefs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef


def get_node_def_from_graph(node_name: str, graph_def: Any) -> Any:
    """The NodeDef of this name, or None."""
    return next((node for node in graph_def.node if node.name == node_name), None)


def assert_ops_in_graph(expected_ops: Mapping[str, str], graph: Any) -> dict[str, Any]:
    """Check that each name belongs to an op of the type given for it, and return their NodeDefs."""
    found = {node.name: node for node in graph.as_graph_def().node if node.name in expected_ops}
    types = {name: node.op for name, node in found.items()}
    if types != dict(expected_ops):
        raise ValueError(f"Expected the ops {dict(expected_ops)}, but found {types}")
    return found


def _nodes(graph_def: Any) -> dict[str, Any]:
    if not isinstance(graph_def, GraphDef):
        raise TypeError(f"Expected tf.GraphDef, got {type(graph_def).__name__}")
    nodes = {}
    for node in graph_def.node:
        controls = {name for name in node.input if name.startswith("^")}
        operands = [name for name in node.input if name not in controls]
        attributes = {key: value for key, value in node.attr.items() if not key.startswith("_")}
        nodes[node.name] = (node.op, node.device, operands, controls, attributes)
    return nodes


def assert_equal_graph_def(actual: Any, expected: Any) -> None:
    """Two GraphDefs have the same nodes, whatever their order, versions and private attributes."""
    found, wanted = _nodes(actual), _nodes(expected)
    for name in sorted(found.keys() | wanted.keys()):
        if found.get(name) != wanted.get(name):
            raise AssertionError(f"Node '{name}' is {found.get(name)}, but expected {wanted.get(name)}")


def assert_meta_graph_protos_equal(tester: Any, a: Any, b: Any) -> None:
    """Two MetaGraphDefs have equal graphs, collections, signatures and savers."""
    assert_equal_graph_def(a.graph_def, b.graph_def)
    tester.assertEqual(dict(a.collection_def), dict(b.collection_def))
    tester.assertEqual(dict(a.signature_def), dict(b.signature_def))
    tester.assertProtoEquals(a.saver_def, b.saver_def)
