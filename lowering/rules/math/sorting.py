"""Rules for the largest entries and for searching."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp

from graphlift.lowering.registry import Array, rule


@rule("TopKV2")
def top_k(x: Array, k: Array) -> tuple[Array, Array]:
    # XLA ranks -0.0 below 0.0, where TensorFlow sees a tie.
    _, indices = jax.lax.top_k(jnp.where(x == 0, jnp.zeros((), x.dtype), x), k.item())
    return jnp.take_along_axis(x, indices, -1, mode="promise_in_bounds"), indices


@rule("InTopKV2")
def in_top_k(predictions: Array, targets: Array, k: Array) -> Array:
    is_target = jnp.arange(predictions.shape[1]) == targets[:, None]
    score = jnp.where(is_target, predictions, 0).sum(1, keepdims=True)
    return is_target.any(1) & jnp.isfinite(predictions).all(1) & ((predictions > score).sum(1) < k)


def _bound(rows: Array, values: Array, *, side: str) -> Array:
    places = jax.vmap(functools.partial(jnp.searchsorted, side=side))(rows, values)
    # JAX sorts NaN last. For TensorFlow nothing is less than NaN, so its lower bound is the front.
    return jnp.where(jnp.isnan(values), 0, places) if side == "left" else places


rule("LowerBound")(functools.partial(_bound, side="left"))
rule("UpperBound")(functools.partial(_bound, side="right"))
