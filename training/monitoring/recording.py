"""The standard hooks that write files: checkpoints, summaries, the step rate and profiles."""

from __future__ import annotations

import gzip
import os
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import jax
from tensorboard.compat.proto.event_pb2 import SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from graphlift.formats import files
from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.serialization.graph_files import write_graph
from graphlift.frontend.serialization.meta_graphs import export_meta_graph
from graphlift.runtime.hosts import job
from graphlift.training.monitoring.protocol import SessionRunArgs, SessionRunContext, SessionRunValues
from graphlift.training.monitoring.timing import GlobalStepHook, SecondOrStepTimer
from graphlift.training.summary_writer import FileWriterCache


def scalar_summary(values: Mapping[str, Any]) -> Summary:
    """A Summary of numbers by tag."""
    return Summary(value=[{"tag": tag, "simple_value": float(value)} for tag, value in values.items()])


def record_graph(graph: Any, saver: Any, directory: Any, writer: Any) -> None:
    """Write `graph.pbtxt` into `directory`, and the graph and meta graph to `writer`, if given."""
    if not job.writes():
        return
    graph_def = graph.as_graph_def(add_shapes=True)
    if directory:
        write_graph(graph_def, directory, "graph.pbtxt")
    if writer:
        writer.add_graph(graph_def)
        writer.add_meta_graph(
            export_meta_graph(graph=graph, graph_def=graph_def, saver_def=saver.saver_def if saver else None)
        )


class CheckpointSaverListener:
    """Is told of each checkpoint that a CheckpointSaverHook writes."""

    def begin(self) -> None:
        """Called once, while ops can still be added to the graph."""

    def before_save(self, session: Any, global_step_value: Any) -> None:
        """Called before a checkpoint is written."""

    def after_save(self, session: Any, global_step_value: Any) -> Any:
        """Called when it is complete. A true result stops the training."""

    def end(self, session: Any, global_step_value: Any) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(GlobalStepHook):
    """Saves when the session starts, every so many seconds or steps, and when it ends."""

    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> None:
        logs.info("Create CheckpointSaverHook.")
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._checkpoint_dir, self._saver, self._scaffold = checkpoint_dir, saver, scaffold
        self._save_path = os.path.join(checkpoint_dir, checkpoint_basename)
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._listeners = list(listeners or ())

    def begin(self) -> None:
        super().begin()
        # The cached writer may be from before the directory was deleted.
        files.makedirs(self._checkpoint_dir)
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        record_graph(session.graph, self._get_saver(), self._checkpoint_dir, self._summary_writer)
        step = session.run(self._global_step_tensor)
        self._save(session, step)
        self._timer.update_last_triggered_step(step)

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._save(run_context.session, step):
                run_context.request_stop()

    def end(self, session: Any) -> None:
        step = session.run(self._global_step_tensor)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Any, step: Any) -> bool:
        """Write a checkpoint, and tell whether a listener wants to stop."""
        logs.info("Saving checkpoints for %d into %s.", step, self._save_path)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._get_saver().save(session, self._save_path, global_step=step)
        entry = SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self._save_path)
        self._summary_writer.add_session_log(entry, step)
        stopping = [listener for listener in self._listeners if listener.after_save(session, step)]
        for listener in stopping:
            logs.info("A CheckpointSaverListener requested that training be stopped. listener: %s", listener)
        return bool(stopping)

    def _get_saver(self) -> Any:
        if self._saver is not None or self._scaffold is not None:
            return self._saver or self._scaffold.saver
        savers = get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            count = "More than one item" if savers else "No items"
            raise RuntimeError(f"{count} in collection savers. Give CheckpointSaverHook the saver to use.")
        self._saver = savers[0]
        return self._saver


class _SummaryHook(GlobalStepHook):
    """A periodic hook that writes to `summary_writer`, or else to the shared writer of `output_dir`."""

    def __init__(self, steps: int | None, secs: float | None, output_dir: Any, summary_writer: Any) -> None:
        self._timer = SecondOrStepTimer(secs, steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer

    def begin(self) -> None:
        super().begin()
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)


