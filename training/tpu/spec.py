"""TPUEstimatorSpec, whose metrics and host call are functions with the tensors to call them on."""

from __future__ import annotations

import collections
from typing import Any, Self

from graphlift.frontend import nest
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.inspection import fn_args, getfullargspec
from graphlift.training.estimator.spec import EstimatorSpec
from graphlift.training.monitoring.protocol import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    checked_hooks,
)

_HOOKS = "training_hooks", "evaluation_hooks", "prediction_hooks"


def _check_call(name: str, call: Any) -> None:
    if not isinstance(call, tuple | list):
        raise ValueError(f"{name} should be tuple or list")
    if len(call) != 2:
        raise ValueError(f"{name} should have two elements.")
    function, tensors = call
    if not callable(function):
        raise TypeError(f"{name}[0] should be callable.")
    if not isinstance(tensors, tuple | list | dict):
        raise ValueError(f"{name}[1] should be tuple or list, or dict.")
    names = fn_args(function)
    if not isinstance(tensors, dict) and not getfullargspec(function).varargs and len(tensors) != len(names):
        raise RuntimeError(
            f"In TPUEstimatorSpec.{name}, length of tensors {len(tensors)} does not match "
            f"method args of the function, which takes {len(names)}."
        )


def call_on_host(function: Any, tensors: Any) -> Any:
    """Build a host call, or the metrics."""
    with get_default_graph().device("/cpu:0"):
        return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


class _HostCallHook(SessionRunHook):
    def __init__(self, ops: Any, period: int) -> None:
        self._ops, self._period, self._runs = [op for op in nest.flatten(ops) if op is not None], period, 0

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._runs += 1
        return None if (self._runs - 1) % self._period else SessionRunArgs(self._ops)


class TPUEstimatorSpec(
    collections.namedtuple(
        "TPUEstimatorSpec",
        "mode predictions loss train_op eval_metrics export_outputs scaffold_fn host_call training_hooks "
        "evaluation_hooks prediction_hooks",
    )
):
    """As EstimatorSpec, but `eval_metrics` and `host_call` are pairs of a function and its arguments."""

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metrics: Any = None,
        export_outputs: Any = None,
        scaffold_fn: Any = None,
        host_call: Any = None,
        training_hooks: Any = None,
        evaluation_hooks: Any = None,
        prediction_hooks: Any = None,
    ) -> Self:
        for name, call in ("eval_metrics", eval_metrics), ("host_call", host_call):
            if call is not None:
                _check_call(name, call)
        given = locals()
        return super().__new__(
            cls, *[checked_hooks(given[x]) if x in _HOOKS else given[x] for x in cls._fields]
        )

    def as_estimator_spec(self, host_call_every_n_steps: int = 1) -> EstimatorSpec:
        """The EstimatorSpec that comes of calling the functions. A hook runs the ops of the host call."""
        metrics = call_on_host(*self.eval_metrics) if self.eval_metrics else None
        added = (
            [_HostCallHook(call_on_host(*self.host_call), host_call_every_n_steps)] if self.host_call else []
        )
        hooks: dict[str, Any] = {name: [*getattr(self, name), *added] for name in _HOOKS}
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            eval_metric_ops=metrics,
            export_outputs=self.export_outputs,
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            **hooks,
        )
