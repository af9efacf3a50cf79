"""The removed NumPy functions and sparse matrix properties that have no twin under another name."""

import functools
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


class Reshape:
    """`np.reshape`, which also takes its shape as `newshape`.

    It equals the function that it wraps, since array libraries look their overrides up by that function.
    """

    def __init__(self, own: Any) -> None:
        self._own = own
        functools.update_wrapper(self, own)

    def __call__(self, *args: Any, **given: Any) -> Any:
        if given:
            args += tuple(given.pop(name) for name in ("a", "newshape") if name in given)
        return self._own(*args, **given)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._own

    def __hash__(self) -> int:
        return hash(self._own)

    def __reduce__(self) -> str:
        return "reshape"
