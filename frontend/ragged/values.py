"""RaggedTensorValue, as which a RaggedTensor is fed and fetched, and what the two share."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np


class Nested:
    """Rows of `values`, which may be rows themselves."""

    values: Any
    row_splits: Any
    _overloads = "ragged"

    def _levels(self) -> list[Any]:
        return [self, *(self.values._levels() if isinstance(self.values, Nested) else [])]

    @property
    def flat_values(self) -> Any:
        """The innermost values, which are dense."""
        return self._levels()[-1].values

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        """The splits of each ragged axis, outermost first."""
        return tuple(level.row_splits for level in self._levels())

    @property
    def ragged_rank(self) -> int:
        """The number of ragged axes."""
        return len(self._levels())


class RaggedTensorValue(Nested):
    """The NumPy arrays of a RaggedTensor."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        if not (
            isinstance(row_splits, np.ndarray)
            and row_splits.dtype in (np.int64, np.int32)
            and row_splits.ndim == 1
        ):
            raise TypeError("row_splits must be a 1D int32 or int64 numpy array")
        if not isinstance(values, np.ndarray | np.generic | RaggedTensorValue):
            raise TypeError("values must be a numpy array or a RaggedTensorValue")
        self.values, self.row_splits = values, row_splits

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (len(self.row_splits) - 1, None, *self.values.shape[1:])

    def to_list(self) -> list[Any]:
        """The rows, as nested lists."""
        values = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [values[start:limit] for start, limit in itertools.pairwise(self.row_splits)]

    def __str__(self) -> str:
        return f"<tf.RaggedTensorValue {self.to_list()}>"

    def __repr__(self) -> str:
        return f"tf.RaggedTensorValue(values={self.values!r}, row_splits={self.row_splits!r})"


def nested_value(flat_values: Any, nested_row_splits: Sequence[np.ndarray]) -> Any:
    """The value with these splits, outermost first."""
    return functools.reduce(RaggedTensorValue, reversed(nested_row_splits), flat_values)
