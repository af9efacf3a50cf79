"""A sliding window as one shifted view of its input for each of its cells."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from graphlift.lowering.registry import Array

MOST_UNROLLED_CELLS = 49


def corners(sizes: Sequence[int], dilations: Sequence[int]) -> np.ndarray:
    """Where each cell of a window lies in it."""
    return np.array(list(np.ndindex(*sizes)), np.int32) * np.array(dilations, np.int32)


def under_cells(
    padded: Array, counts: Sequence[Any], strides: Sequence[int], places: np.ndarray
) -> list[Array]:
    """What lies under the cell at each of `places`, at all `counts` positions. The channels come last."""
    spans = [max((count - 1) * stride + 1, 0) for count, stride in zip(counts, strides)]
    batch, *_, depth = padded.shape
    return [
        lax.slice(padded, (0, *at, 0), (batch, *map(operator.add, at, spans), depth), (1, *strides, 1))
        for at in places.tolist()
    ]


def weighted_sum(cells: list[Array], filter: Array) -> Array:
    """A depthwise convolution, for which XLA's own code on a CPU is many times slower."""
    weights = filter.reshape(len(cells), 1, 1, 1, cells[0].shape[-1])
    return functools.reduce(operator.add, map(operator.mul, cells, weights))
