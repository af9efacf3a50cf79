"""Column: the values that one tensor of a function has for each element of a block."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.lowering.registry import Array
from graphlift.runtime.kernels.data import components


class Stacked(NamedTuple):
    """Arrays of one shape, along a new first axis."""

    array: Array

    def rows(self) -> Iterable[Any]:
        # A view that waits in a shuffle buffer would hold on to its whole block.
        return self.array if self.array.ndim == 1 else map(np.ndarray.copy, self.array)


class Ragged(NamedTuple):
    """Arrays that differ in length, end to end."""

    array: Array
    lengths: Array

    def rows(self) -> Iterable[Any]:
        array = self.array
        return (array[a:b].copy() for a, b in itertools.pairwise([0, *self.lengths.cumsum().tolist()]))


class Listed(NamedTuple):
    """Any other values."""

    entries: Sequence[Any]

    def rows(self) -> Iterable[Any]:
        return self.entries


Column = Stacked | Ragged | Listed


def gathered(parts: Sequence[Any]) -> Column:
    """The densest column that holds these components."""
    if not isinstance(parts[0], np.ndarray | np.generic | bytes):
        return Listed(parts)
    try:
        return Stacked(components.stack(parts, 0))
    except ValueError:
        parts = list(map(components.boxed, parts))
    if len({part.shape[1:] if part.ndim else None for part in parts}) > 1:
        return Listed(parts)
    return Ragged(np.concatenate(parts), np.fromiter(map(len, parts), np.int64, len(parts)))


def first_row(column: Column) -> Any:
    if isinstance(column, Listed):
        return column.entries[0]
    return column.array[0, ...] if isinstance(column, Stacked) else column.array[: column.lengths[0]]


def as_batch(column: Column, index: int) -> Any:
    """What `batch` makes of the column as component `index`."""
    return column.array if isinstance(column, Stacked) else components.stack(list(column.rows()), index)
