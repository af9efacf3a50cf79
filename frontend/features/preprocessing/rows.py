"""Splitting a fetched batch into the values of its rows."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphlift.frontend.features.preprocessing.schema import (
    ColumnSchema,
    FixedColumnRepresentation,
    ListColumnRepresentation,
    Schema,
)
from graphlift.frontend.graph.composites import SparseTensorValue


def _rows(column: ColumnSchema, batch: Any) -> Any:
    if isinstance(column.representation, FixedColumnRepresentation):
        if isinstance(batch, SparseTensorValue):
            raise ValueError("Expected a dense value, but got a SparseTensorValue")
        return batch
    if not isinstance(batch, SparseTensorValue):
        raise ValueError(f"Expected a SparseTensorValue, but got {type(batch).__name__}")
    values, count, rank = np.asarray(batch.values), int(batch.dense_shape[0]), len(batch.dense_shape)
    indices = np.asarray(batch.indices, np.int64).reshape(-1, rank)
    if len(indices) != len(values) or rank < 2:
        raise ValueError("Expected a batch of rank 2 or more, with one value for each index")
    rows, places = indices[:, 0], indices[:, 1] if rank == 2 else indices[:, 1:]
    if (falls := np.flatnonzero(np.diff(rows) < 0)).size:
        raise ValueError(f"Encountered out-of-order sparse index: {indices[falls[0] + 1].tolist()}")
    if len(rows) and not 0 <= rows[0] <= rows[-1] < count:
        raise ValueError(f"Encountered rows from {rows[0]} to {rows[-1]} in a batch of {count}")
    bounds = np.searchsorted(rows, np.arange(count + 1))
    split = lambda x: [x[start:end] for start, end in itertools.pairwise(bounds)]
    if not isinstance(column.representation, ListColumnRepresentation):
        return split(places), split(values)
    if rank != 2 or (places != np.arange(len(rows)) - bounds[rows]).any():
        raise ValueError(
            "Encountered a SparseTensorValue that cannot be decoded by ListColumnRepresentation: "
            "the values of each row must be at the places 0, 1, 2 and so on"
        )
    return split(values)


def make_output_dict(schema: Schema, fetches: Mapping[str, Any]) -> dict[str, Any]:
    """Each fetched batch as a value for each row.

    A fixed-length column stays as it is, a variable-length one becomes a list of arrays, and a sparse one
    becomes two such lists: the indices, and the values.
    """
    found = {}
    for key, batch in fetches.items():
        if key not in schema.column_schemas:
            raise ValueError(f"The schema has no column {key!r}. It has {list(schema.column_schemas)}.")
        try:
            found[key] = _rows(schema[key], batch)
        except ValueError as error:
            raise ValueError(f"{error}, for the column {key!r}.") from None
    return found
