"""Reads SavedModels, and loads one of their MetaGraphs into a session."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.meta_graph_pb2 import AssetFileDef, MetaGraphDef

from graphlift.formats import files
from graphlift.formats.file_systems import Path, as_path
from graphlift.formats.protos import SavedModel
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.serialization.collection_defs import prepend_name_scope
from graphlift.frontend.serialization.graph_files import read_message
from graphlift.frontend.serialization.meta_graphs import import_graph_and_collections
from graphlift.frontend.serialization.signatures import load_op_from_signature_def
from graphlift.training.checkpoints.directory import checkpoint_exists
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.export import manifest
from graphlift.training.saved_model import layout
from graphlift.training.saved_model.confinement import check_confined, inside

_MODEL_FILES = (layout.SAVED_MODEL_FILENAME_PB, layout.SAVED_MODEL_FILENAME_PBTXT)


def maybe_saved_model_directory(export_dir: Path) -> bool:
    """Whether the directory has a SavedModel's file. It is not read."""
    return any(files.exists(os.path.join(as_path(export_dir), name)) for name in _MODEL_FILES)


def read_saved_model(export_dir: Path) -> Any:
    """The SavedModel message of a directory. Of a compiled export it is the source, which has every op."""
    folder = as_path(export_dir)
    if manifest.is_compiled(folder):
        manifest.read_checked(folder, manifest.read_manifest(folder), manifest.SOURCE)
        return read_message(inside(folder, manifest.SOURCE), SavedModel, "meta_graphs")
    name = next((name for name in _MODEL_FILES if files.exists(os.path.join(folder, name))), None)
    if name is None:
        raise OSError(f"SavedModel file does not exist at: {folder}/{{{'|'.join(reversed(_MODEL_FILES))}}}")
    model = read_message(inside(folder, name), SavedModel, "meta_graphs")
    if model.saved_model_schema_version > layout.SAVED_MODEL_SCHEMA_VERSION:
        raise OSError(
            f"The SavedModel at {folder} has schema version {model.saved_model_schema_version}, "
            f"and this release reads up to version {layout.SAVED_MODEL_SCHEMA_VERSION}"
        )
    return model


def find_meta_graph(saved_model: Any, tags: Iterable[str]) -> MetaGraphDef:
    """The MetaGraphDef that has just these tags."""
    wanted, available = set(tags), [set(meta.meta_info_def.tags) for meta in saved_model.meta_graphs]
    if wanted not in available:
        raise RuntimeError(
            f"MetaGraphDef associated with tags {str(sorted(wanted))[1:-1]} could not be found in "
            f"SavedModel. Its tag sets are {[sorted(own) for own in available]}"
        )
    return saved_model.meta_graphs[available.index(wanted)]


def get_meta_graph_def(saved_model_dir: Path, tag_set: str) -> MetaGraphDef:
    """The MetaGraphDef whose tags are those in `tag_set`, separated by commas."""
    return find_meta_graph(read_saved_model(saved_model_dir), filter(None, tag_set.split(",")))


def get_saved_model_tag_sets(saved_model_dir: Path) -> list[list[str]]:
    """The tags of each MetaGraphDef."""
    return [list(meta.meta_info_def.tags) for meta in read_saved_model(saved_model_dir).meta_graphs]


def asset_definitions(meta_graph: MetaGraphDef) -> list[AssetFileDef]:
    """The assets, from either place in which a MetaGraphDef may list them."""
    if meta_graph.asset_file_def or layout.ASSETS_KEY not in meta_graph.collection_def:
        return list(meta_graph.asset_file_def)
    try:
        return [
            AssetFileDef.FromString(x.value)
            for x in meta_graph.collection_def[layout.ASSETS_KEY].any_list.value
        ]
    except DecodeError:
        raise OSError("The SavedModel's list of assets is damaged") from None


def get_asset_tensors(
    export_dir: Path, meta_graph_def_to_load: MetaGraphDef, import_scope: str | None = None
) -> dict[str, bytes]:
    """The path of each asset, by the name of the tensor that is to be fed with it."""
    paths = {}
    for asset in asset_definitions(meta_graph_def_to_load):
        path = inside(export_dir, os.path.join(layout.ASSETS_DIRECTORY, asset.filename))
        if not files.exists(path):
            raise OSError(f"The SavedModel at {as_path(export_dir)} lacks its asset {asset.filename!r}")
        paths[prepend_name_scope(asset.tensor_info.name, import_scope)] = os.fsencode(path)
    return paths


