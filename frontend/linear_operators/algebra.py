"""Which operator is the adjoint, inverse, Cholesky factor or product of others. Structure is kept."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

from graphlift.frontend.class_tables import ClassTable
from graphlift.frontend.linear_operators import combined, matrices, structured
from graphlift.frontend.linear_operators.base import ADJOINT, CHOLESKY, INVERSE, MATMUL, SOLVE, LinearOperator
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.linalg.solving import cholesky

_Diag, _Scaled = matrices.LinearOperatorDiag, matrices.LinearOperatorScaledIdentity
_Identity, _Zeros = matrices.LinearOperatorIdentity, matrices.LinearOperatorZeros
_Triangular, _Circulant = matrices.LinearOperatorLowerTriangular, structured.LinearOperatorCirculant


def _keep_structure(table: ClassTable, method: str, of_eigenvalues: Callable[[Any], Any]) -> None:
    def hints(a: Any, diagonal: bool = True) -> dict[str, Any]:
        return a._hints() if diagonal or table is not CHOLESKY else {"is_non_singular": True}

    table[_Identity,] = lambda a: a
    table[_Diag,] = lambda a: _Diag(of_eigenvalues(a.diag), **hints(a))
    table[_Scaled,] = lambda a: _Scaled(a._rows, of_eigenvalues(a.multiplier), **hints(a))
    for kind in combined.LinearOperatorBlockDiag, combined.LinearOperatorKronecker:
        table[kind,] = lambda a: type(a)([getattr(part, method)() for part in a.operators], **hints(a, False))
    if table is not CHOLESKY:
        table[structured.LinearOperatorHouseholder,] = lambda a: a
        table[_Circulant,] = lambda a: type(a)(of_eigenvalues(a.spectrum), a.dtype, **hints(a))


_keep_structure(ADJOINT, "adjoint", ops.conj)
_keep_structure(INVERSE, "inverse", lambda values: 1 / values)
_keep_structure(CHOLESKY, "cholesky", ops.sqrt)
ADJOINT[LinearOperator,] = combined.LinearOperatorAdjoint
INVERSE[LinearOperator,] = combined.LinearOperatorInversion
CHOLESKY[LinearOperator,] = lambda a: _Triangular(cholesky(a.to_dense()), True, False)
ADJOINT[combined.LinearOperatorAdjoint,] = INVERSE[combined.LinearOperatorInversion,] = lambda a: a.operator


def _product_hints(a: LinearOperator, b: LinearOperator, commute: bool = False) -> dict[str, Any]:
    hints: dict[str, Any] = {}
    if a.is_square and b.is_square:
        singular = a.is_non_singular is False or b.is_non_singular is False
        hints = {
            "is_square": True,
            "is_non_singular": not singular and a.is_non_singular and b.is_non_singular,
        }
    if commute and a.is_self_adjoint and b.is_self_adjoint:
        hints |= {
            "is_self_adjoint": True,
            "is_positive_definite": (a.is_positive_definite and b.is_positive_definite) or None,
        }
    return hints


def _composed(a: LinearOperator, b: LinearOperator) -> LinearOperator:
    return combined.LinearOperatorComposition([a, b], **_product_hints(a, b))


def _unless_reshaped(kept: int, a: LinearOperator, b: LinearOperator) -> LinearOperator:
    """The factor that the product equals, provided that the other does not change its shape."""
    result, other = (b, a) if kept else (a, b)
    return result if other.is_square and other.batch_shape.rank == 0 else _composed(a, b)


def _convolved(a: Any, b: Any) -> LinearOperator:
    if a.block_depth != b.block_depth or not a.block_shape.is_compatible_with(b.block_shape):
        return _composed(a, b)
    spectrum = structured.to_complex(a.spectrum) * structured.to_complex(b.spectrum)
    return type(a)(spectrum, a.dtype, **_product_hints(a, b, True))


MATMUL[LinearOperator, LinearOperator] = _composed
MATMUL[_Identity, LinearOperator] = MATMUL[LinearOperator, _Zeros] = functools.partial(_unless_reshaped, 1)
MATMUL[LinearOperator, _Identity] = MATMUL[_Zeros, LinearOperator] = functools.partial(_unless_reshaped, 0)
for _pair in itertools.product([_Diag, _Scaled], repeat=2):
    MATMUL[_pair] = lambda a, b: _Diag(a.diag_part() * b.diag_part(), **_product_hints(a, b, True))
MATMUL[_Scaled, _Scaled] = lambda a, b: _Scaled(
    a._rows, a.multiplier * b.multiplier, **_product_hints(a, b, True)
)
MATMUL[_Diag, _Triangular] = lambda a, b: _Triangular(a.matmul(b.to_dense()), **_product_hints(a, b))
MATMUL[_Triangular, _Diag] = lambda a, b: _Triangular(
    a.to_dense() * b.diag[..., None, :], **_product_hints(a, b)
)
MATMUL[_Circulant, _Circulant] = _convolved
SOLVE[LinearOperator, LinearOperator] = lambda a, b: a.inverse().matmul(b)
