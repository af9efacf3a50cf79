"""Kernels that compare rows: as sets, and as sequences."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sparse.rows import check_indices, from_rows, rows_of

_Rows = dict[tuple[int, ...], list[Any]]
_OPERATIONS: dict[str, Callable[[set[Any], set[Any]], set[Any]]] = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}


def _read(parts: Sequence[Array], validate: bool = True) -> tuple[_Rows, tuple[int, ...]]:
    """The rows of a dense tensor or of the components of a sparse one, and the shape that they lie in."""
    if len(parts) == 1:
        sizes = parts[0].shape[:-1]
        return {index: parts[0][index].tolist() for index in np.ndindex(sizes)}, sizes
    indices, values, dense_shape = parts
    if len(dense_shape) < 2:
        raise ValueError(f"Invalid rank {len(dense_shape)}: rows need at least two axes")
    check_indices(
        *((indices, dense_shape) if validate else (np.unique(indices[:, :-1], axis=0), dense_shape[:-1]))
    )
    return rows_of(indices, values), tuple(dense_shape[:-1].tolist())


@rule("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
def combine_sets(*parts: Array, set_operation: str, validate_indices: bool) -> tuple[Array, Array, Array]:
    split = 3 if len(parts) == 6 else 1
    (a, sizes), (b, others) = (_read(side, validate_indices) for side in (parts[:split], parts[split:]))
    if sizes != others:
        raise ValueError(f"Mismatched shapes {list(sizes)} vs {list(others)} before the last axis")
    keys, combine = sorted(a.keys() | b.keys()), _OPERATIONS[set_operation]
    rows = [sorted(combine(set(a.get(key, ())), set(b.get(key, ())))) for key in keys]
    indices, values, (_, width) = from_rows(rows, parts[split // 2].dtype)
    leading = np.array(keys, np.int64).reshape(-1, len(sizes))[indices[:, 0]]
    return np.hstack([leading, indices[:, 1:]]), values, np.array([*sizes, width])


@rule("SetSize")
def set_size(*parts: Array, validate_indices: bool) -> Array:
    rows, sizes = _read(parts, validate_indices)
    counts = np.zeros(sizes, np.int32)
    for index, row in rows.items():
        counts[index] = len(set(row))
    return counts


def _levenshtein(guess: list[Any], truth: list[Any]) -> int:
    wanted = np.array(truth, object)
    costs = places = np.arange(len(truth) + 1)
    for count, value in enumerate(guess, 1):
        differs = wanted != np.array(value, object)
        costs = np.append(count, np.minimum(costs[1:] + 1, costs[:-1] + differs))
        costs = np.minimum.accumulate(costs - places) + places  # Insertions, which run along the row.
    return costs[-1]


@rule("EditDistance")
def edit_distance(*parts: Array, normalize: bool) -> Array:
    (guesses, sizes), (truths, others) = _read(parts[:3], False), _read(parts[3:], False)
    distances = np.zeros(np.maximum(sizes, others))
    for index in guesses.keys() | truths.keys():
        truth = truths.get(index, [])
        distance = _levenshtein(guesses.get(index, []), truth)
        distances[index] = distance if not normalize else distance / len(truth) if truth else np.inf
    return distances
