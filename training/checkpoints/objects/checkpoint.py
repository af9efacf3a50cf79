"""`Checkpoint`, and the status of a restore."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from typing import Any, Self

from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.object_graphs import GRAPH_KEY, VALUE, read_object_graph
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend import dtypes
from graphlift.frontend.graph.scopes import get_default_graph, init_scope
from graphlift.frontend.graph.sessions import get_default_session
from graphlift.frontend.modules import AutoTrackable
from graphlift.frontend.ops.checkpoints import Slice
from graphlift.frontend.variables.variable import ResourceVariable, Variable
from graphlift.runtime.hosts import job
from graphlift.training.checkpoints import directory, transfer
from graphlift.training.checkpoints.objects import paths
from graphlift.training.checkpoints.saver_ops import Entry

_RESTORES = itertools.count(1)


def _session(given: Any) -> Any:
    scopes = get_default_graph().scopes
    if scopes.function or scopes.region:
        raise NotImplementedError(
            "A Checkpoint acts at once, so it cannot be part of a function, cond or loop."
        )
    session = given or get_default_session()
    if session is None:
        raise ValueError("A Checkpoint needs a session: pass one, or make one the default.")
    return transfer.unwrapped(session)


def _entries(pairs: Iterable[tuple[Variable, str]]) -> list[Entry]:
    return [Entry(variable._variable.op, key, Slice.parse(""), False) for variable, key in pairs]


class LoadStatus:
    """Matches a checkpoint to the objects as they are at each call, so those made later count too."""

    def __init__(self, root: Any, prefix: str | None) -> None:
        self._root, self._prefix, self._graph = root, prefix, get_default_graph()
        self._stored: TrackableObjectGraph | None = None
        self._keys: set[str] = set()
        self._number, self._early = next(_RESTORES), set(self._variables())
        if prefix is not None:
            with open_checkpoint(prefix) as reader:
                self._keys = set(reader.get_variable_to_shape_map())
                self._stored = read_object_graph(reader)
                if self._stored is not None:
                    self._keys = {key for key in self._keys if key.endswith(VALUE)}

    def _variables(self) -> list[Variable]:
        return list(paths.Objects(self._root, self._graph).variables.values())

    def _matched(self) -> dict[Variable, str]:
        if self._stored is not None:
            return paths.match(self._root, self._graph, self._stored)
        return {v: v._shared_name for v in self._variables() if v._shared_name in self._keys}  # A Saver's.

    def _unmatched(self) -> list[Variable]:
        matched = self._matched()
        return [variable for variable in self._variables() if variable not in matched]

    def _require_checkpoint(self) -> None:
        if self._prefix is None:
            raise AssertionError("No checkpoint specified (save_path=None); nothing is being restored.")

    def assert_existing_objects_matched(self) -> Self:
        """Raise AssertionError if a variable has no value in the checkpoint."""
        self._require_checkpoint()
        if missing := [v for v in self._unmatched() if v is not self._root._save_counter]:
            raise AssertionError(f"Some Python objects were not bound to checkpointed values: {missing}")
        return self

    def assert_consumed(self) -> Self:
        """As `assert_existing_objects_matched`, and also if a stored value has no variable."""
        self.assert_existing_objects_matched()
        if self._stored is not None and (unused := self._keys - set(self._matched().values())):
            raise AssertionError(f"Unresolved object in checkpoint: {sorted(unused)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise AssertionError if no variable but the save counter has a value in the checkpoint."""
        self._require_checkpoint()
        if not self._matched().keys() - {self._root._save_counter}:
            raise AssertionError("Nothing except the root object matched a checkpointed value.")
        return self

    def expect_partial(self) -> Self:
        """Ask for no warning of unused values. graphlift gives none."""
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        """Give the matched variables their values: all of them or, if one does not fit, none."""
        self._require_checkpoint()
        if self._stored is None:
            self.assert_existing_objects_matched()
        # A variable that is attached after two restores takes the later one's value, whichever is run last.
        newest = self._graph.attachments.setdefault(LoadStatus, {})
        due = {
            variable: key
            for variable, key in self._matched().items()
            if variable in self._early or newest.get(variable, 0) <= self._number
        }
        transfer.restore(_session(session).variable_store, _entries(due.items()), str(self._prefix))
        newest.update({variable: max(newest.get(variable, 0), self._number) for variable in due})

    def initialize_or_restore(self, session: Any = None) -> None:
        """Restore the matched variables, and initialize those that no later restore has given a value."""
        if self._prefix is not None:
            self.run_restore_ops(session)
        newest = self._graph.attachments.get(LoadStatus, {})
        _session(session).run([v.initializer for v in self._unmatched() if newest.get(v, 0) < self._number])


