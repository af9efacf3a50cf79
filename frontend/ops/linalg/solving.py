"""Factorizations, determinants and linear systems, over the last two axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.matrices import matrix_diag_part
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.complex_numbers import real
from graphlift.frontend.ops.math.elementwise import log
from graphlift.frontend.ops.math.reductions import reduce_sum

FACTORABLE = (dtypes.float32, dtypes.float64, *dtypes.COMPLEX)


class LuFactors(NamedTuple):
    """What `lu` returns."""

    lu: Tensor
    p: Tensor


class QrFactors(NamedTuple):
    """What `qr` returns."""

    q: Tensor
    r: Tensor


class LogDeterminant(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    log_abs_determinant: Tensor


def _split(x: Operand) -> tuple[Shape, Size, Size]:
    shape = shapes.with_rank_at_least(x.shape, 2)
    return (None, None, None) if shape is None else (shape[:-2], shape[-2], shape[-1])


def square_shape(x: Operand, axes: int = 2) -> Shape:
    """The batch of square matrices `x`, followed by their size `axes` times."""
    batch, rows, columns = _split(x)
    return shapes.join(batch, (shapes.merge_size(rows, columns, "Input matrix must be square"),) * axes)


def _solution_shape(matrix: Operand, rhs: Operand) -> Shape:
    batch, rows, columns = _split(rhs)
    both = shapes.merge(
        square_shape(matrix, 1), shapes.join(batch, (rows,)), problem="The matrix and rhs must fit"
    )
    return shapes.join(both, (columns,))


def _least_squares_shape(matrix: Operand, rhs: Operand, l2_regularizer: Operand) -> Shape:
    l2_regularizer.scalar("l2_regularizer")
    (batch, rows, unknowns), (rhs_batch, rhs_rows, columns) = _split(matrix), _split(rhs)
    shapes.merge_size(rows, rhs_rows, "The matrix and rhs must have as many rows")
    return shapes.join(
        shapes.merge(batch, rhs_batch, problem="The batches must be alike"), (unknowns, columns)
    )


def _qr_shape(x: Operand, *, full_matrices: bool) -> list[Shape]:
    batch, m, n = _split(x)
    k = m if full_matrices else None if m is None or n is None else min(m, n)
    return [shapes.join(batch, (m, k)), shapes.join(batch, (k, n))]


def _svd_shape(x: Operand, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, m, n = _split(x)
    k = None if m is None or n is None else min(m, n)
    vectors = [shapes.join(batch, (size, size if full_matrices else k)) for size in (m, n)]
    return [shapes.join(batch, (k,)), *(vectors if compute_uv else [(0,), (0,)])]


def _eig_shape(x: Operand, *, compute_v: bool) -> list[Shape]:
    return [square_shape(x, 1), square_shape(x) if compute_v else (0,)]


def _define(signature: str, shape: Callable[..., Any], **fields: Any) -> OpBuilder:
    return define(signature, shape=shape, types={"T": FACTORABLE}, **fields)


Cholesky = _define("Cholesky(input: T) -> T", square_shape)
MatrixInverse = _define("MatrixInverse(input: T, *, adjoint: bool = False) -> T", square_shape)
MatrixDeterminant = _define("MatrixDeterminant(input: T) -> T", lambda x: square_shape(x, 0))
LogMatrixDeterminant = _define("LogMatrixDeterminant(input: T) -> (T, T)", lambda x: [square_shape(x, 0)] * 2)
MatrixSolve = _define("MatrixSolve(matrix: T, rhs: T, *, adjoint: bool = False) -> T", _solution_shape)
MatrixTriangularSolve = _define(
    "MatrixTriangularSolve(matrix: T, rhs: T, *, lower: bool = True, adjoint: bool = False) -> T",
    _solution_shape,
)
MatrixSolveLs = _define(
    "MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64, *, fast: bool = True) -> T",
    _least_squares_shape,
    frozen=["l2_regularizer"],
)
Lu = define(
    "Lu(input: T, *, output_idx_type: dtype = int32) -> (T, output_idx_type)",
    shape=lambda x: [square_shape(x), square_shape(x, 1)],
    types={"T": FACTORABLE, "output_idx_type": dtypes.INDEX},
)
Qr = _define("Qr(input: T, *, full_matrices: bool = False) -> (T, T)", _qr_shape)
Svd = _define(
    "Svd(input: T, *, compute_uv: bool = True, full_matrices: bool = False) -> (T, T, T)", _svd_shape
)
SelfAdjointEigV2 = _define("SelfAdjointEigV2(input: T, *, compute_v: bool = True) -> (T, T)", _eig_shape)


def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """The lower Cholesky factor of a positive definite matrix, of which only the lower triangle is read."""
    return Cholesky(input, name=name)


def matrix_inverse(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of a matrix, or of its adjoint."""
    return MatrixInverse(input, adjoint=adjoint, name=name)


def matrix_determinant(input: TensorLike, name: str | None = None) -> Tensor:
    """The determinant."""
    return MatrixDeterminant(input, name=name)


def slogdet(input: TensorLike, name: str | None = None) -> LogDeterminant:
    """The determinant's sign, and the logarithm of its magnitude."""
    return LogDeterminant(*LogMatrixDeterminant(input, name=name))


def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of a positive definite matrix's determinant."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * reduce_sum(log(real(matrix_diag_part(cholesky(matrix)))), -1)


def matrix_solve(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """The x for which `matrix`, or its adjoint, times x is `rhs`."""
    return MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve` with only the lower, or upper, triangle of `matrix`."""
    return MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def matrix_solve_ls(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """The shortest x that brings `matrix` times x closest to `rhs`.

    `fast` solves the normal equations, which need full rank or a positive `l2_regularizer`. The other way
    suits any rank and, as in TensorFlow, does not regularize.
    """
    with name_scope(name, "matrix_solve_ls", [matrix, rhs, l2_regularizer]) as scope:
        strength = cast(convert_to_tensor(l2_regularizer, preferred_dtype=dtypes.float64), dtypes.float64)
        return MatrixSolveLs(matrix, rhs, strength, fast=fast, name=scope)


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """`matrix_solve`, given the matrix's Cholesky factor."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def lu(input: TensorLike, output_idx_type: Any = dtypes.int32, name: str | None = None) -> LuFactors:
    """Both triangular factors of the rows `p` of `input`, in one matrix. The lower has a unit diagonal."""
    return LuFactors(*Lu(input, output_idx_type=output_idx_type, name=name))


def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> QrFactors:
    """An orthonormal and an upper triangular factor."""
    return QrFactors(*Qr(input, full_matrices=full_matrices, name=name))


def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """(s, u, v): the singular values, largest first, and their vectors as columns; or only s."""
    s, u, v = Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (real(s), u, v) if compute_uv else real(s)


def self_adjoint_eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, ...]:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, given by its lower triangle."""
    return tuple(SelfAdjointEigV2(tensor, name=name))


def self_adjoint_eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The eigenvalues of `self_adjoint_eig` alone."""
    return SelfAdjointEigV2(tensor, compute_v=False, name=name)[0]
