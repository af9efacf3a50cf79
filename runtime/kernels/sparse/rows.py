"""SparseTensors as rows of values along their last axis, which is how most kernels read and write them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.lowering.registry import Array


def check_indices(indices: Array, dense_shape: Array) -> None:
    """Raise ValueError unless the indices are within the shape, distinct and in row-major order."""
    steps = np.diff(indices, axis=0, prepend=-1)
    leading = steps[np.arange(len(steps)), (steps != 0).argmax(1)]
    for bad, problem in [
        (
            ((indices < 0) | (indices >= dense_shape)).any(1),
            f"out of bounds: need 0 <= index < {dense_shape}",
        ),
        (leading < 0, "out of order. tf.sparse.reorder sorts the entries."),
        (leading == 0, "repeated"),
    ]:
        if bad.any():
            raise ValueError(f"indices[{bad.argmax()}] = {indices[bad.argmax()].tolist()} is {problem}")


def rows_of(indices: Array, values: Array) -> dict[tuple[int, ...], list[Any]]:
    """The values of each row that has any, by the row's index."""
    rows: dict[tuple[int, ...], list[Any]] = {}
    for index, value in zip(indices[:, :-1].tolist(), values.tolist()):
        rows.setdefault(tuple(index), []).append(value)
    return rows


def from_rows(rows: Sequence[Sequence[Any]], dtype: Any) -> tuple[Array, Array, Array]:
    """The indices, values and dense shape of the matrix that has these rows."""
    indices = np.array([(i, j) for i, row in enumerate(rows) for j in range(len(row))], np.int64)
    values = np.array([value for row in rows for value in row], dtype)
    return indices.reshape(-1, 2), values, np.array([len(rows), max(map(len, rows), default=0)])
