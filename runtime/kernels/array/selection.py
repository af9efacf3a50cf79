"""Kernels whose results are as many as the data says: where, unique and list difference."""

from __future__ import annotations

import numpy as np

from graphlift.lowering.registry import rule


@rule("Where")
def where(condition: np.ndarray) -> np.ndarray:
    return np.argwhere(condition)


@rule("UniqueWithCounts")
def unique_with_counts(x: np.ndarray) -> tuple[np.ndarray, ...]:
    _, firsts, places, counts = np.unique(
        x, return_index=True, return_inverse=True, return_counts=True, equal_nan=False
    )
    order = np.argsort(firsts)
    return x[firsts[order]], np.argsort(order)[places], counts[order]


@rule("Unique")
def unique(x: np.ndarray) -> tuple[np.ndarray, ...]:
    return unique_with_counts(x)[:2]


@rule("ListDiff")
def list_diff(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unwanted = set(y.tolist())  # np.isin compares every pair of strings.
    places = np.flatnonzero([entry not in unwanted for entry in x.tolist()])
    return x[places], places
