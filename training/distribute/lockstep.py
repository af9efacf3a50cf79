"""Builds one function for several replicas in turn, so that they can meet at any point within it."""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class _Pause(NamedTuple):
    """Where a replica waits. `purpose` is None at its end."""

    purpose: str | None
    value: Any
    error: BaseException | None = None


class _Abandoned(BaseException):
    """Unwinds a replica after another has failed."""


class Lockstep:
    """The first replica runs in the caller's thread. Each other has a thread, and only one runs at a time."""

    def __init__(self, count: int) -> None:
        self._replies: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in range(count)]
        self._pauses: queue.SimpleQueue[_Pause] = queue.SimpleQueue()
        self._answer: Any = None

    def run(self, function: Callable[[int], Any]) -> list[Any]:
        """What `function(index)` returns for each replica."""
        threads = [
            threading.Thread(
                target=contextvars.copy_context().run, args=(self._follow, function, i), daemon=True
            )
            for i in range(1, len(self._replies))
        ]
        for thread in threads:
            thread.start()
        try:
            return self._gather(None, function(0))
        finally:
            for replies, thread in zip(self._replies[1:], threads):
                replies.put(_Abandoned)
                thread.join()

    def _wait(self, index: int) -> Any:
        if (reply := self._replies[index].get()) is _Abandoned:
            self._replies[index].put(reply)
            raise _Abandoned
        return reply

    def _follow(self, function: Callable[[int], Any], index: int) -> None:
        try:
            self._wait(index)
            self._pauses.put(_Pause(None, function(index)))
        except BaseException as error:
            self._pauses.put(_Pause(None, None, error))

    def _advance(self, index: int) -> _Pause:
        """Let a replica run up to its next pause."""
        self._replies[index].put(self._answer)
        return self._pauses.get()

    def _gather(self, purpose: str | None, own: Any) -> list[Any]:
        values = [own]
        for index in range(1, len(self._replies)):
            pause = self._advance(index)
            if pause.error is not None:
                raise pause.error
            if pause.purpose != purpose:
                raise RuntimeError(
                    f"All replicas must make the same updates in the same order, but replica 0 has come to "
                    f"{purpose or 'its end'}, and replica {index} to {pause.purpose or 'its end'}."
                )
            values.append(pause.value)
        return values

    def meet(self, index: int, purpose: str, value: Any, merge: Callable[[Sequence[Any]], Any]) -> Any:
        """What the first replica's `merge` makes of the values of all."""
        if index:
            self._pauses.put(_Pause(purpose, value))
            return self._wait(index)
        self._answer = merge(self._gather(purpose, value))
        return self._answer
