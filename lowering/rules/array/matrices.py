"""Rules for diagonals and bands."""

from __future__ import annotations

import math

from graphlift.lowering.registry import Array, Check, Namespace, rule


def _offsets(xp: Namespace, rows: int, columns: int) -> Array:
    """How far above the main diagonal each entry of a matrix is."""
    return xp.arange(columns, dtype="int32") - xp.arange(rows, dtype="int32")[:, None]


@rule("MatrixDiag", folds=True)
def matrix_diag(xp: Namespace, diagonal: Array) -> Array:
    count = diagonal.shape[-1]
    return xp.where(_offsets(xp, count, count) == 0, diagonal[..., None], xp.zeros((), diagonal.dtype))


@rule("MatrixDiagPart", folds=True)
def matrix_diag_part(xp: Namespace, x: Array) -> Array:
    return xp.diagonal(x, axis1=-2, axis2=-1)


@rule("Diag", folds=True)
def diag(xp: Namespace, diagonal: Array) -> Array:
    return matrix_diag(xp, diagonal.ravel()).reshape(diagonal.shape * 2)


@rule("DiagPart", folds=True)
def diag_part(xp: Namespace, x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    return matrix_diag_part(xp, x.reshape(math.prod(half), math.prod(half))).reshape(half)


@rule("MatrixSetDiag", folds=True)
def matrix_set_diag(xp: Namespace, x: Array, diagonal: Array) -> Array:
    rows, columns = x.shape[-2:]
    spread = diagonal[..., None] if diagonal.shape[-1] == rows else diagonal[..., None, :]
    return xp.where(_offsets(xp, rows, columns) == 0, spread, x)


@rule("MatrixBandPart", folds=True)
def matrix_band_part(xp: Namespace, x: Array, lower: Array, upper: Array, *, check: Check) -> Array:
    rows, columns = x.shape[-2:]
    for name, count, limit, unit in ("lower", lower, rows, "rows"), ("upper", upper, columns, "columns"):
        message = f"num_{name} must be negative or less or equal to number of {unit} ({limit}) got: {{}}"
        check(count <= xp.asarray(limit), message, count)
    offsets = _offsets(xp, rows, columns)
    in_band = ((lower < 0) | (-offsets <= lower)) & ((upper < 0) | (offsets <= upper))
    return xp.where(in_band, x, xp.zeros((), x.dtype))
