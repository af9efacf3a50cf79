"""Writes ops as NodeDefs and graphs as GraphDefs.

A plain op is written as TensorFlow writes it. A `call` attribute is a NameAttrList of the op type and its
attributes. A `region` attribute is a NameAttrList of the region's label, kind, parameters and results; the
region's ops are ordinary nodes, whose `_region` lists the labels of the regions around them, outermost first.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from graphlift.formats.tensor_proto import to_shape_proto, to_tensor_proto
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import Call, OpDef
from graphlift.frontend.graph.defining.signature import REQUIRED
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region

if TYPE_CHECKING:
    from graphlift.frontend.graph.graph import Graph

FORMAT_VERSION = 1
"""Stamped on each node that has a call or a region. Raise it when an older release would misread one."""
FORMAT, REGION, SHAPES, UNSAVED = "_graphlift_format", "_region", "_output_shapes", "_unsaved"
FIELDS = {
    "int": "i",
    "float": "f",
    "bool": "b",
    "str": "s",
    "dtype": "type",
    "shape": "shape",
    "tensor": "tensor",
    "call": "func",
    "region": "func",
}
"""The field of AttrValue that holds each kind of attribute."""

STANDS_FOR = "_stands_for"
STAND_INS = {"PadEntries": "IdentityN"}
"""Ops that only help the compiler. Each is written as the op that TensorFlow can run in its place."""

Rename = Callable[[str], str]

_UNTYPED = ("LogicalAnd", "LogicalOr", "LogicalNot", "VarIsInitializedOp")
_RESOURCE_UPDATES = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
_PLAIN_KINDS = {bool: "bool", int: "int", float: "float", str: "str"}


@functools.cache
def stored_names(definition: OpDef) -> dict[str, str]:
    """The name of each attribute in a NodeDef. One that TensorFlow's op lacks gets an underscore."""
    names, op_type = {name: name for name in definition.attrs}, definition.type
    if op_type in _UNTYPED:
        return {name: f"_{name}" for name in names}
    if op_type in _RESOURCE_UPDATES or (op_type.startswith("ResourceScatter") and "Nd" not in op_type):
        return {name: f"_{name}" for name in names} | {"T": "dtype", "Tindices": "Tindices"}
    return names


def _label(region: Region) -> str:
    return region.ops[0].name if region.ops else ""


def _input_name(tensor: Tensor, rename: Rename) -> str:
    name = rename(tensor.op.name)
    return f"{name}:{tensor.value_index}" if tensor.value_index else name


def _compact(array: np.ndarray) -> Any:
    """A value that is broadcast to its shape is stored once, as TensorFlow stores it."""
    return to_tensor_proto(array if any(array.strides) else array.flat[:1], shape=array.shape)


def _encode(kind: str, value: Any, rename: Rename) -> Any:
    if kind == "call":
        if not isinstance(value, Call):  # A Python object, which stays behind.
            return {}
        return {"name": value.definition.type, "attr": _attributes(*value, rename)}
    if kind == "region":
        described = {"kind": _attr_value("str", False, value.kind)}
        for key in ("parameters", "results"):
            names = ["" if x is None else _input_name(x, rename) for x in getattr(value, key)]
            described[key] = _attr_value("str", True, names)
        return {"name": _label(value), "attr": described}
    if kind == "str":
        return value.encode(errors="surrogateescape")
    encoders: dict[str, Any] = {"dtype": int, "shape": to_shape_proto, "tensor": _compact}
    return encoders[kind](value) if kind in encoders else value


def _attr_value(kind: str, is_list: bool, value: Any, rename: Rename = str) -> dict[str, Any]:
    if is_list:
        return {"list": {FIELDS[kind]: [_encode(kind, entry, rename) for entry in value]}}
    return {FIELDS[kind]: _encode(kind, value, rename)}


def _attributes(
    definition: OpDef, attrs: dict[str, Any], rename: Rename, defaults: bool = True
) -> dict[str, Any]:
    names = stored_names(definition)
    if definition.type == "Const" and attrs["dtype"].is_quantized:
        attrs = attrs | {"value": attrs["value"].view(attrs["dtype"].as_numpy_dtype)}
    return {
        names[name]: _attr_value(attr.kind, attr.is_list, attrs[name], rename)
        for name, attr in definition.attrs.items()
        if attrs.get(name, REQUIRED) is not REQUIRED
        and (defaults or attr.kind == "tensor" or attr.default is REQUIRED or attrs[name] != attr.default)
    }


