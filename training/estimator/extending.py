"""Additions to a finished Estimator: more metrics, forwarded features, and evaluation during training."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.export.outputs import PredictOutput
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.inspection import fn_args
from graphlift.frontend.ops.sparse.conversion import sparse_tensor_to_dense
from graphlift.frontend.variables.collections import global_variables
from graphlift.training.estimator.arguments import call_with_wanted
from graphlift.training.estimator.estimator import Estimator, Hooks
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys
from graphlift.training.monitoring.hooks import StopAtStepHook
from graphlift.training.monitoring.protocol import (
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    checked_hooks,
)
from graphlift.training.monitoring.scaffold import Scaffold


def _extended(estimator: Estimator, changed_mode: str, change: Callable[..., EstimatorSpec]) -> Estimator:
    """An Estimator over the same directory, whose spec for one mode passes through `change`."""

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        return change(spec, features, labels, config) if mode == changed_mode else spec

    return Estimator(model_fn, config=estimator.config, warm_start_from=estimator._warm_start_settings)


def add_metrics(estimator: Estimator, metric_fn: Callable[..., Any]) -> Estimator:
    """An Estimator that also reports `metric_fn` of any of features, labels, predictions and config."""
    if unknown := sorted({*fn_args(metric_fn)} - {"features", "labels", "predictions", "config"}):
        raise ValueError(f"metric_fn ({metric_fn}) has following not expected args: {unknown}")

    def change(spec: EstimatorSpec, features: Any, labels: Any, config: Any) -> EstimatorSpec:
        offered = {"features": features, "labels": labels, "predictions": spec.predictions, "config": config}
        return spec._replace(
            eval_metric_ops={**spec.eval_metric_ops, **call_with_wanted(metric_fn, **offered)}
        )

    return _extended(estimator, ModeKeys.EVAL, change)


def forward_features(estimator: Estimator, keys: Any = None, sparse_default_values: Any = None) -> Estimator:
    """An Estimator whose predictions include the features `keys`; by default all of them."""
    keys = [keys] if isinstance(keys, str) else keys
    if keys is not None and not (isinstance(keys, list | tuple) and all(isinstance(x, str) for x in keys)):
        raise TypeError(f"keys should be either a string or a list of strings. Given: {keys}")

    def forwarded(key: str, features: Any) -> Any:
        if key not in features:
            raise ValueError(f"keys should be exist in features. Key {key!r} is not among {list(features)}.")
        if not isinstance(features[key], SparseTensor):
            return features[key]
        if key not in (sparse_default_values or {}):
            raise ValueError(f"Feature {key!r} is sparse, so it needs an entry in sparse_default_values.")
        return sparse_tensor_to_dense(features[key], sparse_default_values[key])

    def change(spec: EstimatorSpec, features: Any, labels: Any, config: Any) -> EstimatorSpec:
        if not isinstance(spec.predictions, dict):
            raise ValueError(
                f"Predictions should be a dict to be able to forward features: {spec.predictions}"
            )
        added = {key: forwarded(key, features) for key in (features if keys is None else keys)}
        if both := sorted(added.keys() & spec.predictions.keys()):
            raise ValueError(f"Cannot forward feature key {both}, since it does exist in predictions.")
        outputs = {
            name: PredictOutput(output.outputs | added)
            if name in ("predict", "serving_default") and isinstance(output, PredictOutput)
            else output
            for name, output in spec.export_outputs.items()
        }
        return spec._replace(predictions=spec.predictions | added, export_outputs=outputs)

    return _extended(estimator, ModeKeys.PREDICT, change)


def make_stop_at_checkpoint_step_hook(
    estimator: Estimator, last_step: int, wait_after_file_check_secs: float = 30
) -> SessionRunHook:
    """A hook that stops at `last_step`. The wait is for tasks other than the chief, and there are none."""
    return StopAtStepHook(last_step=last_step)


class InMemoryEvaluatorHook(SessionRunHook):
    """Evaluates the training's variables, with no checkpoint: at its start, periodically, and at its end."""

    def __init__(
        self,
        estimator: Estimator,
        input_fn: Any,
        steps: int | None = None,
        hooks: Hooks = None,
        name: str | None = None,
        every_n_iter: int = 100,
    ) -> None:
        if every_n_iter is None or every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        self._estimator, self._input_fn, self._steps, self._name = estimator, input_fn, steps, name
        self._hooks, self._every_n_iter = checked_hooks(hooks), every_n_iter

    def begin(self) -> None:
        self._runs = 0

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._evaluate(session)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._runs += 1
        if self._runs % self._every_n_iter == 0:
            self._evaluate(run_context.session)

    def end(self, session: Any) -> None:
        self._evaluate(session)

    def _evaluate(self, training: Any) -> None:
        trained = {
            variable.name: variable for variable in training.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        }

        def copy_variables(scaffold: Scaffold, session: Any) -> None:
            for variable in global_variables():
                if variable.name in trained:
                    session.variable_store.put(variable.op, training.run(trained[variable.name]))

        with self._estimator._new_graph():
            spec, hooks = self._estimator._build(self._input_fn, ModeKeys.EVAL)
            if spec.scaffold.saver or spec.scaffold.init_fn:
                raise ValueError("InMemoryEvaluator does not support custom saver or init_fn")
            scaffold = Scaffold(init_fn=copy_variables, copy_from_scaffold=spec.scaffold)
            self._estimator._evaluate(spec, scaffold, [*hooks, *self._hooks], self._steps, None, self._name)
