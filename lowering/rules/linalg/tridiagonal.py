"""Rules for tridiagonal matrices."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from graphlift.lowering.registry import Array, Check, rule


@rule("TridiagonalSolve")
def solve(diagonals: Array, rhs: Array, *, check: Check) -> Array:
    if 0 in rhs.shape:
        return rhs
    above, main, below = jnp.unstack(diagonals, axis=-2)
    above, below = above.at[..., -1].set(0), below.at[..., 0].set(0)
    solution = lax.linalg.tridiagonal_solve(below, main, above, rhs)
    had_numbers = jnp.isfinite(above + main + below).all() & jnp.isfinite(rhs).all()
    check(jnp.isfinite(solution).all() | ~had_numbers, "The matrix is not invertible.")
    return solution


@rule("TridiagonalMatMul")
def matmul(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    product = jnp.multiply(main.mT, rhs)
    product = product.at[..., :-1, :].add(above.mT[..., :-1, :] * rhs[..., 1:, :])
    return product.at[..., 1:, :].add(below.mT[..., 1:, :] * rhs[..., :-1, :])
