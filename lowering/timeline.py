"""Records where the time goes, for `--profile`, and shows a terminal that a long compile is under way."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

SECONDS_BEFORE_PROGRESS = 2.0


class Span(NamedTuple):
    kind: str
    label: str
    thread: int
    start: float
    seconds: float
    own_seconds: float
    """Without those of the spans inside it."""


LISTENERS: list[Callable[[Span], None]] = []
"""Each is given every span as it ends. While there are none, nothing is timed."""
_NOTHING = contextlib.nullcontext()
_THREAD = threading.local()


@contextlib.contextmanager
def _timed(kind: str, label: str) -> Iterator[None]:
    outer, _THREAD.inner = getattr(_THREAD, "inner", 0.0), 0.0
    start = time.perf_counter()
    try:
        yield
    finally:
        seconds = time.perf_counter() - start
        ended = Span(kind, label, threading.get_ident(), start, seconds, seconds - _THREAD.inner)
        _THREAD.inner = outer + seconds
        for listener in LISTENERS:
            listener(ended)


def span(kind: str, label: str = "") -> contextlib.AbstractContextManager[None]:
    return _timed(kind, label) if LISTENERS else _NOTHING


@contextlib.contextmanager
def progress(description: str) -> Iterator[None]:
    """On a terminal, a line with the time so far, once the block has taken a while."""
    if not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty() and threading.main_thread().is_alive()):
        yield
        return
    done = threading.Event()

    def show() -> None:
        if not done.wait(SECONDS_BEFORE_PROGRESS):
            from tqdm import tqdm  # noqa: PLC0415 (most runs never need it)

            start, form = time.monotonic() - SECONDS_BEFORE_PROGRESS, "{desc}, {n} s"
            with tqdm(
                desc=description, initial=round(SECONDS_BEFORE_PROGRESS), bar_format=form, leave=False
            ) as line:
                while not done.wait(1):
                    line.update(round(time.monotonic() - start) - line.n)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
