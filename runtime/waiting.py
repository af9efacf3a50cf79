"""How a host kernel waits for another thread: no longer than its run's deadline."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.formats import errors

_CLOSED = "The operation was cancelled: the session was closed"
_SIGNAL_CHECK_SECONDS = 0.5
"""A Ctrl-C that the system hands to another thread does not interrupt a wait on a lock."""


class _Limit(threading.local):
    deadline = math.inf
    is_cancelled: Callable[[], bool] = bool


_LIMIT = _Limit()


@contextlib.contextmanager
def limited(milliseconds: int, is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Within the block, this thread's waits end once it is cancelled, or after a positive time."""
    outer = _LIMIT.deadline, _LIMIT.is_cancelled
    if milliseconds > 0:
        _LIMIT.deadline = min(_LIMIT.deadline, time.monotonic() + milliseconds / 1000)
    _LIMIT.is_cancelled = is_cancelled
    try:
        yield
    finally:
        _LIMIT.deadline, _LIMIT.is_cancelled = outer


def time_left() -> float:
    """The seconds for which this thread's run may go on. If there are none, raise why."""
    if _LIMIT.is_cancelled():
        raise errors.CancelledError(None, None, _CLOSED)
    if (left := _LIMIT.deadline - time.monotonic()) <= 0:
        raise errors.DeadlineExceededError(None, None, "Timed out waiting for notification")
    return left


def wait_until(condition: threading.Condition, ready: Callable[[], Any]) -> None:
    """Wait on a condition that the caller holds until `ready()`, or raise DeadlineExceededError."""
    while not ready():
        condition.wait(min(time_left(), _SIGNAL_CHECK_SECONDS))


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
                raise errors.CancelledError(None, None, _CLOSED)
            yield
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()
