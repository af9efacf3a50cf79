"""Copies variables between a session and a checkpoint, one at a time and with nothing compiled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift.formats import errors
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.bundle_writer import BundleWriter
from graphlift.formats.checkpoint.object_graphs import keys_by_name
from graphlift.formats.checkpoint.reader import CheckpointReader
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.failures import locate
from graphlift.runtime.kernels.checkpoints import check_fit
from graphlift.runtime.session import Session
from graphlift.runtime.store import SignalsHeld, VariableStore
from graphlift.training.checkpoints.saver_ops import Entry


def unwrapped(session: Any) -> Any:
    """The Session inside any wrappers. A wrapper's hooks must not see a save or a restore as a step."""
    while not isinstance(session, Session) and getattr(session, "_sess", None) is not None:
        session = session._sess
    if not hasattr(session, "run"):
        raise TypeError(f"'sess' must be a Session; {session}")
    return session


def _current(store: VariableStore, entry: Entry) -> Any:
    if entry.variable not in store.values:
        problem = f"Attempting to use uninitialized value {entry.variable.name}"
        raise locate(errors.FailedPreconditionError, problem, entry.variable)
    return store.values[entry.variable]


def save(
    store: VariableStore, entries: Sequence[Entry], prefix: str, sharded: bool, extras: Any = None
) -> None:
    """Write the variables as they are at one moment, and the values in `extras` under their keys.

    With `sharded`, each device gets a data file.
    """
    shards = sorted({entry.variable.device for entry in entries}) if sharded else []
    with BundleWriter(prefix, max(len(shards), 1)) as writer, store.lock:
        for entry in entries:
            _current(store, entry)
        for key, value in (extras or {}).items():
            writer.add(key, value)
        for variable, key, box, _ in entries:
            shard = shards.index(variable.device) if sharded else 0
            writer.add(key, store.view(variable), full_shape=box.full_shape, offset=box.offset, shard=shard)


def _checked_shape(store: VariableStore, reader: CheckpointReader, entry: Entry) -> tuple[int, ...]:
    """The shape that a variable will have. Raises unless the checkpoint can give it a value."""
    variable, key, box, reshapes = entry
    declared = variable.outputs[0].shape
    check_fit(reader, key, box, variable.attrs["dtype"], TensorShape(None) if reshapes else declared)
    stored = box.shape or reader.describe(key).shape
    if not reshapes:
        return stored
    shape = tuple(declared.as_list()) if declared.is_fully_defined() else _current(store, entry).shape
    if math.prod(shape) != math.prod(stored):
        problem = (
            f"Cannot restore {key} from {reader.prefix}: {list(stored)} cannot be reshaped to {list(shape)}"
        )
        raise errors.InvalidArgumentError(None, None, problem)
    return shape


def restore(store: VariableStore, entries: Sequence[Entry], prefix: str) -> None:
    """Load the variables: all of them or, if any is missing, unfit or corrupt, none."""
    with open_checkpoint(prefix) as reader:
        if not all(reader.has_tensor(entry.key) for entry in entries):
            keys = keys_by_name(reader)
            entries = [entry._replace(key=keys.get(entry.key, entry.key)) for entry in entries]
        shapes = [_checked_shape(store, reader, entry) for entry in entries]
        for _, key, box, _ in entries:
            reader.verify(key, box.offset, box.shape)
        with store.lock, SignalsHeld():
            for (variable, key, box, _), shape in zip(entries, shapes):
                store.adopt(variable, reader.read(key, box.offset, box.shape).reshape(shape))
