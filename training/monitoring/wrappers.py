"""The layers of a monitored session: one calls the hooks, and one follows the threads."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from tensorboard.compat.proto.config_pb2 import RunMetadata, RunOptions

from graphlift.runtime.exchange import structure_key
from graphlift.runtime.session import MAX_PLANS
from graphlift.training.coordinator import Coordinator
from graphlift.training.monitoring.fetching import Step
from graphlift.training.monitoring.protocol import (
    PerformingHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)

_MERGED_OPTIONS = (
    "trace_level",
    "timeout_in_ms",
    "output_partition_graphs",
    "report_tensor_allocations_upon_oom",
)


def _joined_feeds(feeds: Any, added: Any, problem: str) -> Any:
    if not feeds or not added:
        return feeds or added
    if both := [key for key in added if key in feeds]:
        raise RuntimeError(f"{problem} Conflict(s): {both}")
    return {**feeds, **added}


class WrappedSession:
    """A layer around a session. Programs reach through the layers as `sess._sess._sess._sess._sess`."""

    def __init__(self, sess: Any) -> None:
        self._sess = sess

    @property
    def graph(self) -> Any:
        return self._sess.graph

    @property
    def sess_str(self) -> str:
        return self._sess.sess_str

    def _check_stop(self) -> bool:
        """Whether this layer itself wants to stop."""
        return False

    def should_stop(self) -> bool:
        inner = self._sess
        return (
            self._check_stop() or inner is None or (isinstance(inner, WrappedSession) and inner.should_stop())
        )

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self._sess.run(*args, **kwargs)

    def close(self) -> None:
        inner, self._sess = self._sess, None
        if inner is not None:
            inner.close()


class HookedSession(WrappedSession):
    """A session whose runs call the hooks."""

    def __init__(self, sess: Any, hooks: Sequence[SessionRunHook]) -> None:
        super().__init__(sess)
        self._hooks, self._should_stop = hooks, False
        self._steps: dict[Any, Step] = {}

    def _check_stop(self) -> bool:
        return self._should_stop

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        if self._should_stop:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        options = RunOptions() if options is None else options
        run_metadata = RunMetadata() if run_metadata is None else run_metadata
        requested, feeds = {}, None
        for index, hook in enumerate(self._hooks):
            if (request := hook.before_run(context)) is None:
                continue
            if request.fetches is not None:
                requested[index] = request.fetches
            feeds = _joined_feeds(feeds, request.feed_dict, "Same tensor is fed by two hooks.")
            if request.options:
                for field in _MERGED_OPTIONS:
                    setattr(options, field, max(getattr(options, field), getattr(request.options, field)))
        feeds = _joined_feeds(feed_dict, feeds, "Same tensor is fed by a SessionRunHook and user.")
        for hook in self._hooks:
            if isinstance(hook, PerformingHook):
                requested, feeds = hook.perform(context, requested, feeds)
        results, values = self._step(fetches, tuple(feeds or ())).run(
            self._sess, fetches, list(requested.values()), feeds, options=options, run_metadata=run_metadata
        )
        by_hook = dict(zip(requested, values))
        for index, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(by_hook.get(index), options, run_metadata))
        self._should_stop |= context.stop_requested
        return results

    def _step(self, fetches: Any, feed_keys: tuple[Any, ...]) -> Step:
        key = structure_key(fetches), feed_keys
        if (step := self._steps.get(key)) is None:
            if len(self._steps) >= MAX_PLANS:
                self._steps.clear()
            step = self._steps[key] = Step(self._sess.graph, fetches, feed_keys)
        return step


class CoordinatedSession(WrappedSession):
    """A session that stops with the threads of a coordinator, and stops them as it closes."""

    def __init__(self, sess: Any, coord: Coordinator, stop_grace_period_secs: float = 120) -> None:
        super().__init__(sess)
        self.coord, self._grace_secs = coord, stop_grace_period_secs

    def _check_stop(self) -> bool:
        self.coord.raise_requested_exception()
        return self.coord.should_stop()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._sess.run(*args, **kwargs)
        except Exception:
            # A thread that fails closes its queue, and its error says more than the end of input does.
            self.coord.raise_requested_exception()
            raise

    def close(self, quietly: bool = False) -> None:
        """Stop the threads and close the session. Raises a thread's error, unless `quietly`."""
        try:
            with contextlib.suppress(*[Exception] * quietly):
                self.coord.request_stop()
                self.coord.join(stop_grace_period_secs=self._grace_secs, ignore_live_threads=True)
        finally:
            super().close()
