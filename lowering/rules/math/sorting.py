"""Rules for the largest entries and for searching."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule


def _top_by_sorting(x: Array, k: int) -> Array:
    """Sorts integers that hold a value above its position, which XLA's CPU code does four times faster."""
    bits = jax.lax.bitcast_convert_type(x, np.int32)
    ranks = jnp.where(bits < 0, bits ^ np.int32(2**31 - 1), bits) if x.dtype.kind == "f" else bits
    keys = (~ranks).astype(np.int64) << 32 | jax.lax.broadcasted_iota(np.int64, x.shape, x.ndim - 1)
    return jax.lax.sort(keys, is_stable=False)[..., :k].astype(np.int32)


@rule("TopKV2")
def top_k(x: Array, k: Array) -> tuple[Array, Array]:
    count, length = k.item(), x.shape[-1]
    # XLA ranks -0.0 below 0.0, where TensorFlow sees a tie.
    ranked = jax.lax.stop_gradient(jnp.where(x == 0, jnp.zeros((), x.dtype), x))
    sorts = isinstance(count * length, int) and (x.dtype == np.int32 or 5 * count > length)
    usual = lambda x: jax.lax.top_k(x, count)[1]
    if sorts and x.dtype in (np.int32, np.float32):
        indices = jax.lax.platform_dependent(ranked, cpu=lambda x: _top_by_sorting(x, count), default=usual)
    else:
        indices = usual(ranked)
    return jnp.take_along_axis(x, indices, -1, mode="promise_in_bounds"), indices


def _mean_of_equals(x: Array, n: Array, *, reverse: bool) -> Array:
    return jnp.mean(x, -1, where=x == nth_element(x, n, reverse=reverse)[..., None])


@rule("NthElement", surrogate=_mean_of_equals)
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    return jnp.sort(x, descending=reverse)[..., n.item()]


@rule("InTopKV2")
def in_top_k(predictions: Array, targets: Array, k: Array) -> Array:
    is_target = jnp.arange(predictions.shape[1]) == targets[:, None]
    score = jnp.where(is_target, predictions, 0).sum(1, keepdims=True)
    return is_target.any(1) & jnp.isfinite(predictions).all(1) & ((predictions > score).sum(1) < k)


def _bound(xp: Namespace, rows: Array, values: Array, *, side: str) -> Array:
    search = functools.partial(xp.searchsorted, side=side)
    if xp is np:
        places = np.array(list(map(search, rows, values)), np.int64).reshape(values.shape)
    else:
        places = jax.vmap(search)(rows, values)
    # Both sort NaN last. For TensorFlow nothing is less than NaN, so its lower bound is the front.
    return xp.where(xp.isnan(values), 0, places) if side == "left" else places


rule("LowerBound", folds=True)(functools.partial(_bound, side="left"))
rule("UpperBound", folds=True)(functools.partial(_bound, side="right"))
