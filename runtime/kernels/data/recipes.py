"""Recipe, the value of a dataset's tensor, and Pass, one iterator's way through it.

An element is a sequence of components: NumPy arrays, SparseTensorValues and Recipes. A stream is a Python
iterator of elements and of errors. An error is yielded in its element's place and not raised, since a
pipeline goes on after an error and a Python generator does not.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.formats.errors import OpError
from graphlift.frontend.data.transformations import INFINITE_CARDINALITY as INFINITE
from graphlift.frontend.data.transformations import UNKNOWN_CARDINALITY as UNKNOWN
from graphlift.lowering.randomness import Streams

Element = Sequence[Any]
Stream = Iterator[Any]
Body = Any
"""A `runtime.plan.Body`."""

__all__ = ["INFINITE", "UNKNOWN", "Body", "Element", "Pass", "Recipe", "Stream", "invalid", "positive"]


class Pass:
    """What the streams of one iterator share, from one initialization to the next."""

    def __init__(self) -> None:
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

    def bind(self, body: Body) -> Callable[[Element], Any]:
        """A function from an element to the results of `body`, or to its error."""
        if body.plan not in self._keys:  # Seeded random ops start over with each pass.
            self._keys[body.plan] = self._streams.source(body.plan.program.random_ops)
        next_keys = self._keys[body.plan]

        def call(element: Element) -> Any:
            if self.stopped:
                self.check()
            try:
                results = body(*element, random_keys=next_keys())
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
    mapped: tuple[Recipe, Body] | None = None
    """The input and the function, if this is a map."""

    def open(self, run: Pass) -> Stream:
        table = self.table
        if table is None:
            return self.items(run)
        return ([column[row, ...] for column in table] for row in self.items(run))


def invalid(problem: str) -> OpError:
    return errors.InvalidArgumentError(None, None, problem)


def positive(operand: np.ndarray, name: str) -> int:
    if operand <= 0:
        raise ValueError(f"{name} must be greater than zero, but it is {operand}.")
    return int(operand)
