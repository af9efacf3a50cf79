"""An Estimator's model under a distribution strategy: a batch and a tower for each replica, and one spec."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.data.dataset import Dataset
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.inspection import fn_args
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.control.processes import ProcessBroadcast
from graphlift.training.distribute.replicas import Mirror, ReduceOp
from graphlift.training.distribute.strategies import InputContext
from graphlift.training.estimator.arguments import call_with_wanted
from graphlift.training.estimator.sources import Source
from graphlift.training.estimator.spec import EstimatorSpec, ModeKeys
from graphlift.training.monitoring.protocol import SessionRunHook


class _StartAsChiefHook(SessionRunHook):
    """Each process draws its own initial values."""

    def __init__(self, rank: int) -> None:
        self._rank = rank

    def begin(self) -> None:
        variables = [v for v in get_collection(GraphKeys.GLOBAL_VARIABLES) if not v.dtype.on_host]
        values = ProcessBroadcast.build(variables, root_rank=0, rank=self._rank).outputs
        self._copy = group([variable.assign(value) for variable, value in zip(variables, values)])

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._copy)


def with_input_context(input_fn: Any, mirror: Mirror) -> Any:
    """`input_fn`, with its `input_context` bound if it takes one."""
    if "input_context" not in fn_args(input_fn):
        return input_fn
    context = InputContext(mirror.processes, mirror.rank, mirror.total)
    return lambda mode, params, config: call_with_wanted(
        input_fn, mode=mode, params=params, config=config, input_context=context
    )


def build_mirrored(
    mirror: Mirror, dataset: Any, model: Callable[[Any, Any], EstimatorSpec], mode: str
) -> tuple[EstimatorSpec, list[SessionRunHook]]:
    """The hooks, scaffold, predictions and summaries are those of the first replica."""
    if not isinstance(dataset, Dataset):
        raise ValueError(
            f"input_fn must return a tf.data.Dataset under a distribution strategy, not {dataset}"
        )
    source = Source(dataset, mode)
    batches = [source.take() for _ in mirror.devices]
    specs = mirror.run(lambda index: model(*batches[index]))
    hooks = [*([_StartAsChiefHook(mirror.rank)] if mirror.processes > 1 else []), *source.hooks]
    how = mirror.loss_reduction if mode == ModeKeys.TRAIN else ReduceOp.MEAN
    [loss] = mirror.reduce(how, [[spec.loss for spec in specs]])
    if mode == ModeKeys.TRAIN:
        return specs[0]._replace(loss=loss, train_op=group([spec.train_op for spec in specs])), hooks
    metrics = {
        key: (value, group([spec.eval_metric_ops[key][1] for spec in specs]))
        for key, (value, _) in specs[0].eval_metric_ops.items()
    }
    return specs[0]._replace(loss=loss, eval_metric_ops=metrics), hooks
