"""Supervisor: the older way to a ready session, with threads that save and summarize by the clock."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorboard.compat.proto.event_pb2 import SessionLog

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.frontend.variables.collections import global_variables
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.coordinator import Coordinator, LooperThread
from graphlift.training.monitoring.creation import SessionManager
from graphlift.training.monitoring.recording import record_graph, scalar_summary
from graphlift.training.monitoring.scaffold import STANDARD_PARTS
from graphlift.training.monitoring.timing import SecondOrStepTimer
from graphlift.training.summary_writer import FileWriter

USE_DEFAULT = 0
_PARTS = STANDARD_PARTS | {
    "saver": (GraphKeys.SAVERS, lambda: Saver() if global_variables() else None),
    "ready_for_local_init_op": (GraphKeys.READY_FOR_LOCAL_INIT_OP, lambda: None),
}


def _is_default(value: Any) -> bool:
    return type(value) is int and value == USE_DEFAULT


def _part(name: str, given: Any) -> Any:
    """What was given, or for USE_DEFAULT the first in the part's collection, or else a new one."""
    if not _is_default(given):
        return given
    graph, (key, build) = get_default_graph(), _PARTS[name]
    if not graph.get_collection(key) and (built := build()) is not None:
        graph.add_to_collection(key, built)
    return next(iter(graph.get_collection(key)), None)


