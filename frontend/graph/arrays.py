"""Turns Python and NumPy values into arrays, with TensorFlow's choice of dtype."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.tensor_shape import Dimension, TensorShape

_SEQUENCES = (list, tuple, range, TensorShape)
_MAX_RANK = 64
_SCALARS: dict[str, Any] = {
    "bool": (bool, np.bool_),
    "integer": (numbers.Integral, Dimension, np.bool_),
    "float": (numbers.Real, Dimension, np.bool_, dtypes.bfloat16.as_numpy_dtype),
    "complex": (numbers.Complex, np.bool_),
    "string": (str, bytes, bytearray, os.PathLike),
}


def leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """One leaf of each type in each innermost list: enough to choose and check a dtype."""
    if not isinstance(value, _SEQUENCES):
        yield value
    elif depth == _MAX_RANK:
        raise ValueError(f"A tensor has at most {_MAX_RANK} axes, but the value is nested more deeply.")
    else:
        samples = {type(entry): entry for entry in value}
        nested = any(issubclass(kind, _SEQUENCES) for kind in samples)
        for entry in value if nested else samples.values():
            yield from leaves(entry, depth + 1)


def _kind(dtype: DType) -> str:
    is_whole = dtype.is_integer or dtype.is_quantized
    numeric = {"bool": dtype.is_bool, "integer": is_whole, "float": dtype.is_floating}
    return next(
        (kind for kind, holds in numeric.items() if holds), "complex" if dtype.is_complex else "string"
    )


def _is_array(value: Any) -> bool:
    """Whether NumPy reads `value` whole. Pillow's images offer only the second of its protocols."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def _fits(leaf: Any, kind: str) -> bool:
    if _is_array(leaf) and not isinstance(leaf, np.generic):
        return (np.asarray(leaf).dtype.kind in "OSU") == (kind == "string")
    return isinstance(leaf, _SCALARS[kind])


def to_bytes(value: Any) -> np.ndarray:
    """A new object array of bytes, from strings in any nesting."""

    def encode(entry: Any) -> bytes:
        if not isinstance(entry, _SCALARS["string"]):
            raise TypeError(f"Expected binary or unicode string, got {entry!r}")
        return entry.encode() if isinstance(entry, str) else bytes(entry)

    array = np.array(value, object)
    if any(type(entry) is not bytes for entry in array.flat):
        array.flat[:] = [encode(entry) for entry in array.flat]
    return array


def _natural_dtype(array: np.ndarray, samples: list[Any]) -> DType:
    dtype = dtypes.as_dtype(array.dtype)
    if any(isinstance(leaf, np.ndarray) for leaf in samples):
        return dtype
    if dtype is dtypes.float64:
        return dtypes.float32
    return dtypes.int32 if dtype is dtypes.int64 and np.array_equal(array, array.astype(np.int32)) else dtype


def _without_records(value: Any) -> Any:
    """To NumPy a quantized number is a record of one field, so a tuple of one entry is no axis."""
    if isinstance(value, list):
        return [_without_records(entry) for entry in value]
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _from_python(value: Any, dtype: DType | None) -> np.ndarray:
    samples = list(leaves(value))
    if dtype and dtype.is_quantized:
        value = _without_records(value)
    if any(leaf is None for leaf in samples):
        raise (ValueError if value is None else TypeError)("None values not supported.")
    if dtype is None and any(_fits(leaf, "string") for leaf in samples):
        dtype = dtypes.string
    for leaf in samples:
        if not _fits(leaf, _kind(dtype or dtypes.complex128)) and not (
            dtype is None and _fits(leaf, "float")
        ):
            expected = dtype.name if dtype else "a number or a string to convert to a Tensor"
            raise TypeError(f"Expected {expected}, got {leaf!r} of type '{type(leaf).__name__}' instead.")
    if dtype is dtypes.string:
        return to_bytes(value)
    try:
        array = np.array(value)
    except ValueError:
        raise ValueError(
            f"Argument must be a dense tensor, but its rows differ in length: {value!r:.200}"
        ) from None
    if array.dtype == object:  # Dimensions, or integers beyond 64 bits.
        plain = [int(entry) if isinstance(entry, Dimension) else entry for entry in array.flat]
        array = np.array(plain).reshape(array.shape)
        if array.dtype == object and not (dtype and dtype.is_inexact):
            raise ValueError(f"An integer in {value!r:.200} does not fit in 64 bits.")
    return array.astype((dtype or _natural_dtype(array, samples)).numpy)


def to_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """A new array. Python numbers default to 32 bits, and a Python float is never cut to an integer."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not _is_array(value):
            return _from_python(value, dtype)
        array = np.asarray(value)
        dtype = dtype or dtypes.as_dtype(array.dtype)
        return to_bytes(array) if dtype.on_host else array.astype(dtype.numpy)


def fill_to_shape(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`array` in another shape. If it has too few entries, the last one is repeated."""
    size = math.prod(shape)
    if array.size > size and array.ndim:
        raise ValueError(f"Too many elements provided. Needed at most {size}, but received {array.size}")
    if array.size == size:
        return array.reshape(shape)
    flat = array.ravel() if array.size else np.array([b"" if array.dtype == object else 0], array.dtype)
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    return np.pad(flat, (0, size - flat.size), "edge").reshape(shape)
