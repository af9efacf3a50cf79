"""Writes SavedModels."""

from __future__ import annotations

import contextlib
import os
import uuid
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf.any_pb2 import Any as Packed
from tensorboard.compat.proto.meta_graph_pb2 import AssetFileDef, SignatureDef

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path, replace
from graphlift.formats.protos import SavedModel
from graphlift.frontend import dtypes, logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies, get_default_graph
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.serialization import signatures
from graphlift.frontend.serialization.graph_files import write_graph
from graphlift.frontend.serialization.meta_graphs import export_meta_graph
from graphlift.runtime.hosts import job
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.saved_model import confinement, layout

_ASSET_TYPE = "type.googleapis.com/tensorflow.AssetFileDef"


def _check_signatures(signature_def_map: Mapping[str, SignatureDef]) -> None:
    for key, signature in signature_def_map.items():
        if key in (layout.INIT_OP_SIGNATURE_KEY, layout.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f'SignatureDef map key "{key}" is reserved. Please use a different key.')
        for info in [*signature.inputs.values(), *signature.outputs.values()]:
            if info.WhichOneof("encoding") is None or not info.dtype:
                raise AssertionError(
                    "All TensorInfo protos used in the SignatureDefs must have a dtype and one of the "
                    f"'encoding' fields set, but one of '{key}' is: {info}"
                )


def _asset_source(tensor: Any) -> str:
    if not isinstance(tensor, Tensor) or tensor.op.type != "Const":
        raise TypeError("Asset path tensor must be of type constant.")
    if tensor.dtype is not dtypes.string or tensor.op.attrs["value"].size != 1:
        raise TypeError("Asset path tensor must be a scalar of dtype string.")
    return os.fsdecode(tensor.op.attrs["value"].item())


def _same_contents(first: str, second: str) -> bool:
    if files.stat(first).length != files.stat(second).length:
        return False
    return files.read_file_to_string(first, True) == files.read_file_to_string(second, True)


def _clean_up(staging: str, made: str | None, owner: int) -> None:
    """Remove what a builder that never saved has left. A forked process leaves that to its parent."""
    if os.getpid() == owner:
        with contextlib.suppress(errors.OpError):
            files.rmtree(staging)
        with contextlib.suppress(errors.OpError):
            if made and not files.listdir(made):
                files.rmtree(made)


