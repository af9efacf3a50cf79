"""A hook that keeps the positions of a graph's iterators in checkpoints of their own."""

from __future__ import annotations

import os
from typing import Any

from graphlift.frontend.data.iterators import GLOBAL_ITERATORS
from graphlift.frontend.data.saving import SavedIterator
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.training.checkpoints.directory import latest_checkpoint
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.monitoring.protocol import SessionRunContext, SessionRunHook, SessionRunValues
from graphlift.training.monitoring.timing import SecondOrStepTimer


class CheckpointInputPipelineHook(SessionRunHook):
    """Makes an Estimator's training go on in its input where it stopped. It saves as often as the model."""

    def __init__(self, estimator: Any) -> None:
        self._config, self._folder = estimator.config, estimator.model_dir
        is_shared = self._config.num_worker_replicas > 1
        self._name = f"input_{self._config.task_type}_{self._config.task_id}" if is_shared else "input"

    def begin(self) -> None:
        self._saver, self._step = (
            Saver(list(map(SavedIterator, get_collection(GLOBAL_ITERATORS)))),
            get_global_step(),
        )
        period = self._config.save_checkpoints_secs, self._config.save_checkpoints_steps
        self._timer = SecondOrStepTimer(*period) if any(period) else None

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._is_restored = False  # That waits for the hook that initializes the iterators.

    def before_run(self, run_context: SessionRunContext) -> None:
        if not self._is_restored:
            if found := latest_checkpoint(self._folder, f"checkpoint_{self._name}"):
                self._saver.restore(run_context.session, found)
            if self._timer:
                self._timer.update_last_triggered_step(run_context.session.run(self._step))
            self._is_restored = True

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer and self._timer.should_trigger_for_step(step := run_context.session.run(self._step)):
            self._timer.update_last_triggered_step(step)
            self.end(run_context.session)

    def end(self, session: Any) -> None:
        if self._is_restored:
            path = os.path.join(self._folder, f"{self._name}.ckpt")
            self._saver.save(session, path, self._step, f"checkpoint_{self._name}", write_meta_graph=False)
