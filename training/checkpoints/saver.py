"""Saver: writes a session's variables to checkpoints, restores them, and retires old checkpoints."""

from __future__ import annotations

import operator
import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard.compat.proto.saver_pb2 import SaverDef

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend import logs, nest
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph, graph_of
from graphlift.frontend.serialization import meta_graphs
from graphlift.frontend.serialization.collection_defs import (
    in_scope,
    prepend_name_scope,
    register_proto_function,
    strip_name_scope,
)
from graphlift.runtime.hosts import job
from graphlift.runtime.session import Session
from graphlift.training import queue_runner  # noqa: F401 (it registers the form of its collection)
from graphlift.training.checkpoints import directory, saver_ops, transfer

_NAME_FIELDS = ("filename_tensor_name", "save_tensor_name", "restore_op_name")


def _renamed(saver_def: SaverDef, rename: Any, scope: str | None) -> SaverDef:
    result = SaverDef()
    result.CopyFrom(saver_def)
    for field in _NAME_FIELDS:
        setattr(result, field, rename(getattr(saver_def, field), scope))
    return result


def _all_saveables(scope: str | None = None) -> list[Any]:
    keys = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS)
    return [entry for key in keys for entry in get_default_graph().get_collection(key, scope)]


class BaseSaverBuilder:
    """Holds the classes from which programs derive saveable objects of their own."""

    SaveSpec, SaveableObject = saver_ops.SaveSpec, saver_ops.SaveableObject
    VariableSaveable = ResourceVariableSaveable = saver_ops.VariableSaveable


