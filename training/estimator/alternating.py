"""train_and_evaluate: trains, and evaluates and exports the checkpoints as they are written."""

from __future__ import annotations

import collections
import os
import time
from typing import Any, Self

from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.training.checkpoints.directory import checkpoints_iterator
from graphlift.training.estimator.estimator import Estimator
from graphlift.training.estimator.exporters import Exporter
from graphlift.training.hosts.servers import idle
from graphlift.training.monitoring.protocol import checked_hooks
from graphlift.training.monitoring.recording import CheckpointSaverListener
from graphlift.training.monitoring.timing import SecondOrStepTimer


def _check_input(input_fn: Any, name: str, steps: int | None) -> None:
    if not callable(input_fn):
        raise TypeError(f"`input_fn` must be callable, given: {input_fn}")
    if steps is not None and steps <= 0:
        raise ValueError(f"Must specify {name} > 0, given: {steps}")


def _checked_exporters(given: Any) -> tuple[Exporter, ...]:
    exporters = (given,) if isinstance(given, Exporter) else tuple(given or ())
    for exporter in exporters:
        if not isinstance(exporter, Exporter):
            raise TypeError(
                f"`exporters` must be an Exporter, an iterable of Exporter, or `None`, found {given}."
            )
        if not isinstance(exporter.name, str) or not exporter.name:
            raise ValueError(f"An Exporter must have a string name. Given: {exporter.name!r}")
    if len({exporter.name for exporter in exporters}) < len(exporters):
        raise ValueError(f"`exporters` must have unique names. Given: {[x.name for x in exporters]}")
    return exporters


class TrainSpec(collections.namedtuple("TrainSpec", "input_fn max_steps hooks")):
    """The arguments of the training."""

    def __new__(cls, input_fn: Any, max_steps: int | None = None, hooks: Any = None) -> Self:
        _check_input(input_fn, "max_steps", max_steps)
        return super().__new__(cls, input_fn, max_steps, checked_hooks(hooks))


class EvalSpec(
    collections.namedtuple("EvalSpec", "input_fn steps name hooks exporters start_delay_secs throttle_secs")
):
    """The arguments of each evaluation, and the least time between two.

    `start_delay_secs` concerns a separate evaluator task; in one process it has no effect, as in TensorFlow.
    """

    def __new__(
        cls,
        input_fn: Any,
        steps: int | None = 100,
        name: str | None = None,
        hooks: Any = None,
        exporters: Any = None,
        start_delay_secs: float = 120,
        throttle_secs: float = 600,
    ) -> Self:
        _check_input(input_fn, "steps", steps)
        if not isinstance(name, str | None):
            raise TypeError(f"`name` must be string, given: {name}")
        for argument, seconds in ("start_delay_secs", start_delay_secs), ("throttle_secs", throttle_secs):
            if seconds < 0:
                raise ValueError(f"Must specify {argument} >= 0, given: {seconds}")
        checked = checked_hooks(hooks), _checked_exporters(exporters)
        return super().__new__(cls, input_fn, steps, name, *checked, start_delay_secs, throttle_secs)


class _Evaluator(CheckpointSaverListener):
    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._timer = SecondOrStepTimer(every_secs=spec.throttle_secs)
        self._has_trained = False
        self.outcome: tuple[Any, Any] = None, None

    def after_save(self, session: Any, global_step_value: Any) -> None:
        if not self._has_trained:  # The first checkpoint is written before any step.
            self._has_trained = True
        elif self._timer.should_trigger_for_step(global_step_value):
            self._evaluate(global_step_value)
        else:
            logs.info(
                "Skip the current checkpoint eval due to throttle secs (%s secs).", self._spec.throttle_secs
            )

    def end(self, session: Any, global_step_value: Any) -> None:
        if global_step_value != self._timer.last_triggered_step():
            self._evaluate(global_step_value)

    def follow(self) -> None:
        """Evaluate the checkpoints that other processes write, up to that of the last step."""
        time.sleep(self._spec.start_delay_secs)
        for _ in checkpoints_iterator(self._estimator.model_dir, self._spec.throttle_secs):
            if self._evaluate(0):
                return

    def _evaluate(self, step: Any) -> bool:
        """Evaluate and export the latest checkpoint, and tell whether it is the final one."""
        estimator, spec = self._estimator, self._spec
        self._timer.update_last_triggered_step(step)
        if (checkpoint := estimator.latest_checkpoint()) is None:
            raise RuntimeError(f"There was no new checkpoint in {estimator.model_dir} after the training.")
        metrics = estimator.evaluate(
            input_fn=spec.input_fn,
            steps=spec.steps,
            hooks=spec.hooks,
            checkpoint_path=checkpoint,
            name=spec.name,
        )
        is_final = bool(self._max_steps and metrics[GraphKeys.GLOBAL_STEP] >= self._max_steps)
        exports = [
            exporter.export(
                estimator=estimator,
                export_path=os.path.join(estimator.model_dir, "export", exporter.name),
                checkpoint_path=checkpoint,
                eval_result=metrics,
                is_the_final_export=is_final,
            )
            for exporter in spec.exporters
        ]
        self.outcome = metrics, exports
        return is_final


def train_and_evaluate(estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec) -> tuple[Any, Any]:
    """The last evaluation's metrics, and what each exporter gave for it; two Nones if nothing was trained."""
    for name, value, kind in (
        ("estimator", estimator, Estimator),
        ("train_spec", train_spec, TrainSpec),
        ("eval_spec", eval_spec, EvalSpec),
    ):
        if not isinstance(value, kind):
            raise TypeError(f"`{name}` must have type `tf.estimator.{kind.__name__}`. Got: {type(value)}")
    config, evaluator = estimator.config, _Evaluator(estimator, eval_spec, train_spec.max_steps)
    if config.task_type == "ps":
        idle()
    if config.task_type == "evaluator":
        evaluator.follow()
        return evaluator.outcome
    if not config.cluster_spec:
        logs.info("Running training and evaluation locally (non-distributed).")
    logs.info(
        "Start train and evaluate loop. Each checkpoint is evaluated: save_checkpoints_steps %s or "
        "save_checkpoints_secs %s.",
        estimator.config.save_checkpoints_steps,
        estimator.config.save_checkpoints_secs,
    )
    estimator.train(
        input_fn=train_spec.input_fn,
        hooks=train_spec.hooks,
        max_steps=train_spec.max_steps,
        saving_listeners=[] if "evaluator" in config.cluster_spec.jobs else [evaluator],
    )
    return evaluator.outcome