def _named_op(meta: MetaGraphDef, signature: str, collections: Iterable[str], scope: str | None) -> Any:
    if signature in meta.signature_def:
        return load_op_from_signature_def(meta.signature_def[signature], signature, scope)
    for key in collections:
        if key in meta.collection_def:
            names = meta.collection_def[key].node_list.value
            if len(names) != 1:
                raise RuntimeError(f"Expected exactly one SavedModel op in '{key}'. Found: {list(names)}")
            return get_default_graph().as_graph_element(prepend_name_scope(names[0], scope))
    return None


def get_init_op(meta_graph_def: MetaGraphDef, import_scope: str | None = None) -> Any:
    """The op of the default graph that is to run after the variables are restored; None if there is none."""
    keys = (layout.MAIN_OP_KEY, layout.LEGACY_INIT_OP_KEY)
    return _named_op(meta_graph_def, layout.INIT_OP_SIGNATURE_KEY, keys, import_scope)


def get_train_op(meta_graph_def: MetaGraphDef, import_scope: str | None = None) -> Any:
    """The training op in the default graph; None if there is none."""
    return _named_op(meta_graph_def, layout.TRAIN_OP_SIGNATURE_KEY, [layout.TRAIN_OP_KEY], import_scope)


def checked_variables_path(export_dir: Path) -> str:
    """The prefix of the checkpoint, once it is known to be there and to lie within the directory."""
    folder, prefix = inside(export_dir, layout.VARIABLES_DIRECTORY), layout.get_variables_path(export_dir)
    for name in files.listdir(folder) if files.isdir(folder) else ():
        inside(export_dir, os.path.join(layout.VARIABLES_DIRECTORY, name))
    if not checkpoint_exists(prefix):
        raise OSError(f"The SavedModel at {as_path(export_dir)} lacks its variables, {prefix}.index")
    return prefix


def load_meta_graph(
    session: Any,
    meta_graph: MetaGraphDef,
    export_dir: Path,
    import_scope: str | None = None,
    **saver_kwargs: Any,
) -> dict[Any, bytes]:
    """Build the graph in `session`, restore its variables and run its init op.

    Gives the feeds that point the graph at its assets. `saver_kwargs` go to `import_meta_graph`.
    """
    graph, assets = session.graph, get_asset_tensors(export_dir, meta_graph)
    has_variables = meta_graph.HasField("saver_def") and meta_graph.saver_def.restore_op_name
    prefix = checked_variables_path(export_dir) if has_variables else None
    with graph.as_default():
        _, scope = import_graph_and_collections(meta_graph, import_scope=import_scope, **saver_kwargs)
        try:
            feeds = {graph.get_tensor_by_name(prepend_name_scope(n, scope)): x for n, x in assets.items()}
            init_op = get_init_op(meta_graph, scope)
            roots, paths = [] if init_op is None else [init_op], dict(feeds)
            if prefix:
                saver = Saver(saver_def=meta_graph.saver_def, name=scope)
                filename = graph.get_tensor_by_name(saver.saver_def.filename_tensor_name)
                check_confined([graph.as_graph_element(saver.saver_def.restore_op_name)], [filename])
                paths[filename] = os.fsencode(prefix)
        except KeyError as error:
            raise OSError(f"The SavedModel at {as_path(export_dir)} is damaged: {error.args[0]}") from None
        check_confined(roots, paths)
        if prefix:
            saver.restore(session, prefix)
        if roots:
            session.run(roots, paths)
    return feeds


def load(
    sess: Any, tags: Iterable[str], export_dir: Path, import_scope: str | None = None, **saver_kwargs: Any
) -> MetaGraphDef:
    """Load the MetaGraph that has these tags into `sess`, and give it."""
    meta_graph = find_meta_graph(read_saved_model(export_dir), tags)
    load_meta_graph(sess, meta_graph, export_dir, import_scope, **saver_kwargs)
    return meta_graph
