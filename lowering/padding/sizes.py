"""Symbols that range over known intervals, and the bounds of the sizes that are made of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jax.export import is_symbolic_dim

from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.registry import Array, Namespace

_LARGEST_GRID = 1 << 22


@functools.lru_cache(maxsize=4096)
def _formula(text: str) -> Any:
    """A size's text, in the syntax that `symbolic_shape` documents, is also Python's."""
    return compile(text.replace("^", "**"), "<size>", "eval")


def value_of(xp: Namespace, size: Any, symbols: Mapping[str, Array]) -> Array:
    """A size, or its text, for these values of the symbols."""
    if not (is_symbolic_dim(size) or isinstance(size, str)):
        return size
    functions = {"floordiv": xp.floor_divide, "mod": xp.mod, "max": xp.maximum, "min": xp.minimum}
    try:
        return eval(_formula(str(size)), {"__builtins__": functions}, symbols)
    except NameError:
        raise Uncompilable("its shapes change, and also have the symbolic sizes of an export") from None


class PaddedSizes:
    """The symbols of one trace. `ranges` has the least and the greatest value of each."""

    def __init__(self, ranges: Mapping[str, tuple[int, int]]) -> None:
        self.ranges = ranges
        bounds = [f"{name} <= {high}" for name, (_, high) in ranges.items()]
        bounds += [f"{name} >= {low}" for name, (low, _) in ranges.items() if low > 1]
        self.symbols = jax.export.symbolic_shape(",".join(ranges), constraints=bounds)
        self.axes: set[str] = set()
        """The changing length of every axis that has been met."""
        self._shared: dict[bytes, int] = {}
        self._values: dict[str, np.ndarray] = {}

    def values(self, size: Any) -> np.ndarray:
        """Values of a size, among which are its least and its greatest."""
        text = str(size)
        if text not in self._values:
            used = {name: ends for name, ends in self.ranges.items() if name in _formula(text).co_names}
            if "(" not in text and not ("^" in text and "-" in text):  # It is monotonic in each symbol.
                points = [np.array([low, min(low + 1, high), high]) for low, high in used.values()]
            elif math.prod(high - low + 1 for low, high in used.values()) <= _LARGEST_GRID:
                points = [np.arange(low, high + 1) for low, high in used.values()]
            else:
                raise Uncompilable(f"the size {text} is too hard to bound")
            self._values[text] = np.ravel(value_of(np, size, dict(zip(used, np.ix_(*points)))))
        return self._values[text]

    def least(self, size: Any) -> int:
        return int(self.values(size).min()) if is_symbolic_dim(size) else size

    def most(self, size: Any) -> int:
        return int(self.values(size).max()) if is_symbolic_dim(size) else size

    def _slope(self, size: Any) -> bytes:
        return np.diff(self.values(size)).tobytes()

    def share_capacity(self, sizes: Iterable[Any]) -> None:
        """Pad all sizes that grow at the rate of one of these alike, so that appending needs no copy."""
        for size in filter(is_symbolic_dim, sizes):
            if self.least(size) < 0:
                raise Uncompilable("a shape shrinks past zero")
            self._shared[self._slope(size)] = self.capacity(size)

    def capacity(self, size: Any) -> int:
        """The length to which an axis of this size is padded."""
        if not is_symbolic_dim(size):
            return size
        return max(self.most(size), self._shared.get(self._slope(size), 0) if self._shared else 0)

    def capacities(self, shape: Iterable[Any]) -> tuple[int, ...]:
        return tuple(map(self.capacity, shape))