def _annotations(op: Operation, rename: Rename) -> dict[str, Any]:
    written, unsaved = {}, []
    for name, value in op.annotations.items():
        is_list = isinstance(value, tuple | list)
        kinds = {_PLAIN_KINDS.get(type(entry)) for entry in (value if is_list else [value])} or {"int"}
        kind = kinds.pop()
        if kind is None or kinds:
            unsaved.append(name)
        elif name == "_class":
            groups = ["loc:@" + rename(group.removeprefix("loc:@")) for group in value]
            written[name] = _attr_value(kind, True, groups)
        else:
            written[name] = _attr_value(kind, is_list, value)
    return written | ({UNSAVED: _attr_value("str", True, unsaved)} if unsaved else {})


def node_def(op: Operation, add_shapes: bool = False, rename: Rename = str, defaults: bool = True) -> NodeDef:
    """The NodeDef of `op`. `rename` maps the names of ops; attributes at their defaults need `defaults`."""
    definition = op.definition
    attr = _attributes(definition, op.attrs, rename, defaults) | _annotations(op, rename)
    if any(FIELDS[declared.kind] == "func" for declared in definition.attrs.values()):
        attr[FORMAT] = _attr_value("int", False, FORMAT_VERSION)
    labels, region = [], op.region
    while region is not None:
        labels.append(_label(region))
        region = region.parent
    if labels:
        attr[REGION] = _attr_value("str", True, filter(None, reversed(labels)))
    # The outputs of an op with regions can be added after its shape function has run.
    if op.outputs and (add_shapes or definition.region_attrs):
        shapes = [() if op.type == "VarHandleOp" else y.static.shape for y in op.outputs]
        attr[SHAPES] = _attr_value("shape", True, shapes)
    inputs = [_input_name(x, rename) for x in op.inputs] + [f"^{rename(c.name)}" for c in op.control_inputs]
    op_type = STAND_INS.get(op.type, op.type)
    if op_type != op.type:
        attr[STANDS_FOR] = _attr_value("str", False, op.type)
    if op_type.startswith("Segment") and op.inputs[-1].op.type == "SegmentCount":
        op_type = op_type.removesuffix("WithNumSegments")
        del attr["Tnumsegments"], inputs[len(op.inputs) - 1]
    return NodeDef(name=rename(op.name), op=op_type, input=inputs, device=op.device, attr=attr)


def _segment_count(node: NodeDef) -> list[NodeDef]:
    """SegmentCount, which every sparse embedding lookup has, in TensorFlow's ops: the largest id plus 1."""
    dtype, name = DType(node.attr["Tindices"].type), node.name

    def step(suffix: str, op_type: str, *inputs: str, **attr: Any) -> NodeDef:
        attr = attr or {"T": {"type": int(dtype)}}
        return NodeDef(name=name + suffix, op=op_type, input=inputs, device=node.device, attr=attr)

    def number(suffix: str, value: int) -> NodeDef:
        tensor = to_tensor_proto(np.array(value, dtype.numpy))
        return step(suffix, "Const", dtype={"type": int(dtype)}, value={"tensor": tensor})

    index = {"type": int(dtype)}
    return [
        number("/zero", 0),
        number("/one", 1),
        step("/last", "Max", node.input[0], f"{name}/zero", *node.input[1:], T=index, Tidx=index),
        step("/next", "Add", f"{name}/last", f"{name}/one"),
        step("", "Maximum", f"{name}/next", f"{name}/zero"),
    ]


def graph_def(graph: Graph, nodes: Any) -> GraphDef:
    """A GraphDef of some NodeDefs of `graph`."""
    result = GraphDef(versions={"producer": graph.graph_def_versions.producer})
    for node in nodes:
        for part in _segment_count(node) if node.op == "SegmentCount" and REGION not in node.attr else [node]:
            result.node.add().CopyFrom(part)
    return result
