"""A directory of checkpoints: its state file, and finding, awaiting and removing checkpoints."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphlift.formats import errors, files
from graphlift.formats.checkpoint.bundle import data_paths, index_path
from graphlift.formats.checkpoint.state import read_state, write_state
from graphlift.formats.file_systems import Path, as_path
from graphlift.formats.protos import CheckpointState
from graphlift.frontend import logs

V1, V2 = 1, 2


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) or "://" in path


def _state_path(directory: Path, latest_filename: str | None) -> str:
    return os.path.join(as_path(directory), latest_filename or "checkpoint")


def generate_checkpoint_state_proto(
    save_dir: Path,
    model_checkpoint_path: Path,
    all_model_checkpoint_paths: Sequence[Path] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """A CheckpointState. Where `save_dir` and a path are both relative, the path is taken from `save_dir`."""
    directory, latest = as_path(save_dir), as_path(model_checkpoint_path)
    paths = [as_path(path) for path in all_model_checkpoint_paths or ()]
    paths += [] if paths[-1:] == [latest] else [latest]
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"Checkpoint timestamps, if provided, must match checkpoint paths: {paths}")
    if not _is_absolute(directory):
        paths = [path if _is_absolute(path) else os.path.relpath(path, directory or ".") for path in paths]
    return CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: Path,
    model_checkpoint_path: Path,
    all_model_checkpoint_paths: Sequence[Path] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replace the state file of a directory."""
    path = _state_path(save_dir, latest_filename)
    if path == as_path(model_checkpoint_path):
        raise RuntimeError(f"Save path '{path}' conflicts with path used for checkpoint state.")
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_state(path, state)


def write_relative_state(
    directory: str,
    paths: Sequence[str],
    latest_filename: str | None,
    timestamps: Sequence[float] = (),
    last_preserved: float | None = None,
) -> None:
    """Write a state file that stays true when the directory moves. The last path is the latest."""
    paths = [os.path.relpath(path, directory or ".") for path in paths]
    state = CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=timestamps,
        last_preserved_timestamp=last_preserved,
    )
    write_state(_state_path(directory, latest_filename), state)


def get_checkpoint_state(checkpoint_dir: Path, latest_filename: str | None = None) -> Any:
    """The directory's CheckpointState, with paths that can be opened; None if it has no readable one."""
    path = _state_path(checkpoint_dir, latest_filename)
    try:
        if not files.exists(path):
            return None
        state = read_state(path)
    except errors.OpError as error:
        logs.warning("%s: checkpoint ignored: %s", path, error)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"Invalid checkpoint state loaded from {path}: it names no checkpoint")
    state.model_checkpoint_path, *state.all_model_checkpoint_paths[:] = (
        name if _is_absolute(name) else os.path.join(as_path(checkpoint_dir), name)
        for name in [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    )
    return state


def _matches(pattern: str) -> list[str]:
    try:
        return [pattern] if files.exists(pattern) else files.glob(pattern)
    except errors.NotFoundError:
        return []


def _main_files(prefix: Path) -> list[str]:
    """The index of a V2 checkpoint, or else the files of a V1 checkpoint."""
    return _matches(index_path(as_path(prefix))) or _matches(as_path(prefix))


def checkpoint_exists(checkpoint_prefix: Path) -> bool:
    """Whether there is a checkpoint of either format at a prefix."""
    return bool(_main_files(checkpoint_prefix))


def latest_checkpoint(checkpoint_dir: Path, latest_filename: str | None = None) -> str | None:
    """The prefix that the directory's state file names as the latest, if that checkpoint exists."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    if checkpoint_exists(state.model_checkpoint_path):
        return state.model_checkpoint_path
    logs.error("Couldn't match files for checkpoint %s", state.model_checkpoint_path)
    return None


def get_checkpoint_mtimes(checkpoint_prefixes: Sequence[Path]) -> list[float]:
    """When each of the checkpoints that exist was written, in seconds since the epoch."""
    return [files.stat(found[0]).mtime_nsec / 1e9 for found in map(_main_files, checkpoint_prefixes) if found]


def meta_graph_filename(checkpoint_filename: Path, meta_graph_suffix: str = "meta") -> str:
    """The meta graph's file, for a checkpoint's prefix or one of its shards."""
    prefix = re.sub(r"-[\d?]+-of-\d+$", "", as_path(checkpoint_filename))
    return f"{prefix}.{meta_graph_suffix}"


def remove_checkpoint(
    checkpoint_prefix: Path, checkpoint_format_version: int = V2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete the files of a checkpoint, its meta graph among them."""
    prefix = as_path(checkpoint_prefix)
    # A Saver that is asked for V1 writes V2.
    paths = _matches(prefix) if checkpoint_format_version != V2 else []
    if not paths:  # The index goes first, so that no reader finds it without its data.
        paths = (
            [index_path(prefix), *data_paths(prefix)] if files.isdir(os.path.dirname(prefix) or ".") else []
        )
    for path in filter(files.exists, [*paths, meta_graph_filename(prefix, meta_graph_suffix)]):
        files.remove(path)


def wait_for_new_checkpoint(
    checkpoint_dir: Path,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """The latest checkpoint once it is not `last_checkpoint`; None if that takes over `timeout` seconds."""
    start = time.monotonic()
    while (found := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if timeout is not None and time.monotonic() + seconds_to_sleep > start + timeout:
            return None
        time.sleep(seconds_to_sleep)
    return found


def checkpoints_iterator(
    checkpoint_dir: Path,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each new latest checkpoint, until none comes within `timeout` and any `timeout_fn` says to stop."""
    last = None
    while True:
        found = wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if found is not None:
            last, resume = found, time.monotonic() + min_interval_secs
            yield found
            time.sleep(max(0, resume - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return