class Supervisor:
    """Finalizes the graph. For each op or helper, None turns it off, and USE_DEFAULT finds or builds one."""

    USE_DEFAULT = USE_DEFAULT

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: Any = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Any], Any] | None = None,
        local_init_run_options: Any = None,
    ) -> None:
        self._graph = graph or get_default_graph()
        with self._graph.as_default():
            self.ready_op, self.saver = _part("ready_op", ready_op), _part("saver", saver)
            self.ready_for_local_init_op = _part("ready_for_local_init_op", ready_for_local_init_op)
            self.init_op, self.summary_op = _part("init_op", init_op), _part("summary_op", summary_op)
            local_init_op = _part("local_init_op", local_init_op)
            self.global_step = get_global_step() if _is_default(global_step) else global_step
        self.is_chief, self.init_feed_dict, self._init_fn = is_chief, init_feed_dict, init_fn
        self.coord, self._stop_grace_secs = Coordinator(), stop_grace_secs
        self.save_summaries_secs, self.save_model_secs = save_summaries_secs, save_model_secs
        self._logdir = logdir if is_chief else None
        self.save_path = os.path.join(self._logdir, checkpoint_basename) if self._logdir else None
        if _is_default(summary_writer):
            summary_writer = FileWriter(self._logdir) if self._logdir else None
        self.summary_writer: Any = summary_writer if is_chief else None
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            self._graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self.request_stop = self.RequestStop = self.coord.request_stop
        self.should_stop = self.ShouldStop = self.coord.should_stop
        self.stop_on_exception = self.StopOnException = self.coord.stop_on_exception
        self.wait_for_stop = self.WaitForStop = self.coord.wait_for_stop
        self._graph_is_recorded = False
        self._graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Any:
        """A session restored from `logdir` or initialized, by default with all of its threads started."""
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
        if self.is_chief:
            session = self.session_manager.prepare_session(
                master,
                init_op=self.init_op,
                saver=self.saver,
                checkpoint_dir=self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            writer = None if self._graph_is_recorded else self.summary_writer
            if self._logdir or writer:
                record_graph(self._graph, self.saver, self._logdir, writer)
            self._graph_is_recorded = True
        else:
            session = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            if self.is_chief:
                logs.info("Starting standard services.")
                self.start_standard_services(session)
            logs.info("Starting queue runners.")
            self.start_queue_runners(session)
        return session

    def _step(self, session: Any) -> Any:
        return None if self.global_step is None else session.run(self.global_step)

    def _log_event(self, step: Any, **fields: Any) -> None:
        if self.summary_writer:
            self.summary_writer.add_session_log(SessionLog(**fields), step)

    def _summarize(self, session: Any) -> None:
        summary, step = session.run(self.summary_op), self._step(session)
        logs.info("Recording summary at step %s.", step)
        self.summary_writer.add_summary(summary, step)

    def _count_steps(self, session: Any, timer: SecondOrStepTimer) -> None:
        step, tag = self._step(session), f"{self.global_step.op.name}/sec"
        seconds, steps = timer.update_last_triggered_step(step)
        rate = steps / seconds if seconds else 0.0
        self.summary_writer.add_summary(scalar_summary({tag: rate}), step)
        logs.log_first_n(logs.INFO, "%s: %g", 10, tag, rate)

    def _save(self, session: Any) -> None:
        logs.info("Saving checkpoint to path %s", self.save_path)
        step = self._step(session)
        self.saver.save(session, self.save_path, global_step=step)
        if step is not None:
            self._log_event(step, status=SessionLog.CHECKPOINT, checkpoint_path=self.save_path)

    def start_standard_services(self, sess: Any) -> list[LooperThread] | None:
        """Start the threads that write summaries, the step rate and checkpoints."""
        if not self.is_chief:
            raise RuntimeError("Only chief supervisor can start standard services.")
        if not self._logdir:
            logs.warning("Standard services need a 'logdir' passed to the SessionManager")
            return None
        threads, period = [], self.save_summaries_secs
        if self.global_step is not None:
            self._log_event(self._step(sess), status=SessionLog.START)
        if period and self.summary_writer:
            if self.summary_op is not None:
                threads.append(self.loop(period, self._summarize, (sess,)))
            if self.global_step is not None:
                threads.append(self.loop(period, self._count_steps, (sess, SecondOrStepTimer(period))))
        if self.saver and self.save_model_secs:
            threads.append(self.loop(self.save_model_secs, self._save, (sess,)))
        return threads

    def start_queue_runners(self, sess: Any, queue_runners: Any = None) -> list[threading.Thread]:
        """Start the threads of these queue runners, by default all those of the graph."""
        runners = (
            self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        )
        return [
            thread for runner in runners for thread in runner.create_threads(sess, self.coord, True, True)
        ]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        """Start a thread that calls `target` periodically until the supervisor stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self, threads: Any = None, close_summary_writer: bool = True, ignore_live_threads: bool = False
    ) -> None:
        """Stop the threads and wait for them. Raises the first error that was reported."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self._log_event(None, status=SessionLog.STOP)
                self.summary_writer.close()
                self._graph_is_recorded = False

    def summary_computed(self, sess: Any, summary: Any, global_step: Any = None) -> None:
        """Write a summary that the program has computed itself."""
        if not self.summary_writer:
            raise RuntimeError("Writing a summary requires a summary writer.")
        self.summary_writer.add_summary(summary, self._step(sess) if global_step is None else global_step)

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Any]:
        """A prepared session, which is stopped and closed after the block. The end of input is no error."""
        with contextlib.ExitStack() as closing:
            try:
                session = self.prepare_or_wait_for_session(
                    master, config, start_standard_services=start_standard_services
                )
                closing.callback(session.close)
                yield session
            except Exception as error:
                self.request_stop(error)
            finally:
                self.stop(close_summary_writer=close_summary_writer)

    PrepareSession, StartStandardServices = prepare_or_wait_for_session, start_standard_services
    StartQueueRunners, Loop, Stop, SummaryComputed = start_queue_runners, loop, stop, summary_computed


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., Any],
    args: Any = None,
    kwargs: Any = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, ...)` until the supervisor stops. An AbortedError brings a new session."""
    while True:
        with contextlib.suppress(errors.AbortedError):
            with supervisor.managed_session(master) as session:
                while not supervisor.should_stop():
                    train_step_fn(session, *(args or ()), **(kwargs or {}))
            return
