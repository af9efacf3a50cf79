"""Gathers the input of coming steps in a thread, and puts it on the devices while earlier steps run."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.lowering.devices.placement import Placed, Placement
from graphlift.runtime.hosts import meetings
from graphlift.training.tpu.batches import Batches, Step

MAX_BYTES = 256 << 20
"""The most input of one dispatch, unless a single step has more. That of two dispatches is held."""
_POLL_SECONDS = 0.05


def put_on_devices(placement: Placement, arrays: Sequence[np.ndarray]) -> list[Any]:
    """Feeds for arrays that have a row for each of this process's shards."""
    with jax.enable_x64():
        return [Placed(placement.put(x, placement.by_rows(x.shape))) for x in arrays]


@dataclass(frozen=True)
class Load:
    """Room for the input of `capacity` steps, of which `count` from `first` on are yet to be run."""

    feeds: list[Any]
    shapes: list[tuple[int, ...]]
    capacity: int
    count: int
    real: np.ndarray | None
    first: int = 0


def _shapes(step: Step) -> list[tuple[int, ...]]:
    return [x.shape for x in step.arrays]


class Infeed:
    """Reads only the steps that are asked for, so the input is left where the training stops."""

    def __init__(self, batches: Batches, session: Any, coord: Any, most_steps: int) -> None:
        self._batches, self._session, self._coord, self._most_steps = batches, session, coord, most_steps
        self._placement = session.variable_store.sharded or Placement.for_replicas(batches.layout.shards)
        self._orders: queue.Queue[int] = queue.Queue()
        self._loads: queue.Queue[Load | BaseException] = queue.Queue()
        self._ordered = False
        self._load: Load | None = None
        self._ahead: Step | BaseException | None = None
        """What the thread has read that did not belong to its last load."""
        thread = threading.Thread(target=self._work, name="infeed", daemon=True)
        coord.register_thread(thread)
        thread.start()

    def _work(self) -> None:
        while not self._coord.should_stop():
            with contextlib.suppress(queue.Empty):
                wanted = self._orders.get(timeout=_POLL_SECONDS)
                try:
                    self._loads.put(self._gather(wanted))
                except BaseException as error:
                    self._loads.put(error)

    def _peek(self) -> Step | BaseException:
        if self._ahead is None:
            try:
                self._ahead = self._batches.read(self._session.run)
            except Exception as error:
                self._ahead = error
        return self._ahead

    def _gather(self, wanted: int) -> Load:
        """Up to `wanted` steps of one shape. The room for them depends on that shape alone."""
        if isinstance(first := self._peek(), BaseException):
            raise first
        size = sum(x.nbytes for x in first.arrays)
        capacity = min(self._most_steps, max(MAX_BYTES // max(size, 1), 1))
        arrays = [np.zeros((len(x), capacity, *x.shape[1:]), x.dtype) for x in first.arrays]
        count = 0
        while count < min(wanted, capacity) and not self._coord.should_stop():
            step = self._peek()
            if isinstance(step, BaseException) or _shapes(step) != _shapes(first):
                break
            for array, x in zip(arrays, step.arrays):
                array[:, count] = x
            count, self._ahead = count + 1, None
        return Load(put_on_devices(self._placement, arrays), _shapes(first), capacity, count, first.real)

    def order(self, steps: int) -> None:
        """Start on up to so many steps, unless some are at hand or under way."""
        if steps > 0 and not self._ordered and self._load is None:
            self._orders.put(steps)
            self._ordered = True

    def _wait(self) -> Load | BaseException:
        while True:
            try:
                found = self._loads.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._coord.should_stop():
                    return errors.OutOfRangeError(None, None, "The session was asked to stop.")
            else:
                self._ordered = False
                return found

    def take(self, steps: int) -> Load:
        """The input of at most so many steps. Raises what reading raised: OutOfRangeError at the end."""
        self.order(steps)
        load = self._load or self._wait()
        if isinstance(load, errors.OutOfRangeError):
            self._agree(0, [])
        if isinstance(load, BaseException):
            raise load
        self._load = load
        if not (count := self._agree(min(steps, load.count), load.shapes)):
            raise errors.OutOfRangeError(None, None, "The input of another host has ended.")
        rest = replace(load, first=load.first + count, count=load.count - count)
        self._load = rest if rest.count else None
        return replace(load, count=count)

    def _agree(self, count: int, shapes: Any) -> int:
        """The number of steps that all hosts have: one that ran more would wait for the others for ever."""
        if self._placement.processes == 1:
            return count
        counts, marks = zip(*meetings.meet("the next input", [count, repr(shapes)]))
        if min(counts) and len(set(marks)) > 1:
            problem = f"This host's input has the shapes {shapes}, and another's has different ones."
            raise errors.InvalidArgumentError(None, None, problem)
        return min(counts)
