"""MonitoredSession: a session with hooks, queue runners, and recovery from an aborted run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.inspection import fn_args
from graphlift.runtime.hosts import job, meetings
from graphlift.training.coordinator import Coordinator
from graphlift.training.monitoring.creation import ChiefSessionCreator, SessionCreator, WorkerSessionCreator
from graphlift.training.monitoring.protocol import (
    SessionRunHook,
)
from graphlift.training.monitoring.recording import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from graphlift.training.monitoring.scaffold import Scaffold
from graphlift.training.monitoring.wrappers import CoordinatedSession, HookedSession, WrappedSession
from graphlift.training.queue_runner import start_queue_runners

USE_DEFAULT: Any = object()
_RECOVERABLE = (errors.AbortedError, errors.UnavailableError)


class _Hooked(CoordinatedSession):
    """One new raw session, with its hooks and its threads."""

    def __init__(self, creator: SessionCreator, hooks: Sequence[SessionRunHook], grace_secs: float) -> None:
        self.tf_sess = creator.create_session()
        super().__init__(
            HookedSession(self.tf_sess, hooks), Coordinator(clean_stop_exception_types=[]), grace_secs
        )
        try:
            start_queue_runners(self.tf_sess, self.coord)
            for hook in hooks:
                hook.after_create_session(self.tf_sess, self.coord)
        except BaseException:
            self.close(quietly=True)
            raise


class MonitoredSession:
    """Runs with `hooks`. As a context manager, it takes the end of input for the normal end of its block.

    After an AbortedError or an UnavailableError it makes a new session, and runs again.
    """

    _recovers = True

    class StepContext:
        """What a function that is passed to `run_step_fn` gets. `session` runs without the hooks."""

        def __init__(self, session: Any, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session, self.run_with_hooks = session, run_with_hooks_fn

        def request_stop(self) -> None:
            """Leave the `with` block of the monitored session."""
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Sequence[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._graph = get_default_graph()
        self._graph_was_finalized = self._graph.finalized
        self._creator, self._hooks = session_creator or ChiefSessionCreator(), list(hooks or ())
        self._is_joint = job.is_joint(self._graph)
        if self._is_joint and not job.writes():
            self._hooks = [hook for hook in self._hooks if not isinstance(hook, CheckpointSaverHook)]
        self._stop_grace_period_secs = stop_grace_period_secs
        self._coordinated_creator: _Hooked | None = None
        for hook in self._hooks:
            hook.begin()
        self._attempt(lambda hooked: None, opening=True)

    @property
    def _sess(self) -> Any:
        inner = self._coordinated_creator
        return WrappedSession(inner) if inner and self._recovers else inner

    def _tf_sess(self) -> Any:
        return self._coordinated_creator and self._coordinated_creator.tf_sess

    @property
    def graph(self) -> Any:
        """The session's graph; None once it is closed."""
        return self._coordinated_creator and self._tf_sess().graph

    def _attempt(self, action: Callable[[_Hooked], Any], opening: bool = False) -> Any:
        if self._coordinated_creator is None and not opening:
            raise RuntimeError("Attempted to use a closed Session.")
        while True:
            try:
                if self._coordinated_creator is None:
                    with self._graph.as_default():
                        self._coordinated_creator = _Hooked(
                            self._creator, self._hooks, self._stop_grace_period_secs
                        )
                return action(self._coordinated_creator)
            except _RECOVERABLE as error:
                if not self._recovers:
                    raise
                logs.info("An error was raised, so a new session will be created. Error: %s", error)
                failed, self._coordinated_creator = self._coordinated_creator, None
                if failed:
                    failed.close(quietly=True)

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        """`Session.run`, with the hooks called before and after."""
        return self._attempt(lambda hooked: hooked.run(fetches, feed_dict, options, run_metadata))

    def run_step_fn(self, step_fn: Callable[[StepContext], Any]) -> Any:
        """Call `step_fn(step_context)`. Recovery repeats the whole of it."""
        if fn_args(step_fn) not in (("step_context",), ("self", "step_context")):
            raise ValueError(
                f"`step_fn` may either have one `step_context` argument, or `self` and `step_context` "
                f"arguments if it's an instance method. Got {fn_args(step_fn)} instead."
            )
        return self._attempt(lambda hooked: step_fn(self.StepContext(hooked.tf_sess, hooked.run)))

    def should_stop(self) -> bool:
        """Whether a hook or a thread has asked to stop, or the session is closed."""
        try:
            return self._coordinated_creator is None or self._attempt(_Hooked.should_stop)
        except Exception:
            if not self._recovers or self._coordinated_creator is None:
                raise
            return True  # Closing raises the thread's error.

    def _is_closed(self) -> bool:
        return self._coordinated_creator is None

    def close(self) -> None:
        """Call the hooks' `end`, stop the threads, and close the session."""
        self._close(normally=True)

    def _close(self, normally: bool) -> None:
        hooked = self._coordinated_creator
        if hooked is None:
            raise RuntimeError("Session is already closed.")
        try:
            for hook in self._hooks if normally else ():
                hook.end(hooked.tf_sess)
            if normally and self._is_joint:  # This ends the others' loops, and waits for the last checkpoint.
                meetings.wait_for_all(meetings.STOP)
        finally:
            self._coordinated_creator = None
            if not self._graph_was_finalized:
                self._graph._unsafe_unfinalize()
            hooked.close()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, exception_type: Any, *_: object) -> bool:
        normally = exception_type in (None, errors.OutOfRangeError, StopIteration)
        self._close(normally)
        return normally