class Checkpoint(AutoTrackable):
    """Saves the variables that can be reached through its attributes, which the keywords set."""

    def __init__(self, **kwargs: Any) -> None:
        for name, value in sorted(kwargs.items()):
            if not paths.is_trackable(value):
                raise ValueError(
                    "`Checkpoint` was expecting a trackable object (a variable, a layer, an optimizer, a "
                    f"module, or a list or a dictionary of them), got {value!r}."
                )
            setattr(self, name, value)
        self._save_counter: Variable | None = None

    def _tracked(self) -> dict[str, Any]:
        named = super()._tracked()
        named["save_counter"] = named.pop("_save_counter", None)
        return named

    @property
    def save_counter(self) -> Variable:
        if self._save_counter is None:
            with init_scope():
                self._save_counter = ResourceVariable(0, False, name="save_counter", dtype=dtypes.int64)
        return self._save_counter

    def write(self, file_prefix: Path, session: Any = None) -> str:
        """Write a checkpoint at exactly this prefix. No op is added to the graph."""
        prefix, session = as_path(file_prefix), _session(session)
        objects = paths.Objects(self, session.graph)
        if job.writes():
            files.makedirs(os.path.dirname(prefix) or ".")
            entries = _entries((variable, key) for key, variable in objects.variables.items())
            extras = {GRAPH_KEY: objects.proto.SerializeToString()}
            transfer.save(session.variable_store, entries, prefix, False, extras)
        return prefix

    def count_save(self, session: Any = None) -> int:
        """Add one to `save_counter`, and give the result."""
        session = _session(session)
        with session.graph.as_default():
            counter = self.save_counter.op
        count = int(session.variable_store.copy(counter) or 0) + 1
        session.variable_store.put(counter, count)
        return count

    def save(self, file_prefix: Path, session: Any = None) -> str:
        """Write a checkpoint at the prefix and `-COUNT`, and record it as the directory's latest."""
        prefix = self.write(f"{as_path(file_prefix)}-{self.count_save(session)}", session)
        if job.writes():
            directory.write_relative_state(os.path.dirname(prefix), [prefix], None)
        return prefix

    def restore(self, save_path: Path | None) -> LoadStatus:
        """The status through which to restore. Nothing is loaded before its `run_restore_ops`."""
        _ = self.save_counter
        return LoadStatus(self, None if save_path is None else as_path(save_path))


def list_objects(root_trackable: Any) -> list[Any]:
    """All the objects with state that can be reached from a root."""
    return paths.Objects(root_trackable, get_default_graph()).nodes


def gather_initializers(root_trackable: Any) -> list[Any]:
    """The initializers of the variables that can be reached from a root."""
    return [node.initializer for node in list_objects(root_trackable) if isinstance(node, Variable)]


def object_metadata(save_path: Path) -> TrackableObjectGraph:
    """The graph of objects that a checkpoint holds."""
    with open_checkpoint(as_path(save_path)) as reader:
        if (stored := read_object_graph(reader)) is None:
            raise ValueError(f"The checkpoint {save_path!r} is not object-based: a Saver wrote it.")
        return stored
