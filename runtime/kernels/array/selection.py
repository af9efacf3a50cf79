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


@rule("UniqueWithCountsV2")
def unique_slices_with_counts(x: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, ...]:
    along = axis.item() if axis.size else 0
    slices = [tuple(np.ravel(piece).tolist()) for piece in np.moveaxis(x, along, 0)[:, None]]
    seen: dict[tuple[object, ...], int] = {}
    first_equals = np.array([seen.setdefault(piece, place) for place, piece in enumerate(slices)], np.int64)
    firsts, places, counts = unique_with_counts(first_equals)
    return x.take(firsts, along), places, counts


@rule("UniqueV2")
def unique_slices(x: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, ...]:
    return unique_slices_with_counts(x, axis)[:2]


@rule("ListDiff")
def list_diff(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unwanted = set(y.tolist())  # np.isin compares every pair of strings.
    places = np.flatnonzero([entry not in unwanted for entry in x.tolist()])
    return x[places], places