class SingularMonitoredSession(MonitoredSession):
    """A MonitoredSession that never recovers, and so can give out its one raw session."""

    _recovers = False

    def __init__(
        self,
        hooks: Sequence[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: Any = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Any:
        """The Session, whose runs the hooks do not see."""
        return self._tf_sess()


def _period(steps: Any, secs: Any, default: tuple[Any, Any]) -> tuple[Any, Any]:
    """(steps, seconds), of which one that is given turns off the default of the other."""
    if steps is USE_DEFAULT and secs is USE_DEFAULT:
        return default
    return None if steps is USE_DEFAULT else steps, None if secs is USE_DEFAULT else secs


def _is_on(*periods: Any) -> bool:
    return any(period and period > 0 for period in periods)


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Scaffold | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    chief_only_hooks: Sequence[SessionRunHook] | None = None,
    save_checkpoint_secs: Any = USE_DEFAULT,
    save_summaries_steps: Any = USE_DEFAULT,
    save_summaries_secs: Any = USE_DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: Any = USE_DEFAULT,
    summary_dir: Any = None,
) -> MonitoredSession:
    """A MonitoredSession that resumes from `checkpoint_dir`, and writes checkpoints and summaries there.

    By default it saves every 600 seconds, and summarizes every 100 steps. If several processes run the graph
    together, the first is the chief, whatever `is_chief` says.
    """
    scaffold = scaffold or Scaffold()
    if job.is_joint(get_default_graph()):
        # All have the summary hook, with which the step may be another executable; only one writer writes.
        chief_only_hooks = chief_only_hooks if job.writes() else ()
    elif not is_chief:
        worker = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(worker, hooks, stop_grace_period_secs)
    own = list(chief_only_hooks or ())
    if summary_dir := summary_dir or checkpoint_dir:
        if _is_on(log_step_count_steps):
            own.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        steps, secs = _period(save_summaries_steps, save_summaries_secs, (100, None))
        if _is_on(steps, secs):
            own.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
    steps, secs = _period(save_checkpoint_steps, save_checkpoint_secs, (None, 600))
    if checkpoint_dir and _is_on(steps, secs):
        own.append(CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold))
    chief = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(chief, [*own, *(hooks or ())], stop_grace_period_secs)
