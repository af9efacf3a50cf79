"""SessionRunHook, and what passes between a hook and a monitored session."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class SessionRunArgs(NamedTuple):
    """What a hook adds to a run."""

    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    """What a run gives a hook: `results` has the nesting of the hook's own fetches."""

    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    """One run as its hooks see it: the caller's arguments, and the session without its hooks."""

    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args, self.session = original_args, session
        self.stop_requested = False

    def request_stop(self) -> None:
        """Make `should_stop` true once this run is over."""
        self.stop_requested = True


class SessionRunHook:
    """Takes part in every run of a monitored session. Each method does nothing until it is overridden."""

    def begin(self) -> None:
        """Called once, while ops can still be added to the graph."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Called with each new session, when its variables are ready."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Give fetches and feeds to add to the coming run."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run that raised nothing."""

    def end(self, session: Any) -> None:
        """Called before the session closes, unless an error other than the end of input closes it."""


class PerformingHook(SessionRunHook):
    """A hook that does the work of a run itself, once all hooks have said what they want."""

    def perform(self, run_context: SessionRunContext, requested: Any, feeds: Any) -> tuple[Any, Any]:
        """Give what to fetch in place of the hooks' requests, and the feeds from which that follows."""
        raise NotImplementedError


def checked_hooks(hooks: Iterable[Any] | None) -> tuple[SessionRunHook, ...]:
    """The hooks as a tuple. Raises TypeError for anything else among them."""
    hooks = tuple(hooks or ())
    for hook in hooks:
        if not isinstance(hook, SessionRunHook):
            raise TypeError(f"All hooks must be SessionRunHook instances, given: {hook}")
    return hooks
