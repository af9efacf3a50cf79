"""The standard hooks that stop, feed, check and log a run. Those that write files are in `recording`."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.training.monitoring.protocol import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from graphlift.training.monitoring.timing import GlobalStepHook, SecondOrStepTimer


def _as_graph_element(obj: Any) -> Any:
    """The element of the default graph that `obj` is or names. The name of an op means its only output."""
    graph = get_default_graph()
    if not isinstance(obj, str):
        if getattr(obj, "graph", None) is not graph:
            raise ValueError(
                f"Passed {obj} should have graph attribute that is equal to current graph {graph}."
            )
        return obj
    if ":" in obj:
        return graph.as_graph_element(obj)
    tensor = graph.as_graph_element(f"{obj}:0")
    if len(tensor.op.outputs) > 1:
        raise ValueError(f"Name {obj} is ambiguous, as its op has several outputs: add `:0` or the like.")
    return tensor


class LoggingTensorHook(SessionRunHook):
    """Logs `tensors` (a dictionary by tag, or a list) every so many runs or seconds, or at the end."""

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        periods = (every_n_iter is not None) + (every_n_secs is not None)
        if periods == 2 or not (periods or at_end):
            raise ValueError(
                "either at_end and/or exactly one of every_n_iter and every_n_secs must be provided."
            )
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        self._tensors = tensors if isinstance(tensors, Mapping) else {entry: entry for entry in tensors}
        self._tag_order = sorted(tensors) if isinstance(tensors, Mapping) else list(self._tensors)
        self._formatter, self._log_at_end, self._periodic = formatter, at_end, bool(periods)
        self._timer = SecondOrStepTimer(every_n_secs, every_n_iter if periods else 1)

    def begin(self) -> None:
        self._timer.reset()
        self._iter_count = 0
        self._current_tensors = {tag: _as_graph_element(entry) for tag, entry in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._should_trigger = self._periodic and self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._current_tensors) if self._should_trigger else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._should_trigger:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Any) -> None:
        if self._log_at_end:
            self._log_tensors(session.run(self._current_tensors))

    def _log_tensors(self, tensor_values: dict[Any, Any]) -> None:
        seconds, _ = self._timer.update_last_triggered_step(self._iter_count)
        with np.printoptions(suppress=True):
            if self._formatter:
                logs.info(self._formatter(tensor_values))
                return
            line = ", ".join(f"{tag!s} = {tensor_values[tag]!s}" for tag in self._tag_order)
        logs.info("%s", line if seconds is None else f"{line} ({seconds:.3f} sec)")


class StopAtStepHook(GlobalStepHook):
    """Stops at the global step `last_step`, or `num_steps` after the one that the session starts with."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if num_steps is None and last_step is None:
            raise ValueError("One of num_steps or last_step must be specified.")
        if num_steps is not None and last_step is not None:
            raise ValueError("Only one of num_steps or last_step can be specified.")
        self._num_steps, self._last_step = num_steps, last_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None:
            self._last_step = session.run(self._global_step_tensor) + self._num_steps

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        if step >= self._last_step:
            run_context.request_stop()


class NanLossDuringTrainingError(RuntimeError):
    """The loss has become NaN."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises, or with `fail_on_nan_loss=False` stops, when the loss is NaN."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            level = logs.ERROR if self._fail_on_nan_loss else logs.WARN
            logs.log(level, "Model diverged with loss = NaN.")
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            run_context.request_stop()


class GlobalStepWaiterHook(GlobalStepHook):
    """Holds up each run until another thread has brought the global step to `wait_until_step`."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        if self._wait_until_step <= 0:
            return
        while (step := run_context.session.run(self._global_step_tensor)) < self._wait_until_step:
            message = "Waiting for global step %d before starting training. Current step is %d."
            logs.log_every_n(logs.INFO, message, 100, self._wait_until_step, step)
            time.sleep(0.5)


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` as the session ends, and keeps the result in `final_ops_values`."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Any) -> None:
        if self._final_ops is None:
            return
        try:
            self.final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)
        except (errors.OutOfRangeError, StopIteration):
            logs.warning(
                "The final ops asked for input after its end. A metric's value should be computed from "
                "variables alone, and only its update op from the input."
            )
            raise


class FeedFnHook(SessionRunHook):
    """Adds what `feed_fn()` gives to the feeds of each run."""

    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class StopAfterNEvalsHook(SessionRunHook):
    """Stops after `num_evals` runs; never if that is None."""

    counter: Any = None
    """The evaluation's step variable, if the model has one: by adding to it, a run counts for several."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals, self._log_progress = num_evals, log_progress

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._done = 0

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._done = self._done + 1 if self.counter is None else run_context.session.run(self.counter)
        limit = self._num_evals
        finished = limit is not None and self._done >= limit
        if self._log_progress and (finished or self._done % max((limit or 0) // 10, 1) == 0):
            logs.info("Evaluation [%s]", self._done if limit is None else f"{self._done}/{limit}")
        if finished:
            run_context.request_stop()
