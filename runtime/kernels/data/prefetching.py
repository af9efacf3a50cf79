"""The kernel that runs a pipeline ahead of its consumer, in a thread of its own."""

from __future__ import annotations

import atexit
import collections
import threading
import time
from typing import Any

from graphlift.formats.errors import DeadlineExceededError
from graphlift.frontend.data.dataset import AUTOTUNE
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.recipes import Pass, Recipe, Stream
from graphlift.runtime.waiting import wait_until

_AUTOTUNED_SIZE = 4
_EXIT_SECONDS = 2.0
_RUNNING: set[_Producer] = set()


class _Producer(threading.Thread):
    """Keeps a buffer filled until the stream ends, the consumer leaves or the pass is stopped."""

    def __init__(self, source: Recipe, size: int, owner: Pass) -> None:
        super().__init__(name="graphlift prefetch", daemon=True)
        self.source, self.size, self.owner = source, size, owner
        self.buffer: collections.deque[Any] = collections.deque()
        self.abandoned = self.finished = False
        self.failure: BaseException | None = None

    def run(self) -> None:
        owner, buffer = self.owner, self.buffer
        try:
            for item in self.source.bare(owner):
                with owner.changed:
                    buffer.append(item)
                    owner.changed.notify_all()
                    owner.changed.wait_for(lambda: len(buffer) < self.size or self.abandoned or owner.stopped)
                if self.abandoned or owner.stopped:
                    break
        except BaseException as error:
            self.failure = error
        with owner.changed:
            self.finished = True
            owner.changed.notify_all()
        _RUNNING.discard(self)

    def take(self) -> Any:
        """The next item, or None at the end."""
        owner = self.owner
        with owner.changed:
            try:
                wait_until(owner.changed, lambda: self.buffer or self.finished or owner.stopped)
            except DeadlineExceededError as error:
                return error
            owner.check()
            if not self.buffer and self.failure:
                raise self.failure
            owner.changed.notify_all()
            return self.buffer.popleft() if self.buffer else None


@atexit.register
def _stop_all() -> None:
    """A thread that is inside XLA when the interpreter ends would abort the process."""
    producers, deadline = list(_RUNNING), time.monotonic() + _EXIT_SECONDS
    for producer in producers:
        producer.owner.stop()
    for producer in producers:
        if producer.is_alive():
            producer.join(max(0, deadline - time.monotonic()))


@rule("PrefetchDataset")
def prefetch(source: Recipe, buffer_size: Array) -> Recipe:
    size = _AUTOTUNED_SIZE if buffer_size == AUTOTUNE else int(buffer_size)
    if size < 0:
        raise ValueError(f"buffer_size must be >= 0 or AUTOTUNE, but it is {size}")

    def items(run: Pass) -> Stream:
        producer = _Producer(source, size, run)
        _RUNNING.add(producer)
        producer.start()
        try:
            while (item := producer.take()) is not None:
                yield item
        finally:
            with run.changed:
                producer.abandoned = True
                run.changed.notify_all()

    return Recipe(items, source.length) if size else source
