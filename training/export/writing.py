"""Writes a compiled export: a SavedModel whose graph calls StableHLO, with the source graph beside it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import jax
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.bundle import data_path
from graphlift.formats.file_systems import Path
from graphlift.formats.protos import SavedModel
from graphlift.formats.tensor_proto import from_shape_proto
from graphlift.frontend import dtypes, logs
from graphlift.frontend.export.outputs import Endpoint, ExportOutput, PredictOutput
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops import state
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.serialization import signatures
from graphlift.frontend.serialization.collection_defs import variable_to_proto
from graphlift.frontend.serialization.graph_files import write_graph
from graphlift.frontend.serialization.importer import input_node
from graphlift.lowering.export.functions import PLATFORMS
from graphlift.lowering.program import Slot
from graphlift.runtime.session import Session
from graphlift.training.checkpoints import transfer
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.export import manifest
from graphlift.training.export.splicing import LoweredSignature, weight_name
from graphlift.training.saved_model import layout
from graphlift.training.saved_model.builder import SavedModelBuilder
from graphlift.training.saved_model.confinement import ancestors, inside

_LOADING_COLLECTIONS = (layout.ASSETS_KEY, layout.MAIN_OP_KEY, layout.LEGACY_INIT_OP_KEY)


def export(directory: Path, inputs: Mapping[str, Any], outputs: Any, session: Session) -> None:
    """Write a compiled export whose default signature takes `inputs` and gives `outputs`.

    `inputs` and `outputs` are dictionaries of tensors; `outputs` may also be an ExportOutput.
    """
    output = outputs if isinstance(outputs, ExportOutput) else PredictOutput(outputs)
    write_export(directory, session, {signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY: Endpoint(inputs, output)})


def write_export(
    directory: Path,
    session: Session,
    endpoints: Mapping[str, Endpoint],
    *,
    tag_sets: Sequence[Sequence[str]] = ((signatures.SERVING,),),
    init_op: Operation | None = None,
    whole_graph: bool = False,
    assets_extra: Mapping[str, str] | None = None,
    as_text: bool = False,
    strip_default_attrs: bool = True,
    check: Callable[[str], None] | None = None,
) -> None:
    """Write `directory`, whole or not at all. This adds ops to the session's graph.

    Args:
        init_op: Runs when the export is loaded. By default it initializes the tables.
        whole_graph: The source graph keeps the ops and variables that no signature needs.
        check: Is given the finished export under a temporary name, and may refuse it by raising.
    """
    session = transfer.unwrapped(session)
    builder = SavedModelBuilder(directory)
    try:
        with session.graph.as_default(), session.graph.name_scope(None):
            writer = _Writer(session, endpoints, init_op, whole_graph)
            entries, covered = writer.write(builder, tag_sets, strip_default_attrs)
        for name, source in (assets_extra or {}).items():
            target = inside(builder.folder, os.path.join(layout.EXTRA_ASSETS_DIRECTORY, name))
            files.makedirs(os.path.dirname(target))
            files.copy(source, target)
        name = layout.SAVED_MODEL_FILENAME_PBTXT if as_text else layout.SAVED_MODEL_FILENAME_PB
        write_graph(builder.saved_model, builder.folder, name, as_text)
        manifest.write_manifest(builder.folder, entries | {"graph": name}, [name, *covered])
        if check is not None:
            check(builder.folder)
        builder.publish(name)
    finally:
        builder.abandon()


def _keep_nodes(meta: MetaGraphDef, ops: Iterable[Operation]) -> None:
    names, nodes = {op.name for op in ops}, meta.graph_def.node
    for node in reversed(nodes):  # One op may be written as several nodes.
        names.update(map(input_node, node.input) if node.name in names else ())
    nodes.sort(key=lambda node: node.name not in names)
    del nodes[len(names) :]


def _describe(infos: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: {"dtype": dtypes.as_dtype(info.dtype).name, "shape": from_shape_proto(info.tensor_shape)}
        for key, info in sorted(infos.items())
    }


class _Writer:
    """One export, from lowering its signatures to filling its folder."""

    def __init__(
        self,
        session: Session,
        endpoints: Mapping[str, Endpoint],
        init_op: Operation | None,
        whole_graph: bool,
    ) -> None:
        if not endpoints:
            raise ValueError("An export needs at least one signature")
        self.session, self.graph, self.whole_graph = session, session.graph, whole_graph
        self.init_op = init_op or group(*self.graph.get_collection(GraphKeys.TABLE_INITIALIZERS), name="init")
        lowered: dict[Any, LoweredSignature] = {}
        self.signatures: dict[str, LoweredSignature] = {}
        for name, endpoint in endpoints.items():
            key = tuple(endpoint.inputs.items()), endpoint.output
            if key not in lowered:
                lowered[key] = LoweredSignature(endpoint, session.variable_store, session.options)
            self.signatures[name] = lowered[key]
        ends = [x for signature in lowered.values() for x in (*signature.feeds, *signature.fetches)]
        self.source_ops = self.graph.get_operations() if whole_graph else ancestors([*ends, self.init_op])
        listed = [*self.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)]
        self.variables = {variable.op: variable for variable in listed}
        weights = [x for s in lowered.values() for call in s.calls for x in call.ports.weights.values()]
        self.holders = {x: x if isinstance(x, Operation) else self._lift(x) for x in dict.fromkeys(weights)}
        self.saver = self._saver({v for s in lowered.values() for v in s.staging.program.block.reads})

    def _lift(self, constant: Tensor) -> Operation:
        """A new variable that holds a constant's value."""
        name = f"{constant.op.name}/weight"
        variable = state.variable_op_v2(constant.shape, constant.dtype, name).op
        self.session.variable_store.put(variable, constant.op.attrs["value"])
        return variable

    def _saver(self, read: Collection[Operation]) -> Saver:
        valued, initialized = self.session.variable_store.values, set(ancestors([self.init_op]))
        for variable in read:
            if variable not in valued and variable not in initialized:
                raise ValueError(f"The variable '{variable.name}' has no value to export. Restore it first.")
        ops = dict.fromkeys([*self.source_ops, *self.holders.values()])
        saved = [self.variables.get(op, op.outputs[0]) for op in ops if op in valued]
        return Saver(saved + self.graph.get_collection(GraphKeys.SAVEABLE_OBJECTS), allow_empty=True)

    def write(
        self, builder: SavedModelBuilder, tag_sets: Sequence[Sequence[str]], strip_default_attrs: bool
    ) -> tuple[dict[str, Any], list[str]]:
        """Fill the builder and its folder. Gives the manifest's entries, and the files that it covers."""
        folder, spliced, described = builder.folder, {}, {}
        files.makedirs(f"{folder}/{manifest.FOLDER}")
        covered = [manifest.SOURCE]
        for name, signature in self.signatures.items():
            if signature not in spliced:
                output, ops = signature.splice(name, self.holders)
                spliced[signature] = output.as_signature_def(signature.endpoint.inputs)
                described[signature] = self._write_functions(folder, signature, ops, covered)
        definitions = {name: spliced[signature] for name, signature in self.signatures.items()}
        builder.add_meta_graph_and_variables(
            self.session,
            (),
            definitions,
            self.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
            main_op=self.init_op,
            clear_devices=True,
            strip_default_attrs=strip_default_attrs,
            saver=self.saver,
        )
        full = builder.saved_model.meta_graphs.pop()
        source = SavedModel(saved_model_schema_version=layout.SAVED_MODEL_SCHEMA_VERSION)
        for model, meta in ((source, self._source(full)), (builder.saved_model, self._served(full))):
            for tags in tag_sets:
                meta.meta_info_def.tags[:] = tags
                model.meta_graphs.add().CopyFrom(meta)
        write_graph(source, folder, manifest.SOURCE, as_text=False)
        assets = layout.get_assets_dir(folder)
        covered += (
            [f"{layout.ASSETS_DIRECTORY}/{x}" for x in files.listdir(assets)] if files.isdir(assets) else []
        )
        entries = {
            "jax_version": jax.__version__,
            "platforms": list(PLATFORMS),
            "numerics": self.session.options.numerics(),
            "signatures": {name: described[signature] for name, signature in self.signatures.items()},
            "weights": self._weight_places(folder),
        }
        return entries, covered

    def _write_functions(
        self, folder: str, signature: LoweredSignature, ops: Sequence[Operation], written: list[str]
    ) -> dict[str, Any]:
        calls = []
        for call, op in zip(signature.calls, ops):
            written.append(f"{manifest.FOLDER}/function-{len(written)}.jax")
            files.write_string_to_file(f"{folder}/{written[-1]}", bytes(call.function.exported.serialize()))
            calls.append(
                {
                    "file": written[-1],
                    "node": op.name,
                    "weights": sorted(call.ports.weights),
                    "updates": [variable.name for variable in call.stage.written],
                    "inputs": dict(zip(call.ports.inputs, call.function.sizes.shapes)),
                    "assumes": call.function.sizes.constraints,
                    "random_keys": call.function.random_ops,
                    "checks": [check.name for check in call.function.checks],
                }
            )
        return {
            "inputs": _describe(signature.definition.inputs),
            "outputs": _describe(signature.definition.outputs),
            "host_ops": sorted({node.op.type for node in signature.staging.on_host}),
            "calls": calls,
        }

    def _loading_ops(self, meta: MetaGraphDef) -> list[Operation]:
        """All that restoring and initializing need."""
        saver = meta.saver_def
        names = filter(None, (saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name))
        assets = self.graph.get_collection(GraphKeys.ASSET_FILEPATHS)
        return ancestors([*map(self.graph.as_graph_element, names), self.init_op, *assets])

    def _served(self, full: MetaGraphDef) -> MetaGraphDef:
        infos = [x for s in full.signature_def.values() for x in (*s.inputs.values(), *s.outputs.values())]
        names = [name for info in infos for name in signatures.tensor_names(info)]
        ops = [*ancestors(map(self.graph.as_graph_element, names)), *self._loading_ops(full)]
        if owner := next((op for op in ops if op.regions), None):
            logs.warning(
                "TensorFlow will not load this export: its host part has the control flow '%s'.", owner.name
            )
        _keep_nodes(full, ops)
        for key in set(full.collection_def).difference(_LOADING_COLLECTIONS):
            del full.collection_def[key]
        return full

    def _source(self, full: MetaGraphDef) -> MetaGraphDef:
        meta = MetaGraphDef()
        meta.CopyFrom(full)
        for name, signature in self.signatures.items():
            meta.signature_def[name].CopyFrom(signature.definition)
        ops = {*self.source_ops, *self._loading_ops(full)}
        if not self.whole_graph:
            for key in set(meta.collection_def).difference(_LOADING_COLLECTIONS):
                del meta.collection_def[key]
            for variable in (v for op, v in self.variables.items() if op in ops):
                ops.update(ancestors([variable.initializer, variable.initial_value, variable._snapshot]))
                stored: Any = variable_to_proto(variable)
                for key in [GraphKeys.GLOBAL_VARIABLES] + [GraphKeys.TRAINABLE_VARIABLES] * stored.trainable:
                    meta.collection_def[key].bytes_list.value.append(stored.SerializeToString())
        _keep_nodes(meta, ops)
        # A lifted constant is read from the checkpoint, so that the export holds its value once.
        lifted = {x.op.name: v for x, v in self.holders.items() if isinstance(x, Tensor) and not x.op.region}
        for node in (node for node in meta.graph_def.node if node.name in lifted):
            node.op, node.attr["T"].type = "Identity", node.attr["dtype"].type
            del node.attr["dtype"], node.attr["value"]
            node.input.insert(0, lifted[node.name].name)
        return meta

    def _weight_places(self, folder: str) -> dict[str, Any]:
        """Where each weight lies in the checkpoint's data file, for readers that have NumPy alone."""
        valued = self.session.variable_store.values
        saved: dict[Slot, Operation] = {x: holder for x, holder in self.holders.items() if holder in valued}
        if not saved:
            return {}
        places = {}
        with open_checkpoint(layout.get_variables_path(folder)) as reader:
            for slot, holder in saved.items():
                box = getattr(self.variables.get(holder), "_save_slice_info", None)
                pieces = reader.describe(box.full_name if box else holder.name).pieces
                piece = next(
                    p for p in pieces if box is None or list(p.region.offset) == list(box.var_offset)
                )
                places[weight_name(slot)] = {
                    "dtype": holder.attrs["dtype"].name,
                    "shape": list(piece.region.shape),
                    "file": data_path(layout.get_variables_path(""), 0, 1),
                    "offset": piece.source.offset,
                }
        return places
