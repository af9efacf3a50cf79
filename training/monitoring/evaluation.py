"""Evaluates a checkpoint, or each new one, by running update ops until a hook or the input stops them."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes, logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.ops.summary import merge_all
from graphlift.frontend.optimizers.global_step import get_or_create_global_step
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import get_local_variable
from graphlift.training.checkpoints.directory import checkpoints_iterator
from graphlift.training.monitoring.creation import ChiefSessionCreator
from graphlift.training.monitoring.hooks import FinalOpsHook, StopAfterNEvalsHook
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.monitoring.scaffold import Scaffold
from graphlift.training.monitoring.session import MonitoredSession
from graphlift.training.summary_writer import FileWriterCache


class SummaryAtEndHook(SessionRunHook):
    """Writes `summary_op`, by default all summaries, as the session ends."""

    def __init__(
        self, log_dir: Any = None, summary_writer: Any = None, summary_op: Any = None, feed_dict: Any = None
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("One of log_dir or summary_writer should be used.")
        self._log_dir, self._writer = log_dir, summary_writer
        self._given, self._feed_dict = summary_op, feed_dict

    def begin(self) -> None:
        self._summary_op = merge_all() if self._given is None else self._given
        self._step = get_or_create_global_step()

    def end(self, session: Any) -> None:
        if self._summary_op is not None:
            writer = self._writer or FileWriterCache.get(self._log_dir)
            writer.add_summary(*session.run([self._summary_op, self._step], self._feed_dict))
            writer.flush()


def get_or_create_eval_step() -> Any:
    """A local variable that counts the runs of an evaluation."""
    if found := get_collection(GraphKeys.EVAL_STEP):
        if len(found) > 1:
            raise ValueError("Multiple tensors added to tf.GraphKeys.EVAL_STEP")
        return found[0]
    return get_local_variable("eval_step", (), dtypes.int64, Zeros(), collections=[GraphKeys.EVAL_STEP])


def evaluate_once(
    checkpoint_path: Any,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Sequence[SessionRunHook] | None = None,
    config: Any = None,
) -> Any:
    """The values of `final_ops`, after `eval_ops` have run over the restored model."""
    logs.info("Starting evaluation at %s", time.strftime("%Y-%m-%dT%H:%M:%SZ"))
    counter = None
    if eval_ops is not None and get_collection(GraphKeys.EVAL_STEP):
        counter = get_or_create_eval_step()
        eval_ops = [eval_ops, counter.assign_add(1)]
    for hook in hooks or ():
        if isinstance(hook, StopAfterNEvalsHook):
            hook.counter = counter
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    creator = ChiefSessionCreator(scaffold, master, config, None, checkpoint_path)
    with MonitoredSession(creator, [*(hooks or ()), final]) as session:
        while eval_ops is not None and not session.should_stop():
            session.run(eval_ops, feed_dict)
    logs.info("Finished evaluation at %s", time.strftime("%Y-%m-%d-%H:%M:%S"))
    return final.final_ops_values


def evaluate_repeatedly(
    checkpoint_dir: Any,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Sequence[SessionRunHook] | None = None,
    config: Any = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Any:
    """`evaluate_once` for each new checkpoint of a directory. Gives the last values."""
    values = None
    checkpoints = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    for path in itertools.islice(checkpoints, max_number_of_evaluations):
        values = evaluate_once(
            path, master, scaffold, eval_ops, feed_dict, final_ops, final_ops_feed_dict, hooks, config
        )
    return values
