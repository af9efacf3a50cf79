"""ModeKeys, and EstimatorSpec: what a model function returns."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.export.outputs import get_export_outputs
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.training.monitoring.protocol import checked_hooks
from graphlift.training.monitoring.scaffold import Scaffold

LOSS_METRIC_KEY = "loss"
AVERAGE_LOSS_METRIC_KEY = "average_loss"


class ModeKeys:
    """The three things that a model function is called for."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"


class LearnModeKeys:
    """The modes as contrib.learn names them."""

    TRAIN, EVAL, INFER = ModeKeys.TRAIN, ModeKeys.EVAL, ModeKeys.PREDICT

    @classmethod
    def validate(cls, key: str) -> None:
        """Raise ValueError unless `key` is a mode."""
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"Invalid mode {key}.")


def _check(name: str, value: Any, kinds: Any = Operators, wanted: str = "Tensor") -> None:
    if not isinstance(value, kinds):
        raise TypeError(f"{name} must be {wanted}, given: {value}")
    if value.graph is not get_default_graph():
        raise ValueError(
            f"{name} must be from the default graph, but {value} is not. "
            "Build it inside the model function, which is called in a new graph each time."
        )


def _check_runnable(name: str, value: Any) -> None:
    _check(name, value, Operators | Operation, "Operation or Tensor")


def _scalar_loss(loss: Any) -> Any:
    _check("loss", loss)
    if loss.shape.num_elements() not in (None, 1):
        raise ValueError(f"Loss must be scalar, given: {loss}")
    return loss if loss.shape.ndims == 0 else reshape(loss, [])


def _checked_predictions(predictions: Any) -> Any:
    if predictions is None:
        return {}
    named = predictions if isinstance(predictions, dict) else {None: predictions}
    for key, value in named.items():
        _check("predictions" if key is None else f"predictions[{key}]", value, Operators | SparseTensor)
    return predictions


def _checked_metrics(metrics: Any) -> Any:
    if not isinstance(metrics, Mapping | None):
        raise TypeError(f"eval_metric_ops must be a dict, given: {metrics}")
    for key, pair in (metrics or {}).items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(
                f"Values of eval_metric_ops must be (metric_value, update_op) tuples, "
                f"given: {pair} for key: {key}"
            )
        for part in nest.flatten(pair):
            _check_runnable(f"eval_metric_ops[{key}]", part)
    return metrics or {}


class EstimatorSpec(
    collections.namedtuple(
        "EstimatorSpec",
        "mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks training_hooks "
        "scaffold evaluation_hooks prediction_hooks",
    )
):
    """A model's ops. TRAIN needs `loss` and `train_op`, EVAL `loss`, and PREDICT `predictions`."""

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metric_ops: Any = None,
        export_outputs: Any = None,
        training_chief_hooks: Any = None,
        training_hooks: Any = None,
        scaffold: Scaffold | None = None,
        evaluation_hooks: Any = None,
        prediction_hooks: Any = None,
    ) -> EstimatorSpec:
        if train_op is not None:
            _check_runnable("train_op", train_op)
        elif mode == ModeKeys.TRAIN:
            raise ValueError("Missing train_op.")
        if loss is None and mode in (ModeKeys.TRAIN, ModeKeys.EVAL):
            raise ValueError("Missing loss.")
        if predictions is None and mode == ModeKeys.PREDICT:
            raise ValueError("Missing predictions.")
        if not isinstance(scaffold, Scaffold | None):
            raise TypeError(f"scaffold must be tf.train.Scaffold. Given: {scaffold}")
        predictions = _checked_predictions(predictions)
        if mode == ModeKeys.PREDICT:
            export_outputs = get_export_outputs(export_outputs, predictions)
        fields = (
            mode,
            predictions,
            None if loss is None else _scalar_loss(loss),
            train_op,
            _checked_metrics(eval_metric_ops),
            export_outputs,
            checked_hooks(training_chief_hooks),
            checked_hooks(training_hooks),
            scaffold or Scaffold(),
            checked_hooks(evaluation_hooks),
            checked_hooks(prediction_hooks),
        )
        return tuple.__new__(cls, fields)

    def _replace(self, **kwds: Any) -> EstimatorSpec:
        """A copy with other fields, checked as a new one is."""
        if kwds.get("mode", self.mode) != self.mode:
            raise ValueError("mode of EstimatorSpec cannot be changed.")
        return EstimatorSpec(**self._asdict() | kwds)