class StepCounterHook(_SummaryHook):
    """Logs, and records as a summary, the global steps per second."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        if (every_n_steps is None) == (every_n_secs is None):
            raise ValueError("exactly one of every_n_steps and every_n_secs should be provided.")
        super().__init__(every_n_steps, every_n_secs, output_dir, summary_writer)
        self._last_global_step = None

    def begin(self) -> None:
        super().begin()
        self._summary_tag = f"{self._global_step_tensor.op.name}/sec"

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        if self._timer.should_trigger_for_step(step):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds:
                self._log_and_record(steps, seconds, step)
        if step == self._last_global_step:
            message = (
                "It seems that global step (tf.train.get_global_step) has not been increased: "
                "it is still %s. Pass it to Optimizer.minimize or apply_gradients."
            )
            logs.log_first_n(logs.WARN, message, 5, step)
        self._last_global_step = step

    def _log_and_record(self, elapsed_steps: Any, elapsed_time: float, global_step: Any) -> None:
        self._report(self._summary_tag, elapsed_steps / elapsed_time, global_step)

    def _report(self, tag: str, rate: float, step: Any) -> None:
        logs.info("%s: %g", tag, rate)
        if self._summary_writer is not None:
            self._summary_writer.add_summary(scalar_summary({tag: rate}), step)


class SummarySaverHook(_SummaryHook):
    """Writes `summary_op` (one or a list), or the scaffold's, at the first step and periodically after."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        super().__init__(save_steps, save_secs, output_dir, summary_writer)
        self._scaffold, self._summary_op = scaffold, summary_op

    def begin(self) -> None:
        super().begin()
        self._next_step: Any = None

    def _get_summary_op(self) -> list[Any] | None:
        found = self._scaffold.summary_op if self._summary_op is None else self._summary_op
        return found if isinstance(found, list | None) else [found]

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        fetches = {"global_step": self._global_step_tensor}
        self._request_summary = self._next_step is None or self._timer.should_trigger_for_step(
            self._next_step
        )
        if self._request_summary and (summaries := self._get_summary_op()):
            fetches["summary"] = summaries
        return SessionRunArgs(fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._summary_writer:
            return
        step = self._step_after(run_context, run_values.results["global_step"])
        if self._next_step is None:  # TensorBoard drops the later events of a run that was cut short.
            self._summary_writer.add_session_log(SessionLog(status=SessionLog.START), step)
        if self._request_summary:
            self._timer.update_last_triggered_step(step)
            for summary in run_values.results.get("summary", ()):
                self._summary_writer.add_summary(summary, step)
        self._next_step = step + 1

    def end(self, session: Any = None) -> None:
        if self._summary_writer:
            self._summary_writer.flush()


class ProfilerHook(GlobalStepHook):
    """Periodically writes JAX's profile of one step, as `timeline-STEP.json` in Chrome's trace format.

    `show_dataflow` and `show_memory` are hints.
    """

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir = output_dir
        self._next_step: Any = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        due = self._next_step is not None and self._timer.should_trigger_for_step(self._next_step)
        if due and self._scratch is None:
            self._scratch = tempfile.TemporaryDirectory()
            jax.profiler.start_trace(self._scratch.name)
        return super().before_run(run_context)

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        if self._next_step is None:  # The first step, which compiles, is never traced, but it counts.
            self._timer.update_last_triggered_step(step - 1)
        elif self._scratch:
            self._timer.update_last_triggered_step(step)
        if trace := self._finish_trace():
            path = os.path.join(self._output_dir, f"timeline-{step}.json")
            logs.info("Saving timeline for %d into '%s'.", step, path)
            files.makedirs(self._output_dir or ".")
            files.atomic_write_string_to_file(path, trace)
        self._next_step = step + 1

    def end(self, session: Any) -> None:
        self._finish_trace()

    def _finish_trace(self) -> bytes | None:
        scratch, self._scratch = self._scratch, None
        if scratch is None:
            return None
        with scratch as folder:
            jax.profiler.stop_trace()
            return gzip.decompress(next(pathlib.Path(folder).rglob("*.trace.json.gz")).read_bytes())
