"""The training loops of slim, on a Supervisor, and of `tf.contrib.training`, on a MonitoredSession."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.optimizers.global_step import get_or_create_global_step
from graphlift.frontend.slim.train_ops import USE_DEFAULT
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.monitoring.session import MonitoredTrainingSession
from graphlift.training.monitoring.supervisor import Supervisor


def train(
    train_op: Any,
    logdir: Any,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: Any = None,
    max_wait_secs: float = 7200,
    run_metadata: Any = None,
) -> Any:
    """Run `train_op` until a hook or the input says to stop, and return its last value."""
    if logdir is None and is_chief and (save_summaries_steps or save_checkpoint_secs):
        raise ValueError(
            "logdir cannot be None when save_summaries_steps or save_checkpoint_secs is not None"
        )
    loss, periods = None, (save_checkpoint_secs, save_summaries_steps)
    with MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        *periods,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """One step's loss, and whether to stop. The tensors "should_log" and "should_stop" are asked after it."""
    if "should_trace" in train_step_kwargs:
        raise NotImplementedError("graphlift writes no traces from train_step; use tf.train.ProfilerHook.")
    start = time.monotonic()
    loss, step = sess.run([train_op, global_step])
    seconds = time.monotonic() - start
    answers = sess.run(
        {key: x for key, x in train_step_kwargs.items() if key in ("should_log", "should_stop")}
    )
    if answers.get("should_log"):
        logs.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, bool(answers.get("should_stop"))


def _questions(step: Any, number_of_steps: int | None, log_every_n_steps: int) -> dict[str, Any]:
    with name_scope("train_step"):
        questions = {"should_stop": step >= number_of_steps} if number_of_steps else {}
        return questions | (
            {"should_log": equal(step % log_every_n_steps, 0)} if log_every_n_steps > 0 else {}
        )


def slim_train(
    train_op: Any,
    logdir: Any,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Any = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = USE_DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = USE_DEFAULT,
    init_fn: Any = None,
    ready_op: Any = USE_DEFAULT,
    summary_op: Any = USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Any = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Resume from `logdir` or initialize, train up to the global step `number_of_steps`, and save.

    Returns the last loss. `startup_delay_steps` concerns workers other than the chief.
    """
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    if logdir is None and (summary_op is not USE_DEFAULT or saver is not None):
        raise ValueError("Cannot provide summary_op or saver because logdir=None")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError("`number_of_steps` must be either None or a positive number.")
    if sync_optimizer is not None or trace_every_n_steps is not None:
        raise NotImplementedError(
            "graphlift's slim.learning.train has no sync_optimizer or trace_every_n_steps."
        )
    with (graph or get_default_graph()).as_default():
        step = get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is USE_DEFAULT:
            train_step_kwargs = _questions(step, number_of_steps, log_every_n_steps)
        supervisor = Supervisor(
            is_chief=is_chief,
            logdir=logdir,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            ready_op=ready_op,
            summary_op=summary_op,
            summary_writer=summary_writer,
            global_step=step,
            saver=saver or Saver(),
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            init_fn=init_fn,
        )
    loss = None
    with supervisor.managed_session(master, session_config) as raw:
        session = session_wrapper(raw) if session_wrapper else raw
        while not is_chief and raw.run(step) < min(
            startup_delay_steps, number_of_steps or startup_delay_steps
        ):
            time.sleep(1)
        try:
            done = False
            while not (done or supervisor.should_stop()):
                loss, done = train_step_fn(session, train_op, step, train_step_kwargs)
        except errors.OutOfRangeError as error:
            logs.info("Caught OutOfRangeError. Stopping Training. %s", error)
        # The thread that saves ends first, so that the last checkpoint is the one recorded as the latest.
        try:
            supervisor.stop(close_summary_writer=False, ignore_live_threads=ignore_live_threads)
        finally:
            if logdir and is_chief:
                logs.info("Finished training! Saving model to disk.")
                supervisor.saver.save(raw, supervisor.save_path, global_step=step)
    return loss
