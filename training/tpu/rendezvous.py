"""Gathers the errors of a job's threads, so that the one that caused the others is raised."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from graphlift.formats import errors
from graphlift.frontend import logs

_GRACE_SECONDS = 5


class ErrorRendezvous:
    """Waits for `num_sources` named sources to finish or to fail."""

    def __init__(self, num_sources: int) -> None:
        self._num_sources, self._changed = num_sources, threading.Condition()
        self._outcomes: dict[str, BaseException | None] = {}

    def _record(self, source: str, error: BaseException | None) -> None:
        with self._changed:
            self._outcomes[source] = self._outcomes.get(source) or error
            self._changed.notify_all()

    def record_error(self, source: str, exc_info: Any, session: Any = None) -> None:
        """Note a failure. `session` is closed a little later, to free the threads that wait in it."""
        logs.error("Error recorded from %s: %s", source, exc_info[1])
        self._record(source, exc_info[1])
        if session is not None:
            closing = threading.Timer(_GRACE_SECONDS, session.close)
            closing.daemon = True
            closing.start()

    def record_done(self, source: str) -> None:
        """Note that a source has ended."""
        self._record(source, None)

    @contextlib.contextmanager
    def catch_errors(self, source: str, session: Any = None) -> Iterator[None]:
        """Record the block's error in place of raising it."""
        try:
            yield
        except Exception:
            self.record_error(source, sys.exc_info(), session)

    def raise_errors(self, timeout_sec: float = 0) -> None:
        """Raise the first error that is no mere cancellation, or else the first, after waiting for all."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._outcomes) >= self._num_sources, timeout_sec)
            found = [error for error in self._outcomes.values() if error is not None]
        if found:
            raise min(found, key=lambda error: isinstance(error, errors.CancelledError))
