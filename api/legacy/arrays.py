"""The removed NumPy functions and sparse matrix properties that have no twin under another name."""

import functools
import math
import sys
from collections.abc import Callable
from pathlib import PurePath
from types import FrameType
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


class _Lenient:
    """A NumPy function that again accepts what it once did.

    It equals the function that it wraps, since array libraries look their overrides up by that function.
    """

    __name__: str
    __call__: Callable[..., Any]

    def __init__(self, own: Any) -> None:
        self._own = own
        functools.update_wrapper(self, own)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._own

    def __hash__(self) -> int:
        return hash(self._own)

    def __reduce__(self) -> str:
        return self.__name__


class Reshape(_Lenient):
    """`np.reshape`, which also takes its shape as `newshape`."""

    def __call__(self, *args: Any, **given: Any) -> Any:
        if given:
            args += tuple(given.pop(name) for name in ("a", "newshape") if name in given)
        return self._own(*args, **given)


class Array(_Lenient):
    """`np.array`. A program's ragged lists become objects, and its `copy=False` copies where it must."""

    def __call__(self, object: Any, dtype: Any = None, **given: Any) -> Any:
        while True:
            try:
                return self._own(object, dtype, **given)
            except ValueError as error:
                if _is_library(sys._getframe(1)):
                    raise
                if not given.get("copy", True) and given["copy"] is not None:
                    given["copy"] = None
                elif dtype is None and "inhomogeneous" in str(error):
                    dtype = np.object_
                else:
                    raise


def _is_library(frame: FrameType) -> bool:
    """Installed code was written for the installed NumPy, and may count on its errors."""
    installed = {"site-packages", "dist-packages"} & set(PurePath(frame.f_code.co_filename).parts)
    return bool(installed) or frame.f_globals.get("__name__", "").startswith("graphlift.")
