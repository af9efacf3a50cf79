"""Saves a checkpoint when the process is asked to end, as that of a preempted machine is."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.runtime.hosts import job
from graphlift.training.monitoring.protocol import SessionRunArgs, SessionRunContext, SessionRunHook

_WORKERS = ("/job:localhost/replica:0/task:0",)


class GracefulShutdownHook(SessionRunHook):
    """Holds back the first SIGTERM until the step has ended, then saves, and calls `on_shutdown_hooks`.

    Each of those gets the run context, all workers and those that are to end, which are both this process.
    """

    def __init__(
        self,
        checkpoint_prefix: str,
        saver: Any = None,
        on_shutdown_hooks: Sequence[Callable[..., Any]] | None = None,
    ) -> None:
        self._prefix, self._saver, self._calls = checkpoint_prefix, saver, list(on_shutdown_hooks or ())
        self._earlier: Any = None
        self._asked = False

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._coord, self._step = coord, get_global_step(session.graph)
        savers = [self._saver] if self._saver else session.graph.get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            problem = f"it was given no saver, and the graph has {len(savers)}"
        elif job.count() > 1:
            problem = "the processes of a job would save at different steps"
        elif threading.current_thread() is not threading.main_thread():
            problem = "only the main thread gets signals"
        else:
            self._save = savers[0].save
            self._stop_listening()
            self._earlier = signal.signal(signal.SIGTERM, self._notice) or signal.SIG_DFL
            return
        logs.warning("GracefulShutdownHook does nothing, as %s.", problem)

    def _stop_listening(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._notice:
            signal.signal(signal.SIGTERM, self._earlier)

    def _notice(self, *_: object) -> None:
        self._stop_listening()
        # A session that failed has called no `end`, and will have no more steps.
        if self._coord.joined:
            signal.raise_signal(signal.SIGTERM)
        else:
            self._asked = True

    def after_run(self, run_context: SessionRunContext, run_values: Any) -> None:
        if self._asked:
            self._asked = False
            logs.info("Saving a checkpoint to %s, as the process was asked to end.", self._prefix)
            self._save(run_context.session, self._prefix, global_step=self._step)
            for call in self._calls:
                call(run_context, _WORKERS, _WORKERS)

    def end(self, session: Any) -> None:
        self._stop_listening()
        self.after_run(SessionRunContext(SessionRunArgs(None), session), None)


class ShutdownLameWorkers:
    """Lets the SIGTERM that was held back take its course. No other worker is waited for."""

    def __init__(self, timeout_ms: int | None = None) -> None:
        """`timeout_ms` is a hint."""

    def __call__(self, run_context: SessionRunContext, all_workers: Any, lame_workers: Any) -> None:
        if lame_workers:
            signal.raise_signal(signal.SIGTERM)
