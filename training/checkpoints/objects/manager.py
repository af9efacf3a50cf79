"""`CheckpointManager`: numbers a Checkpoint's saves, and retires the old ones."""

from __future__ import annotations

import os
import time
from typing import Any

from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph.convert import is_tensor
from graphlift.runtime.hosts import job
from graphlift.training.checkpoints import directory as folder
from graphlift.training.checkpoints.objects.checkpoint import Checkpoint


class CheckpointManager:
    """Keeps the last `max_to_keep` checkpoints, also across restarts, and one for every so many hours."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Path,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"Expected a positive integer or `None` for `max_to_keep`, got {max_to_keep}.")
        self._checkpoint, self._directory = checkpoint, as_path(directory)
        self._prefix = os.path.join(self._directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        state, now = folder.get_checkpoint_state(self._directory), time.time()
        self.latest_checkpoint: str | None = state and state.model_checkpoint_path
        self._preserved = min(state.last_preserved_timestamp, now) if state else now - 1
        # Checkpoints with no time were written by something else, and are never retired.
        pairs = zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps) if state else ()
        self._times = {path: min(when, now) for path, when in pairs if min(when, now) > self._preserved}

    @property
    def checkpoints(self) -> list[str]:
        """The checkpoints that may yet be retired, oldest first."""
        return list(self._times)

    def save(self, checkpoint_number: Any = None) -> str:
        """Write a checkpoint from the default session, by default numbered by `save_counter`."""
        count = self._checkpoint.count_save()
        number = checkpoint_number.eval() if is_tensor(checkpoint_number) else checkpoint_number
        path = self._checkpoint.write(f"{self._prefix}-{int(count if number is None else number)}")
        self._times.pop(path, None)
        self._times[path], self.latest_checkpoint, retired = time.time(), path, []
        while self._max_to_keep and len(self._times) > self._max_to_keep:
            when = self._times.pop(oldest := next(iter(self._times)))
            if self._hours and when - self._hours * 3600 >= self._preserved:
                self._preserved = when
            else:
                retired.append(oldest)
        if job.writes():
            times = list(self._times.values())
            folder.write_relative_state(self._directory, self.checkpoints, None, times, self._preserved)
            for old in retired:
                folder.remove_checkpoint(old)
        return path
