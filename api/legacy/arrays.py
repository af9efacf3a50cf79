"""The removed NumPy functions and sparse matrix properties that have no twin under another name."""

import math
from typing import Any

import numpy as np

NINF, NZERO, PZERO = -math.inf, -0.0, 0.0

dense = property(lambda matrix: matrix.toarray())
conjugate_transpose = property(lambda matrix: matrix.conjugate().transpose())


def alen(a: Any) -> int:
    """The size of the first axis, which is 1 for a scalar."""
    try:
        return len(a)
    except TypeError:
        return 1


def asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    """Convert to `dtype` if that is a float or complex type, and otherwise to float64."""
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    """The only element of an array, as a Python value."""
    return a.item()


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    """`np.isin`, flattened."""
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def msort(a: Any) -> np.ndarray:
    """Sort along the first axis."""
    return np.sort(a, axis=0)
