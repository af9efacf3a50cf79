"""Rules for factorizations, determinants and linear systems."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import jax.scipy.linalg
from jax import lax

from graphlift.lowering.registry import Array, Check, rule

_FAILED = "decomposition was not successful. The input might not be valid."

rule("MatrixDeterminant")(lambda x: jnp.linalg.det(x))
rule("LogMatrixDeterminant")(lambda x: jnp.linalg.slogdet(x))


def _adjoint(x: Array) -> Array:
    return jnp.conj(x).mT


def _from_lower(x: Array) -> Array:
    """The Hermitian matrix with the lower triangle of `x`."""
    below = jnp.tril(x, -1)
    return below + _adjoint(below) + jnp.triu(jnp.tril(x.real))


def _has_pivots(triangle: Array) -> Array:
    return (jnp.abs(jnp.diagonal(triangle, axis1=-2, axis2=-1)) > 0).all()


def _solve(matrix: Array, rhs: Array, adjoint: bool, check: Check, problem: str) -> Array:
    matrix = _adjoint(matrix) if adjoint else matrix
    check(_has_pivots(lax.linalg.lu(lax.stop_gradient(matrix))[0]), problem)
    return jnp.linalg.solve(matrix, rhs)


@rule("Cholesky")
def cholesky(x: Array, *, check: Check) -> Array:
    # TensorFlow spreads this op's gradient over both triangles, although it reads only one.
    spread = (x + _adjoint(x)) / 2
    matrix = lax.stop_gradient(_from_lower(x)) + (spread - lax.stop_gradient(spread))
    factor = lax.linalg.cholesky(matrix, symmetrize_input=False)
    check(~jnp.isnan(factor).any() | jnp.isnan(jnp.tril(x)).any(), f"Cholesky {_FAILED}")
    return factor


@rule("MatrixInverse")
def inverse(x: Array, *, adjoint: bool, check: Check) -> Array:
    identity = jnp.broadcast_to(jnp.eye(x.shape[-1], dtype=x.dtype), x.shape)
    return _solve(x, identity, adjoint, check, "Input is not invertible.")


@rule("MatrixSolve")
def solve(matrix: Array, rhs: Array, *, adjoint: bool, check: Check) -> Array:
    return _solve(matrix, rhs, adjoint, check, "Input matrix is not invertible.")


@rule("MatrixTriangularSolve")
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool, check: Check) -> Array:
    check(_has_pivots(matrix), "Input matrix is not invertible.")
    return lax.linalg.triangular_solve(
        matrix, rhs, left_side=True, lower=lower, transpose_a=adjoint, conjugate_a=adjoint
    )


@rule("MatrixSolveLs")
def least_squares(matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool, check: Check) -> Array:
    rows, columns = matrix.shape[-2:]
    if not fast:
        return jnp.linalg.pinv(matrix, rtol=min(rows, columns) * jnp.finfo(matrix.dtype).eps) @ rhs

    def solve_with(gram: Array, right: Array) -> Array:
        ridge = l2_regularizer.astype(gram.dtype) * jnp.eye(gram.shape[-1], dtype=gram.dtype)
        return jax.scipy.linalg.cho_solve((cholesky(gram + ridge, check=check), True), right)

    flipped = _adjoint(matrix)
    if rows >= columns:
        return solve_with(flipped @ matrix, flipped @ rhs)
    return flipped @ solve_with(matrix @ flipped, rhs)


@rule("Lu")
def lu(x: Array, *, check: Check) -> Any:
    factors, _, order = lax.linalg.lu(x)
    check(_has_pivots(factors), "Input is not invertible.")
    return factors, order


@rule("Qr")
def qr(x: Array, *, full_matrices: bool) -> Any:
    return lax.linalg.qr(x, full_matrices=full_matrices)


def _completed(thin: Array, full: Array) -> Array:
    """`full`, whose first columns are `thin` and whose others move only as much as keeps them orthonormal."""
    rest = full[..., thin.shape[-1] :]
    rest -= thin @ (_adjoint(thin) @ rest)
    return jnp.concatenate([thin, rest / jnp.linalg.norm(rest, axis=-2, keepdims=True)], -1)


def _differentiable_svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> Any:
    """JAX has no derivative for the full factors of a matrix that is not square."""
    s, u, v = svd(x, compute_uv=compute_uv, full_matrices=False)
    if not (compute_uv and full_matrices):
        return s, u, v
    _, full_u, full_v = svd(lax.stop_gradient(x), compute_uv=True, full_matrices=True)
    phases = lax.stop_gradient(jnp.sign((jnp.conj(u) * full_u[..., : s.shape[-1]]).sum(-2, keepdims=True)))
    return s, _completed(u * phases, full_u), _completed(v * phases, full_v)


@rule("Svd", surrogate=_differentiable_svd)
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> Any:
    if not compute_uv:
        return jnp.linalg.svdvals(x), jnp.zeros(0, x.dtype), jnp.zeros(0, x.dtype)
    u, s, v = jnp.linalg.svd(x, full_matrices)
    return s, u, _adjoint(v)


@rule("SelfAdjointEigV2")
def self_adjoint_eig(x: Array, *, compute_v: bool, check: Check) -> Any:
    vectors, values = lax.linalg.eigh(_from_lower(x), symmetrize_input=False)
    check(~jnp.isnan(values).any() | (x.shape[-1] == 1), f"Self-adjoint eigen {_FAILED}")
    return values, vectors if compute_v else jnp.zeros(0, x.dtype)
