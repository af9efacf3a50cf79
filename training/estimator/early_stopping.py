"""Hooks that end the training on what its recorded evaluations show."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from graphlift.frontend import logs
from graphlift.training.estimator.estimator import Estimator
from graphlift.training.estimator.results import read_eval_metrics
from graphlift.training.monitoring.protocol import SessionRunContext, SessionRunHook
from graphlift.training.monitoring.timing import GlobalStepHook, SecondOrStepTimer

History = list[tuple[int, float]]
Comparison = Callable[[float, float], bool]


class _StopWhen(GlobalStepHook):
    def __init__(self, predicate: Callable[[], bool], timer: SecondOrStepTimer) -> None:
        self._predicate, self._timer = predicate, timer

    def _after_step(self, run_context: SessionRunContext, step: Any) -> None:
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._predicate():
                logs.info("Requesting early stopping at global step %d", step)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that asks `should_stop_fn()` periodically. To count in steps, pass `run_every_secs=None`."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"`estimator` must have type `tf.estimator.Estimator`. Got: {type(estimator)}")
    if run_every_secs is not None and run_every_steps is not None:
        raise ValueError("Only one of `run_every_secs` and `run_every_steps` must be set.")
    if not callable(should_stop_fn):
        raise TypeError("`should_stop_fn` must be callable.")
    return _StopWhen(should_stop_fn, SecondOrStepTimer(run_every_secs, run_every_steps))


def _crossed(history: History, threshold: float, beats: Comparison) -> str | None:
    for step, value in history:
        if beats(value, threshold):
            return f"has value {value} at step {step}, which is past the threshold {threshold}"
    return None


def _stalled(history: History, patience: int, beats: Comparison) -> str | None:
    best_step, best = history[0] if history else (0, 0.0)
    for step, value in history:
        if beats(value, best):
            best_step, best = step, value
        if step - best_step >= patience:
            return f"has not improved for {step - best_step} steps"
    return None


def _watching(
    test: Callable[..., str | None],
    beats: Comparison,
    limit: float,
    estimator: Estimator,
    metric_name: str,
    eval_dir: Any,
    min_steps: int,
    *period: Any,
) -> SessionRunHook:
    def should_stop() -> bool:
        recorded = read_eval_metrics(eval_dir or estimator.eval_dir()).items()
        reason = test(
            [(step, found[metric_name]) for step, found in recorded if step >= min_steps], limit, beats
        )
        if reason:
            logs.info('The metric "%s" %s, so the training will stop.', metric_name, reason)
        return bool(reason)

    return make_early_stopping_hook(estimator, should_stop, *period)


def _threshold_hook(beats: Comparison, word: str) -> Callable[..., SessionRunHook]:
    def make(
        estimator: Estimator,
        metric_name: str,
        threshold: float,
        eval_dir: Any = None,
        min_steps: int = 0,
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
    ) -> SessionRunHook:
        arguments = estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps
        return _watching(_crossed, beats, threshold, *arguments)

    make.__doc__ = f"A hook that stops once an evaluation from `min_steps` on is {word} than `threshold`."
    return make


stop_if_higher_hook = _threshold_hook(operator.gt, "higher")
stop_if_lower_hook = _threshold_hook(operator.lt, "lower")


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops once the metric's highest value is so many steps old."""
    arguments = estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps
    return _watching(_stalled, operator.gt, max_steps_without_increase, *arguments)


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops once the metric's lowest value is so many steps old."""
    arguments = estimator, metric_name, eval_dir, min_steps, run_every_secs, run_every_steps
    return _watching(_stalled, operator.lt, max_steps_without_decrease, *arguments)
