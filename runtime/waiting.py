"""How a host kernel waits for another thread: no longer than its run's deadline."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.formats import errors

_SIGNAL_CHECK_SECONDS = 0.5
"""A Ctrl-C that the system hands to another thread does not interrupt a wait on a lock."""


class _Deadline(threading.local):
    at = math.inf


_DEADLINE = _Deadline()


@contextlib.contextmanager
def deadline(milliseconds: int) -> Iterator[None]:
    """Within the block, this thread's waits end at most this long from now."""
    outer = _DEADLINE.at
    _DEADLINE.at = min(outer, time.monotonic() + milliseconds / 1000)
    try:
        yield
    finally:
        _DEADLINE.at = outer


def wait_until(condition: threading.Condition, ready: Callable[[], Any]) -> None:
    """Wait on a condition that the caller holds until `ready()`, or raise DeadlineExceededError."""
    while not ready():
        left = _DEADLINE.at - time.monotonic()
        if left <= 0:
            raise errors.DeadlineExceededError(None, None, "Timed out waiting for notification")
        condition.wait(min(left, _SIGNAL_CHECK_SECONDS))


class Turns:
    """A lock for whose release a thread waits no longer than its deadline."""

    def __init__(self) -> None:
        self._released = threading.Condition()
        self._held = False

    def __enter__(self) -> None:
        with self._released:
            wait_until(self._released, lambda: not self._held)
            self._held = True

    def __exit__(self, *_: object) -> None:
        with self._released:
            self._held = False
            self._released.notify_all()


class Meeting:
    """State for whose changes threads wait. The waits end when the session closes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_over = False

    @contextlib.contextmanager
    def when(self, ready: Callable[[], Any] = lambda: True) -> Iterator[None]:
        """Hold the state, once it is `ready()`."""
        with self._changed:
            wait_until(self._changed, lambda: self._is_over or ready())
            if self._is_over:
                raise errors.CancelledError(None, None, "The operation was cancelled: the session was closed")
            yield
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()
