"""The default session, through which `Tensor.eval` and `Operation.run` reach the runtime."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")


class Runner(Protocol):
    """What the frontend needs of a Session."""

    @property
    def graph(self) -> Any: ...

    def run(self, fetches: Any, feed_dict: Any = None) -> Any: ...


class DefaultStack(threading.local, Generic[T]):
    """Each thread's nested defaults of one kind."""

    def __init__(self) -> None:
        self.entries: list[T] = []

    @contextlib.contextmanager
    def pushed(self, entry: T) -> Iterator[T]:
        entries = self.entries
        entries.append(entry)
        try:
            yield entry
        finally:
            # An InteractiveSession may be closed in any order, so its entry need not be the last.
            for index in reversed(range(len(entries))):
                if entries[index] is entry:
                    del entries[index]
                    break


SESSIONS: DefaultStack[Runner] = DefaultStack()

OPENERS: list[Callable[[Any], Runner]] = []
"""The last entry makes a Session for a graph, for Keras, which opens one when a program has none."""


def get_default_session() -> Any:
    """This thread's innermost default session, or None."""
    return SESSIONS.entries[-1] if SESSIONS.entries else None


def run(fetch: Any, feed_dict: Any, session: Runner | None) -> Any:
    """Run one fetch in `session` or the default session."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            "No default session is registered. Use `with sess.as_default():`, or pass `session=sess`."
        )
    if session.graph is not fetch.graph:
        raise ValueError(f"Cannot run {fetch!r}: its graph is different from the session's graph.")
    return session.run(fetch, feed_dict)
