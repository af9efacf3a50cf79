"""Recipe, the value of a dataset's tensor, and Pass, one iterator's way through it.

An element is a sequence of components: arrays, sparse and ragged values, and Recipes. A stream is a Python
iterator of elements and of errors. An error is yielded in its element's place and not raised, since a
pipeline goes on after an error and a Python generator does not. Between stages a scalar may travel bare, as
bytes or a NumPy scalar, which costs far less than an array.
"""

from __future__ import annotations

import collections
import random
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.formats.errors import OpError
from graphlift.frontend.data.transformations import INFINITE_CARDINALITY as INFINITE
from graphlift.frontend.data.transformations import UNKNOWN_CARDINALITY as UNKNOWN
from graphlift.lowering.randomness import Streams
from graphlift.runtime.kernels.data.components import boxed

Element = Sequence[Any]
Stream = Iterator[Any]
Body = Any
"""A `runtime.plan.Body`."""

__all__ = ["INFINITE", "UNKNOWN", "Body", "Element", "Pass", "Recipe", "Stream", "invalid", "positive"]


class Pass:
    """What the streams of one iterator share, from one initialization to the next."""

    def __init__(self, entropy: int | None = None) -> None:
        self.entropy = random.SystemRandom().getrandbits(63) if entropy is None else entropy
        """Decides all that is random and has no seed, so that a pass can be gone through again."""
        self.memory: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        """What a stage keeps from one of its streams to the next."""
        self._draws: collections.Counter[str] = collections.Counter()
        self.record: Callable[[bytes, float], None] | None = None
        """Takes the statistics, if they are wanted."""
        self.stopped = False
        self.changed = threading.Condition(threading.RLock())
        """Guards the buffers between this pass's threads."""
        self._streams = Streams()
        self._keys: dict[Any, Callable[[], Any]] = {}

    def stop(self) -> None:
        with self.changed:
            self.stopped = True
            self.changed.notify_all()

    def check(self) -> None:
        """Raises, rather than ends the stream, so that nothing takes a stopped pass for a whole one."""
        if self.stopped:
            raise errors.CancelledError(None, None, "The iterator was initialized again, or closed")

    def random_source(self, stage: str, seed: int, seed2: int) -> random.Random:
        """The same numbers for the same seeds, and new ones each time if both are zero."""
        if seed or seed2:
            return random.Random(f"{seed} {seed2}")
        self._draws[stage] += 1
        return random.Random(f"{self.entropy} {stage} {self._draws[stage]}")

    def bind(self, body: Body) -> Callable[[Element], Any]:
        """A function from an element to the results of `body`, or to its error."""
        if body.plan not in self._keys:  # Seeded random ops start over with each pass.
            self._keys[body.plan] = self._streams.source(body.plan.program.random_ops)
        next_keys = self._keys[body.plan]

        def call(element: Element) -> Any:
            if self.stopped:
                self.check()
            try:
                results = body(*map(boxed, element), random_keys=next_keys())
            except OpError as error:
                return error
            return [
                x if type(x) is np.ndarray or not isinstance(x, jax.Array) else np.asarray(x) for x in results
            ]

        return call


class Recipe(NamedTuple):
    """A dataset, from which any number of streams can be made."""

    items: Callable[[Pass], Stream]
    length: int = UNKNOWN
    table: Sequence[np.ndarray] | None = None
    """If given, the items are the numbers of its rows, so that a batch is one lookup in each column."""
    mapped: tuple[Recipe, Body, bool] | None = None
    """If this is a map: the input, the function, and whether that may end the dataset."""

    def bare(self, run: Pass) -> Stream:
        """The elements, whose scalars may be bare."""
        if not self.table:
            return self.items(run)
        table = self.table
        return ([column[row] for column in table] for row in self.items(run))

    def open(self, run: Pass) -> Stream:
        """The elements, whose scalars are arrays."""
        return (item if isinstance(item, OpError) else list(map(boxed, item)) for item in self.bare(run))


def invalid(problem: str) -> OpError:
    return errors.InvalidArgumentError(None, None, problem)


def positive(operand: np.ndarray, name: str) -> int:
    if operand <= 0:
        raise ValueError(f"{name} must be greater than zero, but it is {operand}.")
    return int(operand)
