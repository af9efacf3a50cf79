"""Kernels that deal slices out and stitch them together."""

from __future__ import annotations

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.lowering.registry import rule
from graphlift.lowering.rules.array.indices import zero


def _require_within(indices: np.ndarray, limit: int, name: str) -> None:
    for place in np.argwhere((indices < 0) | (indices >= limit))[:1].tolist():
        raise ValueError(
            f"{name}{describe(place) if place else ''} = {indices[tuple(place)]} is not in [0, {limit})"
        )


@rule("DynamicPartition")
def dynamic_partition(data: np.ndarray, partitions: np.ndarray, *, num_partitions: int) -> list[np.ndarray]:
    _require_within(partitions, num_partitions, "partitions")
    rows, owners = data.reshape(partitions.size, *data.shape[partitions.ndim :]), partitions.ravel()
    ends = np.bincount(owners, minlength=num_partitions).cumsum()
    return np.split(rows[np.argsort(owners, kind="stable")], ends[:-1])


@rule("DynamicStitch")
def dynamic_stitch(indices: list[np.ndarray], data: list[np.ndarray], *, T: DType) -> np.ndarray:
    count = 1 + max(int(places.max(initial=-1)) for places in indices)
    element = data[0].shape[indices[0].ndim :]
    merged = np.full((count, *element), zero(T))
    for places, part in zip(indices, data):
        _require_within(places, count, "indices")
        merged[places.ravel()] = part.reshape(places.size, *element)
    return merged
