"""The monitored session in which an Estimator trains."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops import summary
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.estimator.config import RunConfig
from graphlift.training.estimator.spec import EstimatorSpec
from graphlift.training.monitoring.hooks import (
    LoggingTensorHook,
    NanTensorHook,
)
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.monitoring.recording import CheckpointSaverHook, CheckpointSaverListener
from graphlift.training.monitoring.session import MonitoredSession, MonitoredTrainingSession


def _is_loss(entry: Any) -> bool:
    op = entry.op
    return op.name == "loss" or (op.type == "ScalarSummary" and op.inputs[0].static.scalar("tag") == b"loss")


def training_session(
    spec: EstimatorSpec,
    config: RunConfig,
    hooks: list[SessionRunHook],
    listeners: list[CheckpointSaverListener],
) -> MonitoredSession:
    """A session with `hooks`, those of `spec`, and those that log, summarize and save."""
    graph = get_default_graph()
    if not any(map(_is_loss, graph.get_collection(GraphKeys.SUMMARIES))):
        summary.scalar("loss", spec.loss)
    graph.add_to_collection(GraphKeys.LOSSES, spec.loss)
    hooks = [*hooks, NanTensorHook(spec.loss)]
    if config.log_step_count_steps is not None:
        logged = {"loss": spec.loss, "step": get_global_step()}
        hooks.append(LoggingTensorHook(logged, every_n_iter=config.log_step_count_steps))
    hooks += spec.training_hooks
    if not (spec.scaffold.saver or graph.get_collection(GraphKeys.SAVERS)):
        saver = Saver(
            sharded=True,
            max_to_keep=config.keep_checkpoint_max,
            keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
            defer_build=True,
            save_relative_paths=True,
        )
        graph.add_to_collection(GraphKeys.SAVERS, saver)
    chief_hooks = list(spec.training_chief_hooks)
    savers = [hook for hook in [*hooks, *chief_hooks] if isinstance(hook, CheckpointSaverHook)]
    secs, steps = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
    if not savers and (secs or steps):
        savers.append(CheckpointSaverHook(config.model_dir, secs, steps, scaffold=spec.scaffold))
        chief_hooks.insert(0, savers[0])
    if listeners and not savers:
        raise ValueError(
            "There should be a CheckpointSaverHook to use saving_listeners. Please set one of the "
            "RunConfig.save_checkpoints_steps or RunConfig.save_checkpoints_secs."
        )
    for listener in listeners:
        if listener not in savers[0]._listeners:
            savers[0]._listeners.append(listener)
    return MonitoredTrainingSession(
        config.master,
        checkpoint_dir=config.model_dir,
        scaffold=spec.scaffold,
        hooks=hooks,
        chief_only_hooks=chief_hooks,
        save_checkpoint_secs=0,
        save_summaries_steps=config.save_summary_steps,
        config=config.session_config,
        log_step_count_steps=config.log_step_count_steps,
    )
