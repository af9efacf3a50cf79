"""Rules for matrix products and contractions."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule
from graphlift.lowering.rules.math.reductions import widened


def _product(xp: Namespace, a: Array, b: Array, flip_a: bool, flip_b: bool) -> Array:
    if xp is np:
        return widened(a.mT if flip_a else a) @ widened(b.mT if flip_b else b)
    batch: tuple[int, ...] = ()
    if b.ndim > 2:  # A single matrix on the right needs no batch: the other axes of `a` count as rows.
        sizes = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (jnp.broadcast_to(x, (*sizes, *x.shape[-2:])) for x in (a, b))
        batch = tuple(range(len(sizes)))
    summed = (a.ndim - (2 if flip_a else 1),), (b.ndim - (1 if flip_b else 2),)
    return jax.lax.dot_general(a, b, (summed, (batch, batch)))


@rule("MatMul", folds=True, heavy=True, mixes=True)
def matmul(xp: Namespace, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return _product(xp, a, b, transpose_a, transpose_b)


@rule("BatchMatMulV2", folds=True, heavy=True, mixes=True)
def batch_matmul(xp: Namespace, x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Array:
    if x.dtype.kind == "c":
        x, y = xp.conj(x) if adj_x else x, xp.conj(y) if adj_y else y
    return _product(xp, x, y, adj_x, adj_y)


@rule("Einsum", folds=True, heavy=True, mixes=True)
def einsum(xp: Namespace, inputs: list[Array], *, equation: str) -> Array:
    if xp is np:
        return np.einsum(equation, *map(widened, inputs), optimize=True)
    return jnp.einsum(equation, *inputs)
