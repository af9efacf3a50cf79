"""Recognises and reads whatever is at a path: a SavedModel, a MetaGraph, a GraphDef or a checkpoint."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.errors import OpError
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.serialization.graph_files import read_graph_file, read_meta_graph_file
from graphlift.frontend.serialization.importer import input_node
from graphlift.frontend.serialization.signatures import SERVING
from graphlift.training.checkpoints.directory import checkpoint_exists, get_checkpoint_state
from graphlift.training.checkpoints.saver import import_meta_graph
from graphlift.training.saved_model import layout, loader
from graphlift.training.saved_model.confinement import check_confined

SAVED_MODEL, META_GRAPH, GRAPH_DEF, CHECKPOINT = "SavedModel", "MetaGraph", "GraphDef", "checkpoint"

_CHECKPOINT_SUFFIX = re.compile(r"\.(index|data-\d+-of-\d+)$")
_NO_RESULT = ("Const", "Placeholder", "NoOp", "Assert", "Exit", "Switch", "RefSwitch", "SaveV2", "Parameter")


@dataclass
class Artefact:
    """What a path holds."""

    kind: str
    path: str
    """The directory, the file, or the prefix of the checkpoint."""
    meta_graphs: list[MetaGraphDef] = field(default_factory=list)
    """A GraphDef is given as a MetaGraphDef that has nothing else. A bare checkpoint has none."""
    checkpoint: str | None = None
    """The prefix of the checkpoint that holds the variables' values."""

    def meta_graph(self, tags: Iterable[str] | None = None) -> MetaGraphDef:
        """The graph that has `tags`; by default the only one, or else the one for serving."""
        if not self.meta_graphs:
            raise ValueError(f"The checkpoint {self.path} holds no graph: there is no {self.path}.meta")
        if tags is None and len(self.meta_graphs) == 1:
            return self.meta_graphs[0]
        return loader.find_meta_graph(self, [SERVING] if tags is None else tags)

    def load(self, session: Any, tags: Iterable[str] | None = None) -> MetaGraphDef:
        """Build a graph in `session` under its own names, and give its variables their values."""
        meta = self.meta_graph(tags)
        if self.kind == SAVED_MODEL:
            loader.load_meta_graph(session, meta, self.path, clear_devices=True)
            return meta
        with session.graph.as_default():
            saver = import_meta_graph(meta, clear_devices=True)
        if saver is not None and self.checkpoint:
            names = saver.saver_def.restore_op_name, saver.saver_def.filename_tensor_name
            restore, filename = map(session.graph.as_graph_element, names)
            check_confined([restore], [filename])
            saver.restore(session, self.checkpoint)
        return meta


def graph_ends(graph_def: Any) -> tuple[list[str], list[str]]:
    """The names of the placeholders, and of the nodes whose results nothing uses: the likely outputs."""
    used = {input_node(name) for node in graph_def.node for name in node.input}
    inputs = [node.name for node in graph_def.node if node.op in ("Placeholder", "PlaceholderV2")]
    unused = [node for node in graph_def.node if node.name not in used and node.op not in _NO_RESULT]
    inner = {node.name for node in graph_def.node if node.op in ("Switch", "RefSwitch")}
    return inputs, [
        node.name
        for node in unused
        if "_region" not in node.attr and not (node.input and input_node(node.input[0]) in inner)
    ]


def _saved_model(folder: str) -> Artefact:
    graphs = list(loader.read_saved_model(folder).meta_graphs)
    has_variables = any(meta.saver_def.restore_op_name for meta in graphs)
    return Artefact(
        SAVED_MODEL, folder, graphs, loader.checked_variables_path(folder) if has_variables else None
    )


def _checkpoint(prefix: str) -> Artefact:
    graphs = [read_meta_graph_file(f"{prefix}.meta")] if files.exists(f"{prefix}.meta") else []
    return Artefact(CHECKPOINT, prefix, graphs, prefix)


def _directory(folder: str) -> Artefact:
    if loader.maybe_saved_model_directory(folder):
        return _saved_model(folder)
    names = files.listdir(folder)
    # The state file holds the path at the time of writing, which may be that of another directory.
    state = get_checkpoint_state(folder) if "checkpoint" in names else None
    if state and checkpoint_exists(
        own := os.path.join(folder, os.path.basename(state.model_checkpoint_path))
    ):
        return _checkpoint(own)
    indexes = [name for name in names if name.endswith(".index")]
    if len(indexes) == 1:
        return _checkpoint(os.path.join(folder, indexes[0].removesuffix(".index")))
    if indexes:
        raise OSError(f"{folder} holds several checkpoints, and none is known as the latest. Give a prefix.")
    versions = [n for n in names if n.isdecimal() and loader.maybe_saved_model_directory(f"{folder}/{n}")]
    if not versions:
        raise OSError(f"{folder} holds neither a SavedModel nor a checkpoint")
    return _saved_model(os.path.join(folder, max(versions, key=int)))


def _meta_graph(path: str) -> Artefact:
    prefix = os.path.splitext(path)[0]
    return Artefact(
        META_GRAPH, path, [read_meta_graph_file(path)], prefix if checkpoint_exists(prefix) else None
    )


def _graph_def(path: str) -> Artefact:
    graph_def = read_graph_file(path)
    if not all(node.name and node.op for node in graph_def.node):
        raise OSError(f"Cannot parse file {path} as a GraphDef: it has nodes with no name or no op")
    return Artefact(GRAPH_DEF, path, [MetaGraphDef(graph_def=graph_def)])


def _single_file_checkpoint(path: str) -> Artefact:
    with open_checkpoint(path):
        return _checkpoint(path)


def _file(path: str) -> Artefact:
    readers = (
        [_graph_def, _meta_graph] if ".meta" not in os.path.basename(path) else [_meta_graph, _graph_def]
    )
    problems = []
    for read in (*readers, _single_file_checkpoint):
        try:
            return read(path)
        except (OSError, OpError) as error:
            problems.append(error)
    raise problems[0]


def read_artefact(path: Path) -> Artefact:
    """Read a SavedModel's directory, or the folder of its numbered versions; a graph's file; or a checkpoint,
    given by its prefix, one of its files or its directory. Raises OSError, naming the cause."""
    path = as_path(path)
    folder, name = os.path.split(path)
    if files.isdir(path):
        return _directory(path)
    if name in (
        layout.SAVED_MODEL_FILENAME_PB,
        layout.SAVED_MODEL_FILENAME_PBTXT,
        "checkpoint",
    ) and files.exists(path):
        return _directory(folder or ".")
    prefix = _CHECKPOINT_SUFFIX.sub("", path)
    if files.exists(f"{prefix}.index") or (not files.exists(path) and checkpoint_exists(prefix)):
        return _checkpoint(prefix)
    if not files.exists(path):
        raise OSError(f"There is no file, directory or checkpoint at {path}")
    return _file(path)
