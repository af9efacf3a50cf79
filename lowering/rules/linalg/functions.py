"""The rule of the matrix exponential."""

from __future__ import annotations

import jax.numpy as jnp
import jax.scipy.linalg

from graphlift.lowering.registry import Array, Check, rule

_SQUARINGS = 32


@rule("MatrixExponential")
def exponential(x: Array, *, check: Check) -> Array:
    if 0 in x.shape:
        return x
    # A fixed number of squarings keeps the loop differentiable, and JAX gives NaN where they are too few.
    is_small = jnp.abs(x).sum(-2) <= 2.0**_SQUARINGS
    check(is_small.all(), f"The matrix exponential needs a 1-norm of at most 2**{_SQUARINGS}.")
    return jax.scipy.linalg.expm(x, max_squarings=_SQUARINGS)