class SavedModelBuilder:
    """Collects MetaGraphs that share one set of variables. `export_dir` stays empty until `save`."""

    def __init__(self, export_dir: Path) -> None:
        self._export_dir = as_path(export_dir).rstrip("/")
        existed = files.exists(self._export_dir)
        if existed and files.listdir(self._export_dir):
            raise AssertionError(
                f"Export directory already exists, and isn't empty. Choose another than {self._export_dir}"
            )
        files.makedirs(self._export_dir)
        # A directory that was there may be a link or a mount point, so it is filled and not replaced.
        self._replaces = not existed and "://" not in self._export_dir
        parent = os.path.dirname(self._export_dir) if self._replaces else self._export_dir
        self.folder = os.path.join(parent, f".tmp-saved-model-{uuid.uuid4().hex}")
        """Where the files are now: a hidden folder until `save`. What is added to it is published too."""
        self.saved_model = SavedModel(saved_model_schema_version=layout.SAVED_MODEL_SCHEMA_VERSION)
        self._has_saved_variables = False
        made = None if existed else self._export_dir
        self.abandon = weakref.finalize(self, _clean_up, self.folder, made, os.getpid())
        """Removes all that was written, unless it is saved."""

    def _store_asset(self, tensor: Tensor) -> Packed:
        source, folder = _asset_source(tensor), layout.get_assets_dir(self.folder)
        files.makedirs(folder)
        name, count = os.path.basename(source), 0
        while files.exists(target := os.path.join(folder, name)) and not _same_contents(source, target):
            count += 1
            name = f"{os.path.basename(source)}_{count}"
        files.copy(source, target, overwrite=True)
        entry = AssetFileDef(filename=name, tensor_info={"name": tensor.name})
        return Packed(type_url=_ASSET_TYPE, value=entry.SerializeToString())

    def _add(
        self,
        graph: Graph,
        session: Any,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None,
        assets: Iterable[Tensor] | None,
        init_op: Operation | None,
        saver: Saver | None,
        **options: Any,
    ) -> None:
        _check_signatures(signature_def_map or {})
        if init_op is not None and not isinstance(init_op, Operation):
            raise TypeError(f"main_op needs to be an Operation: {init_op!r}")
        for key in (layout.MAIN_OP_KEY, layout.LEGACY_INIT_OP_KEY):
            if init_op is not None and graph.get_collection(key) not in ([], [init_op]):
                raise ValueError(f"Graph already contains one or more main ops under the collection {key}.")
        # Loading reads nothing outside the directory, so each file that the main op opens is an asset too.
        opened = map(confinement.path_source, confinement.ancestors([init_op] if init_op else []))
        implied = [x for x in opened if x is not None and x.op.type == "Const" and x.static.size == 1]
        implied = [x for x in implied if files.exists(_asset_source(x))]
        entries = [self._store_asset(tensor) for tensor in dict.fromkeys([*(assets or ()), *implied])]
        with graph.as_default():
            saver = saver or Saver(sharded=True, allow_empty=True)
        if session is not None:
            prefix = layout.get_variables_path(self.folder)
            files.makedirs(os.path.dirname(prefix))
            with job.writing_anyway():
                saver.save(session, prefix, write_meta_graph=False, write_state=False)
        meta: Any = export_meta_graph(graph=graph, saver_def=saver.saver_def, **options)
        meta.meta_info_def.tags.extend(tags)
        if entries:
            meta.collection_def[layout.ASSETS_KEY].CopyFrom(
                type(meta.collection_def[layout.ASSETS_KEY])(any_list={"value": entries})
            )
        if init_op is not None and not graph.get_collection(layout.LEGACY_INIT_OP_KEY):
            meta.collection_def[layout.MAIN_OP_KEY].node_list.value[:] = [init_op.name]
        for key, signature in (signature_def_map or {}).items():
            meta.signature_def[key].CopyFrom(signature)
        self.saved_model.meta_graphs.add().CopyFrom(meta)

    def add_meta_graph_and_variables(
        self,
        sess: Any,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the session's graph, and write its variables. Loading runs `main_op` after restoring them."""
        if self._has_saved_variables:
            raise AssertionError(
                "Graph state including variables and assets has already been saved. Use `add_meta_graph()`."
            )
        self._add(
            *(sess.graph, sess, tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver),
            clear_devices=clear_devices,
            strip_default_attrs=strip_default_attrs,
        )
        self._has_saved_variables = True

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph, which restores its variables from those written before."""
        if not self._has_saved_variables:
            raise AssertionError(
                "Graph state including variables and assets has not been saved yet. "
                "Call `add_meta_graph_and_variables()` first."
            )
        graph = get_default_graph()
        self._add(
            *(graph, None, tags, signature_def_map, assets_collection, main_op or legacy_init_op, saver),
            clear_devices=clear_devices,
            strip_default_attrs=strip_default_attrs,
        )

    def publish(self, model_file: str) -> None:
        """Put the folder in place, once the file of this name, which holds the graphs, is in it."""
        if self._replaces and not (files.exists(self._export_dir) and files.listdir(self._export_dir)):
            replace(self.folder, self._export_dir)
        else:
            # The file that makes the directory a SavedModel comes last.
            for name in sorted(files.listdir(self.folder), key=model_file.__eq__):
                replace(os.path.join(self.folder, name), os.path.join(self._export_dir, name))
        self.abandon()
        self.folder = self._export_dir

    def save(self, as_text: bool = False) -> bytes:
        """Put the SavedModel in place, and give the path of the file that holds its graphs."""
        name = layout.SAVED_MODEL_FILENAME_PBTXT if as_text else layout.SAVED_MODEL_FILENAME_PB
        write_graph(self.saved_model, self.folder, name, as_text)
        if self.folder != self._export_dir:
            self.publish(name)
        path = os.path.join(self._export_dir, name)
        logs.info("SavedModel written to: %s", path)
        return os.fsencode(path)


def simple_save(
    session: Any,
    export_dir: Path,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write a SavedModel for serving, whose default signature predicts `outputs` from `inputs`."""
    signature = signatures.predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    try:
        builder.add_meta_graph_and_variables(
            session,
            [signatures.SERVING],
            {signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
            session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
            legacy_init_op,
            clear_devices=True,
        )
        builder.save()
    finally:
        builder.abandon()


def main_op() -> Operation:
    """An op that initializes all variables and tables."""
    graph = get_default_graph()
    variables = [
        *graph.get_collection(GraphKeys.GLOBAL_VARIABLES),
        *graph.get_collection(GraphKeys.LOCAL_VARIABLES),
    ]
    return group(*(v.initializer for v in variables), *graph.get_collection(GraphKeys.TABLE_INITIALIZERS))


def main_op_with_restore(restore_op_name: Any) -> Operation:
    """An op that is done when `main_op` and the given restore op are."""
    with control_dependencies([main_op()]):
        return group(get_default_graph().as_graph_element(restore_op_name))
