"""The range checks of ops that take indices, and the zeros that they fill in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Check, Namespace

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
"""NumPy's counterparts of the methods of JAX's `x.at[indices]`."""


def zero(dtype: DType) -> np.ndarray:
    """The scalar that pads a tensor of this dtype."""
    return np.array(b"" if dtype.on_host else 0, dtype.numpy)


def within(xp: Namespace, indices: Array, limit: Any) -> Array:
    """Whether each index is in [0, limit)."""
    return (indices >= 0) & (indices < xp.asarray(limit))


def coordinates_within(xp: Namespace, indices: Array, shape: tuple[Any, ...]) -> Array:
    """Whether each vector along the last axis of `indices` points into a tensor of this shape."""
    return within(xp, indices, list(shape[: indices.shape[-1]])).all(-1)


def _index_dtype(size: Any) -> type:
    """32 bits where they are enough: JAX cannot lower 64-bit indexing under a caller's 32-bit `jit`."""
    return np.int64 if isinstance(size, int) and size >= 2**31 else np.int32


def narrowed(indices: Array, size: Any) -> Array:
    """Indices into an axis of this size, whose range is checked elsewhere."""
    return indices.astype(_index_dtype(size)) if hasattr(indices, "astype") else indices


def position(xp: Namespace, x: Array, axis: int = 0, largest: bool = True) -> Array:
    """Where the first largest or smallest entry along an axis is."""
    if xp is np:
        return np.argmax(x, axis) if largest else np.argmin(x, axis)
    return (lax.argmax if largest else lax.argmin)(x, axis, _index_dtype(x.shape[axis]))


def check_each(xp: Namespace, check: Check, valid: Array, values: Array, name: str, problem: str) -> None:
    """Fail with `name[place] = value problem` for the first of `values` that is not `valid`."""
    shape, count = valid.shape, valid.size
    if count == 0:
        return
    # One plain reduction gives both the verdict and the place, and costs less than an argmax.
    first = xp.where(valid.reshape(count), count, xp.arange(count)).min()
    rows = xp.reshape(values, (count, *values.shape[valid.ndim :]))
    check(first == count, _complaint(name, shape, problem), first, xp.take(rows, first, 0, mode="clip"))


def _complaint(name: str, shape: tuple[Any, ...], problem: str) -> Callable[..., str]:
    def message(first: Array, value: Array) -> str:
        place = ",".join(map(str, np.unravel_index(int(first), shape)))
        return f"{name}{place and f'[{place}]'} = {np.asarray(value, np.int64).tolist()} {problem}"

    return message
