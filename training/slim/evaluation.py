"""Slim's forms of evaluating a checkpoint, or each new one of a directory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.ops.summary import merge_all
from graphlift.frontend.slim.train_ops import USE_DEFAULT
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.monitoring.evaluation import SummaryAtEndHook, evaluate_once, evaluate_repeatedly
from graphlift.training.monitoring.hooks import StopAfterNEvalsHook
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.monitoring.scaffold import Scaffold


def _from_slim(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that slim's two functions share, as `tf.contrib.training` takes them."""
    hooks: list[SessionRunHook] = [StopAfterNEvalsHook(given["num_evals"])]
    summary_op = merge_all() if given["summary_op"] is USE_DEFAULT else given["summary_op"]
    if summary_op is not None:
        hooks.append(SummaryAtEndHook(given["logdir"], None, summary_op, given["summary_op_feed_dict"]))
    restored, init_fn = given["variables_to_restore"], given.get("init_fn")
    saver = None if restored is None else Saver(restored)
    return {
        "master": given["master"],
        "scaffold": Scaffold(given["initial_op"], given["initial_op_feed_dict"], init_fn, saver=saver),
        "eval_ops": given["eval_op"],
        "feed_dict": given["eval_op_feed_dict"],
        "final_ops": given["final_op"],
        "final_ops_feed_dict": given["final_op_feed_dict"],
        "hooks": hooks + list(given["hooks"] or ()),
        "config": given["session_config"],
    }


def slim_evaluate_once(
    master: str,
    checkpoint_path: Any,
    logdir: Any,
    num_evals: int | None = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    session_config: Any = None,
    hooks: Any = None,
) -> Any:
    """Restore, run `eval_op` `num_evals` times, write the summaries, and return the value of `final_op`."""
    return evaluate_once(checkpoint_path, **_from_slim(locals()))


def evaluation_loop(
    master: str,
    checkpoint_dir: Any,
    logdir: Any,
    num_evals: int | None = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    init_fn: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Any = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Any = None,
) -> Any:
    """Slim's `evaluate_once` for each new checkpoint of a directory. Returns the last value."""
    return evaluate_repeatedly(
        checkpoint_dir,
        **_from_slim(locals()),
        eval_interval_secs=eval_interval_secs,
        max_number_of_evaluations=max_number_of_evaluations,
        timeout=timeout,
        timeout_fn=timeout_fn,
    )