class Saver:
    """Saves and restores `var_list`: variables, or a dictionary of them by key; by default all global ones.

    `restore_sequentially` is a hint, as variables are always restored one by one. So is `write_version`:
    what is written is always in the V2 format.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: SaverDef | None = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if builder is not None:
            raise NotImplementedError("A Saver takes no builder; pass SaveableObjects in var_list.")
        if defer_build and var_list:
            raise ValueError("If `var_list` is provided then build cannot be deferred by defer_build.")
        if saver_def is not None and not isinstance(saver_def, SaverDef):
            raise ValueError(f"saver_def must be a saver_pb2.SaverDef: {saver_def}")
        if write_version != SaverDef.V2:
            logs.warning("graphlift writes checkpoints in the V2 format only, whatever write_version says.")
        self.saver_def: Any = saver_def
        self._var_list, self._reshape, self._name, self._filename = var_list, reshape, name, filename
        self._sharded, self._max_to_keep = sharded, max_to_keep
        self._keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
        self._allow_empty, self._pad_step_number = allow_empty, pad_step_number
        self._save_relative_paths = save_relative_paths
        self._write_version = SaverDef.V2
        self._is_built = self._is_empty = False
        self._graph: Graph | None = None
        self._last_checkpoints: list[tuple[str, float]] = []
        self._lock = threading.RLock()
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Add the ops, unless that is done."""
        if self._is_built:
            return
        if self.saver_def is None:
            self._var_list = _all_saveables() if self._var_list is None else self._var_list
            self._is_empty = not self._var_list
            if not self._is_empty:
                self.saver_def = self._build_ops()
            elif not self._allow_empty:
                raise ValueError("No variables to save")
        elif self._name:
            self.saver_def = _renamed(self.saver_def, prepend_name_scope, self._name)
        if self.saver_def is not None:
            for field in _NAME_FIELDS[1:]:
                if not getattr(self.saver_def, field):
                    raise ValueError(f"saver_def must specify the {field}: {self.saver_def}")
            self._next_checkpoint_time = time.time() + self.saver_def.keep_checkpoint_every_n_hours * 3600
        self._is_built = True

    def _build_ops(self) -> SaverDef:
        listed = list(self._var_list.values()) if isinstance(self._var_list, Mapping) else self._var_list
        graph = self._graph = graph_of(x for x in nest.flatten(listed) if isinstance(x, Operators))
        with graph.as_default(), graph.building(None), graph.name_scope(self._name or "save"):
            parts: Any = saver_ops.build_ops(self._var_list, self._filename or "model", self._reshape)
        return SaverDef(
            **{field: part.name for field, part in zip(_NAME_FIELDS, parts)},
            max_to_keep=self._max_to_keep,
            sharded=self._sharded,
            keep_checkpoint_every_n_hours=self._keep_checkpoint_every_n_hours,
            version=SaverDef.V2,
        )

    def as_saver_def(self) -> SaverDef:
        """The names of this Saver's ops, and its settings."""
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> SaverDef | None:
        """The SaverDef with names relative to `export_scope`; None if the ops are outside it."""
        if self.saver_def is None or not in_scope(self.saver_def.restore_op_name, export_scope):
            return None
        return _renamed(self.saver_def, strip_name_scope, export_scope)

    @staticmethod
    def from_proto(saver_def: SaverDef, import_scope: str | None = None) -> Saver:
        """The Saver whose ops, under `import_scope`, a SaverDef names."""
        return Saver(saver_def=saver_def, name=import_scope)

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that are not yet retired, oldest first."""
        return [prefix for prefix, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Sequence[str]) -> None:
        """Take charge of these checkpoints, without knowing their age."""
        self._last_checkpoints = [(prefix, float("inf")) for prefix in last_checkpoints]

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Sequence[tuple[str, float]]) -> None:
        """Take charge of these pairs of a prefix and the time of its writing."""
        self._last_checkpoints = list(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[str]) -> None:
        """Take charge of those of these checkpoints that exist, as after a restart."""
        self._last_checkpoints = [
            (prefix, when)
            for prefix in checkpoint_paths
            for when in directory.get_checkpoint_mtimes([prefix])
        ]

    def _entries(self, session: Any) -> list[saver_ops.Entry] | None:
        """What to copy straight to or from the session; None where its ops have to run."""
        if not isinstance(session, Session):
            return None
        saved, restore = (
            session.graph.as_graph_element(getattr(self.saver_def, f)) for f in _NAME_FIELDS[1:]
        )
        return saver_ops.find_entries(saved, restore)

    def _prefix(self, session: Any, save_path: str, global_step: Any, latest_filename: str | None) -> str:
        if os.path.dirname(latest_filename or ""):
            raise ValueError("'latest_filename' must not contain path components")
        if global_step is None:
            if os.path.basename(save_path) == (latest_filename or "checkpoint"):
                raise ValueError(f"'latest_filename' collides with 'save_path': '{save_path}'")
            return save_path
        # A variable made without a dtype counts in float32.
        step = (
            int(session.run(global_step))
            if isinstance(global_step, Operators)
            else operator.index(global_step)
        )
        return f"{save_path}-{step:08d}" if self._pad_step_number else f"{save_path}-{step}"

    def save(
        self,
        sess: Any,
        save_path: Path,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Write a checkpoint at `save_path`, with `-STEP` added if given, and give its prefix.

        Of the processes that share a model, only the chief writes.
        """
        if not self._is_built:
            raise RuntimeError("`build()` should be called before save if defer_build==True")
        if save_debug_info:
            raise NotImplementedError("Saver.save does not support save_debug_info")
        session = transfer.unwrapped(sess)
        prefix = self._prefix(session, as_path(save_path), global_step, latest_filename)
        if not job.writes():
            return prefix
        with self._lock:
            if not self._is_empty:
                self._write_variables(session, prefix)
            if write_meta_graph:
                meta_graphs.export_meta_graph(
                    f"{prefix}.{meta_graph_suffix}",
                    graph=session.graph,
                    saver_def=self.saver_def,
                    strip_default_attrs=strip_default_attrs,
                )
            if write_state and not self._is_empty:
                self._record(prefix, latest_filename, meta_graph_suffix)
        return None if self._is_empty else prefix

    def _write_variables(self, session: Any, prefix: str) -> None:
        parent = os.path.dirname(prefix)
        # As in TensorFlow, one missing level is made, and more are taken for a mistake.
        if "://" not in parent and not files.isdir(os.path.dirname(parent.rstrip("/")) or "."):
            raise ValueError(f"Parent directory of {prefix} doesn't exist, can't save.")
        if (entries := self._entries(session)) is None:
            session.run(self.saver_def.save_tensor_name, {self.saver_def.filename_tensor_name: prefix})
        else:
            transfer.save(session.variable_store, entries, prefix, self.saver_def.sharded)

    def _record(self, prefix: str, latest_filename: str | None, meta_graph_suffix: str) -> None:
        """Name a complete checkpoint as the latest, and only then retire the oldest."""
        limit, folder = self.saver_def.max_to_keep, os.path.dirname(prefix)
        kept, retired = self._last_checkpoints, []
        if limit:
            kept = [pair for pair in kept if os.path.abspath(pair[0]) != os.path.abspath(prefix)]
            kept.append((prefix, time.time()))
            retired = [kept.pop(0)] if len(kept) > max(limit, 1) else []
        paths = [*(path for path, _ in kept if path != prefix), prefix]
        if self._save_relative_paths:
            directory.write_relative_state(folder, paths, latest_filename)
        else:
            directory.update_checkpoint_state(folder, prefix, paths, latest_filename)
        self._last_checkpoints = kept
        for path, when in retired:
            if when > self._next_checkpoint_time:
                self._next_checkpoint_time += self.saver_def.keep_checkpoint_every_n_hours * 3600
                continue
            try:
                directory.remove_checkpoint(path, meta_graph_suffix=meta_graph_suffix)
            except errors.OpError as error:
                logs.warning("The old checkpoint %s could not be removed: %s", path, error)

    def restore(self, sess: Any, save_path: Path) -> None:
        """Give the variables their values from a checkpoint. They need not be initialized."""
        if self._is_empty:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        session, prefix = transfer.unwrapped(sess), as_path(save_path)
        if not directory.checkpoint_exists(prefix):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {prefix}")
        logs.info("Restoring parameters from %s", prefix)
        if (entries := self._entries(session)) is None:
            session.run(self.saver_def.restore_op_name, {self.saver_def.filename_tensor_name: prefix})
        else:
            transfer.restore(session.variable_store, entries, prefix)

    def export_meta_graph(
        self,
        filename: Path | None = None,
        collection_list: Sequence[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        """The MetaGraphDef of this Saver's graph; written to `filename` if given."""
        return meta_graphs.export_meta_graph(
            filename,
            saver_def=self.to_proto(export_scope),
            collection_list=collection_list,
            as_text=as_text,
            graph=self._graph,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )


register_proto_function(GraphKeys.SAVERS, SaverDef, Saver.to_proto, Saver.from_proto)


def import_meta_graph(
    meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    """Build a saved graph into the default one, and give its Saver; None if it has no variables.

    `input_map` is passed on to `import_graph_def`, and `graph` names another graph to build into.
    """
    with (kwargs.pop("graph", None) or get_default_graph()).as_default():
        meta, scope = meta_graphs.import_graph_and_collections(
            meta_graph_or_file, clear_devices, import_scope, **kwargs
        )
        if meta.HasField("saver_def"):
            return Saver(saver_def=meta.saver_def, name=scope)
        return Saver() if _all_saveables(scope or None) else None
