"""Kernels that write and read SparseTensors. A variant holds the same bytes as a string."""

from __future__ import annotations

import itertools

import numpy as np

from graphlift.frontend.dtypes import DType, int64
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.parsing.decoding import parse_tensor, serialize_tensor
from graphlift.runtime.kernels.sparse.rows import check_indices


@rule("SerializeSparse")
def write(*parts: Array) -> Array:
    return np.array([serialize_tensor(part) for part in parts], object)


@rule("SerializeManySparse")
def write_slices(indices: Array, values: Array, dense_shape: Array) -> Array:
    check_indices(indices, dense_shape)
    edges = np.searchsorted(indices[:, 0], np.arange(dense_shape[0] + 1))
    rows = [write(indices[a:b, 1:], values[a:b], dense_shape[1:]) for a, b in itertools.pairwise(edges)]
    return np.array(rows, object).reshape(-1, 3)


def _read_one(row: Array, dtype: DType, label: str) -> list[Array]:
    try:
        types = int64, dtype, int64
        parts = [parse_tensor(row[i, ...], out_type=wanted) for i, wanted in enumerate(types)]
    except ValueError as error:
        raise ValueError(f"Could not parse serialized proto of {label}: {error}") from None
    indices, values, dense_shape = parts
    if (values.ndim, dense_shape.ndim) != (1, 1) or indices.shape != values.shape + dense_shape.shape:
        raise ValueError(f"The components of {label} do not fit: their shapes are {[x.shape for x in parts]}")
    return parts


@rule("DeserializeSparse")
def read(serialized: Array, *, dtype: DType) -> tuple[Array, Array, Array]:
    if not serialized.size:
        raise ValueError("Must have at least 1 serialized SparseTensor, but input matrix has 0 rows")
    rows = [_read_one(row, dtype, f"SparseTensor[{i}]") for i, row in enumerate(serialized.reshape(-1, 3))]
    indices, values, sizes = zip(*rows)
    for i, own in enumerate(sizes):
        if len(own) != len(sizes[0]):
            raise ValueError(
                f"Inconsistent shape across SparseTensors: rank prior to SparseTensor[{i}] was: "
                f"{len(sizes[0])} "
                f"but rank of SparseTensor[{i}] is: {len(own)}"
            )
    outer = np.array(serialized.shape[:-1], np.int64)
    places = np.repeat(np.array(list(np.ndindex(*outer)), np.int64), list(map(len, values)), 0)
    return np.hstack([places, np.vstack(indices)]), np.concatenate(values), np.append(outer, np.max(sizes, 0))
