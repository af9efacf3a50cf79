"""The kinds of value that a tensor has while a program is traced or run.

A static value is a NumPy array; in an export, symbolic sizes make it an object array. A device value is a JAX
array or tracer. Strings are object arrays of bytes, and a resource or variant is any Python object.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import partly_known
from graphlift.frontend.graph.defining.shapes import UNKNOWN, Operand
from graphlift.frontend.graph.nodes import Tensor
from graphlift.lowering.registry import Array


class Opaque:
    """A value of a numeric tensor that is not an array. An executable sees only its `shape`, as a key."""

    shape: Any = None
    is_static = True
    """Whether `shape` says all there is to it, so that a trace may use it."""

    def dense(self) -> Array:
        """The array that an ordinary op takes in its place."""
        raise ValueError("The tensor was built in a branch of a cond that was not taken")


DEAD = Opaque()
"""The value of a tensor in a branch that was not taken."""


class Rows(Opaque):
    """The rows of a TensorArray or a loop's tape, which may differ in shape or not be written yet.

    Each row is written once, so the versions of one array can share `entries`.
    """

    def __init__(self, size: Any, entries: dict[int, Any] | None = None, base: Array = None) -> None:
        self.size = size
        self.entries = entries or {}
        self.base = base
        """An array that holds the rows that `entries` lacks."""
        self.is_static = not self.entries and base is None
        self.later: Any = None
        """The shape and dtype of a row that a later version has, from which a gradient makes its zeros."""
        self.shape = ("no rows written of", size) if self.is_static else "rows"

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Any:
        if index in self.entries:
            return self.entries[index]
        if self.base is not None and index < len(self.base):
            return self.base[index, ...]
        if self.base is None and not self.entries:
            raise ValueError(f"Could not read from TensorArray index {index}: nothing has been written")
        like = (
            next(iter(self.entries.values()))
            if self.entries
            else np.empty(self.base.shape[1:], self.base.dtype)
        )
        return np.full(like.shape, b"" if like.dtype == object else 0, like.dtype)

    def dense(self) -> Array:
        if self.is_static and self.later:
            return np.zeros((self.size, *self.later[0]), self.later[1])
        rows = [
            np.asarray(row.dense() if isinstance(row, Opaque) else row)
            for row in map(self.__getitem__, range(self.size))
        ]
        if len({row.shape for row in rows}) > 1:
            raise ValueError("TensorArray has inconsistent shapes, so its elements cannot be stacked")
        return np.stack(rows) if rows else np.zeros(0, np.float32)


class Values(dict[Tensor, Any]):
    """The values of tensors. Those of constants are read from the graph, unless they were fed."""

    __slots__ = ("random_keys",)
    random_keys: Any

    def __missing__(self, tensor: Tensor) -> Array:
        return tensor.op.attrs["value"]

    def child(self, random_keys: Any = None) -> Values:
        """An empty table for a region's body."""
        values = Values()
        values.random_keys = self.random_keys if random_keys is None else random_keys
        return values


def kept(value: Any) -> Any:
    """A value that may outlive its run, as a caller who changes a fed array afterwards cannot reach it."""
    if isinstance(value, np.ndarray) and (value.flags.writeable or not value.flags.owndata):
        value = value.copy()
        value.flags.writeable = False
    return value


def is_symbolic(value: Array, dtype: DType) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object and not dtype.on_host


def to_device(value: Array, dtype: DType) -> Array:
    """A value that JAX's functions accept."""
    if not is_symbolic(value, dtype):
        return value
    return jnp.stack([jnp.asarray(size, dtype.numpy) for size in value.flat]).reshape(value.shape)


def known_sizes(shape: tuple[Any, ...]) -> tuple[int | None, ...]:
    return tuple(size if isinstance(size, int) else None for size in shape)


def as_operand(value: Any, dtype: DType) -> Operand:
    """What a shape function may know of a value."""
    if value is None or dtype is dtypes.resource or dtype is dtypes.variant:
        return Operand(dtype, None if value is None else value.shape if type(value) is np.ndarray else ())
    if isinstance(value, Opaque):
        return Operand(dtype, None)
    if not isinstance(value, np.ndarray):
        return Operand(dtype, known_sizes(value.shape))
    if is_symbolic(value, dtype):
        entries = [UNKNOWN if jax.export.is_symbolic_dim(entry) else entry for entry in value.flat]
        return Operand(
            dtype, value.shape, partly_known(np.array(entries, object).reshape(value.shape), dtype)
        )
    return Operand(dtype, value.shape, value)


def as_result(value: Any, dtype: DType) -> Any:
    """What a rule returned, in the declared dtype."""
    if type(value) is np.ndarray and value.dtype == dtype.numpy:
        return value
    if isinstance(value, Opaque) or dtype is dtypes.resource or dtype is dtypes.variant:
        return value
    if isinstance(value, jax.Array):
        exact = value.dtype == dtype.numpy and not value.weak_type
        return value if exact else jax.lax.convert_element_type(value, dtype.numpy)
    if dtype.on_host:
        return np.asarray(value, object)
    array = np.asarray(value, object if jax.export.is_symbolic_dim(value) else None)
    if array.dtype == object and any(map(jax.export.is_symbolic_dim, array.flat)):
        return array if dtype.is_integer else to_device(array, dtypes.int64).astype(dtype.numpy)
    return array.astype(dtype.numpy, copy=False)
