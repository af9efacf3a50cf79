"""Turns a graph's variables into constants."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef
from tensorboard.compat.proto.saver_pb2 import SaverDef

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.tensor_proto import to_tensor_proto
from graphlift.frontend import dtypes, logs
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import state
from graphlift.frontend.serialization.graph_files import read_graph_file, read_message, read_meta_graph_file
from graphlift.frontend.serialization.importer import import_graph_def, input_node
from graphlift.frontend.serialization.subgraphs import extract_sub_graph, with_nodes
from graphlift.runtime.session import Session
from graphlift.training.checkpoints.directory import checkpoint_exists
from graphlift.training.checkpoints.saver import Saver, import_meta_graph
from graphlift.training.saved_model import loader

_VARIABLES = ("Variable", *state.VARIABLE_TYPES)
_PASSING = ("Identity", "Switch", "Enter", "RefIdentity", "RefSwitch", "RefEnter")
_READERS = {
    "ReadVariableOp": ("Identity", "T"),
    "VariableShape": ("Shape", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
}
"""The op that does to a value what each does to a handle, and its attribute for the value's dtype."""


def _constant(name: str, value: Any, dtype: int) -> NodeDef:
    return NodeDef(
        name=name, op="Const", attr={"dtype": {"type": dtype}, "value": {"tensor": to_tensor_proto(value)}}
    )


def _readable(graph: Graph, name: str) -> Tensor:
    tensor = graph.get_tensor_by_name(f"{name}:0")
    if not state.is_resource(tensor):
        return tensor
    reads = (op for op in tensor.consumers() if op.type == "ReadVariableOp")
    plain = next((op for op in reads if op.region is None and not op.control_inputs), None)
    return plain.outputs[0] if plain else state.ReadVariableOp(tensor)


def _frozen_nodes(graph_def: GraphDef, values: dict[str, Any]) -> Iterator[NodeDef]:
    nodes = {node.name: node for node in graph_def.node}

    def frozen_dtype(name: str) -> int | None:
        """The dtype of the variable that an input stands for, if that is becoming a constant."""
        node = nodes.get(input_node(name))
        while node is not None and node.op in _PASSING and node.input:
            node = nodes.get(input_node(node.input[0]))
        return node.attr["dtype"].type if node is not None and node.name in values else None

    for node in graph_def.node:
        dtype = frozen_dtype(node.input[0]) if node.input and not node.input[0].startswith("^") else None
        if node.name in values:
            dtype = node.attr["dtype"].type
            node = _constant(node.name, np.asarray(values[node.name], dtypes.as_dtype(dtype).numpy), dtype)
        elif dtype and node.op in _PASSING:
            node.op, node.attr["T"].type = node.op.removeprefix("Ref"), dtype
            node.attr.pop(node_defs.SHAPES, None)
        elif dtype and node.op in _READERS:
            if node.op == "ResourceGather":
                axis = np.array(node.attr["batch_dims"].i if "batch_dims" in node.attr else 0, np.int32)
                yield _constant(f"{node.name}/axis", axis, int(dtypes.int32))
                node.input.insert(2, f"{node.name}/axis")
                node.attr["Taxis"].type = int(dtypes.int32)
            node.op, attribute = _READERS[node.op]
            node.attr[attribute].type = dtype
            for name in ("dtype", "validate_indices"):
                node.attr.pop(name, None)
        if node_defs.FORMAT in node.attr and "Tin" in node.attr and node.op != "Vjp":
            # The tensors that regions capture are the last inputs.
            types, inputs = node.attr["Tin"].list.type, [x for x in node.input if not x.startswith("^")]
            types[:] = [frozen_dtype(x) or own for own, x in zip(types, inputs[len(inputs) - len(types) :])]
        yield node


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: GraphDef,
    output_node_names: Sequence[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> GraphDef:
    """The part of the graph that the outputs need, with the variables' present values as constants."""
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    names = [node.name for node in graph_def.node if node.op in _VARIABLES]
    names = [name for name in names if variable_names_whitelist is None or name in variable_names_whitelist]
    values = sess.run(
        {n: _readable(sess.graph, n) for n in names if n not in (variable_names_blacklist or ())}
    )
    logs.info("Converted %d variables to const ops.", len(values))
    return with_nodes(graph_def, _frozen_nodes(graph_def, values))


def _names(text: str) -> list[str]:
    return [name for name in text.replace(" ", "").split(",") if name]


def _restore_by_name(session: Session, checkpoint: str) -> None:
    with open_checkpoint(checkpoint) as reader:
        found = [op for op in session.graph.get_operations() if op.type in _VARIABLES]
        variables = {op.name: op.outputs[0] for op in found if op.name in reader.tensors}
    if not variables:
        raise ValueError(f"No variable of the graph is in {checkpoint}. The graph may be frozen already.")
    Saver(variables).restore(session, checkpoint)


def freeze_graph_with_def_protos(
    input_graph_def: GraphDef | None,
    input_saver_def: SaverDef | None,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: str | None,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: MetaGraphDef | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: Sequence[str] | None = None,
    checkpoint_version: int = SaverDef.V2,
) -> GraphDef:
    """Freeze a GraphDef, a MetaGraph or a SavedModel, and write it to `output_graph` if that is given.

    Lists of names are separated by commas. `restore_op_name` and `filename_tensor_name` are unused, as in
    TensorFlow, and `checkpoint_version` is a hint.
    """
    if not input_saved_model_dir and not checkpoint_exists(input_checkpoint):
        raise ValueError(f"Input checkpoint '{input_checkpoint}' doesn't exist!")
    if not output_node_names:
        raise ValueError("You need to supply the name of a node to --output_node_names.")
    with Session(graph=Graph()) as session:
        if input_saved_model_dir:
            source = loader.load(session, saved_model_tags or (), input_saved_model_dir).graph_def
        elif input_meta_graph_def is not None:
            source, saver = input_meta_graph_def.graph_def, import_meta_graph(input_meta_graph_def)
            if saver is not None:
                saver.restore(session, input_checkpoint)
        else:
            import_graph_def(source := input_graph_def, name="")
            if input_saver_def is None:
                _restore_by_name(session, input_checkpoint)
            else:
                Saver(saver_def=input_saver_def).restore(session, input_checkpoint)
        session.run(_names(initializer_nodes or ""))
        lists = (_names(text or "") or None for text in (variable_names_whitelist, variable_names_blacklist))
        frozen = convert_variables_to_constants(session, source, _names(output_node_names), *lists)
    for node in frozen.node if clear_devices else ():
        node.device = ""
    if output_graph:
        files.atomic_write_string_to_file(output_graph, frozen.SerializeToString(deterministic=True))
    return frozen


def freeze_graph(
    input_graph: str | None,
    input_saver: str | None,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: str | None,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = SaverDef.V2,
) -> GraphDef:
    """`freeze_graph_with_def_protos` of files. Their form is recognised, so `input_binary` is a hint."""
    return freeze_graph_with_def_protos(
        read_graph_file(input_graph) if input_graph else None,
        read_message(input_saver, SaverDef, "restore_op_name") if input_saver else None,
        *(input_checkpoint, output_node_names, restore_op_name, filename_tensor_name, output_graph),
        *(clear_devices, initializer_nodes, variable_names_whitelist, variable_names_blacklist),
        read_meta_graph_file(input_meta_graph) if input_meta_graph else None,
        input_saved_model_dir,
        _names(saved_model_tags),
    )
