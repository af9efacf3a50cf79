"""Kernels for the matrix logarithm and square root."""

from __future__ import annotations

import functools
import warnings

import numpy as np
import scipy

from graphlift.lowering.registry import rule


def _of_each(name: str, matrices: np.ndarray) -> np.ndarray:
    results = np.full_like(matrices, np.nan)
    wide = np.promote_types(matrices.dtype, np.float64)
    for place in np.ndindex(matrices.shape[:-2]):
        matrix = matrices[place].astype(wide)
        if matrix.size and np.isfinite(matrix).all():
            # In real arithmetic a negative eigenvalue stays on its axis, and is not rounded to either side.
            matrix = matrix if matrix.imag.any() else matrix.real
            with warnings.catch_warnings(action="ignore"):  # SciPy warns of singular matrices.
                result = getattr(scipy.linalg, name)(matrix)
            if wide.kind == "c":
                results[place] = result
            elif np.abs(result.imag).max() <= np.finfo(matrices.dtype).eps ** 0.5 * np.abs(result).max():
                results[place] = result.real
    return results


rule("MatrixLogarithm")(functools.partial(_of_each, "logm"))
rule("MatrixSquareRoot")(functools.partial(_of_each, "sqrtm"))
