"""Rules for the random ops."""

from __future__ import annotations

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.lowering import generator
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes

_LARGE_RATE = 1e4


@rule("RandomUniform", folds=True)
def uniform(xp: Namespace, shape: Array, *, dtype: DType, key: Array) -> Array:
    return generator.draw(xp, sizes(shape), dtype.numpy, lambda i: generator.uniform(i, key, dtype.numpy))


def _normal(bound: float, xp: Namespace, shape: Array, *, dtype: DType, key: Array) -> Array:
    sample = functools.partial(generator.normal, xp, key=key, dtype=dtype.numpy, bound=bound)
    return generator.draw(xp, sizes(shape), dtype.numpy, sample)


rule("RandomStandardNormal", folds=True)(functools.partial(_normal, math.inf))
rule("TruncatedNormal", folds=True)(functools.partial(_normal, 2.0))


@rule("RandomUniformInt", folds=True)
def integers(xp: Namespace, shape: Array, low: Array, high: Array, *, key: Array, check: Check) -> Array:
    if 0 not in sizes(shape):
        check(low < high, "Need minval < maxval, got {} >= {}", low, high)
    width = 8 * low.dtype.itemsize
    # Unsigned arithmetic wraps, so the span is right even where the signed difference would overflow.
    start, stop = (xp.reshape(end, 1).astype(f"uint{width}") for end in (low, high))
    span = xp.maximum(stop - start, 1)
    return generator.draw(
        xp,
        sizes(shape),
        low.dtype,
        lambda i: (start + generator.leading_bits(i, key, width) % span).astype(low.dtype),
    )


@rule("RandomShuffle", folds=True)
def shuffle(xp: Namespace, value: Array, *, key: Array) -> Array:
    if not value.ndim:
        return value
    ranks = generator.draw(xp, value.shape[:1], np.uint32, lambda i: generator.bits(i, key))
    return xp.take(value, xp.argsort(ranks), axis=0)


@rule("Multinomial")
def multinomial(logits: Array, num_samples: Array, *, key: Array) -> Array:
    real = jnp.promote_types(logits.dtype, np.float32)
    logits = jnp.where(jnp.isfinite(logits), logits, -jnp.inf).astype(real)
    weights = jnp.exp(logits - logits.max(axis=1, keepdims=True))
    # A parallel sum rounds unevenly, and must not open a gap for a class of probability zero.
    totals = jax.lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights, axis=1), 0), axis=1)
    shape = (logits.shape[0], num_samples.item())
    points = generator.draw(jnp, shape, real, lambda i: generator.uniform(i, key, real)) * totals[:, -1:]
    return jax.vmap(functools.partial(jnp.searchsorted, side="right"))(totals, points)


def _jax_key(key: Array) -> Array:
    return jax.random.wrap_key_data(jnp.asarray(key), impl="threefry2x32")


@rule("RandomGamma")
def gamma(shape: Array, alpha: Array, *, key: Array) -> Array:
    real = jnp.promote_types(alpha.dtype, np.float32)
    return jax.random.gamma(_jax_key(key), alpha.astype(real), (*sizes(shape), *alpha.shape), real)


@rule("RandomPoissonV2")
def poisson(shape: Array, rate: Array, *, key: Array) -> Array:
    full, rate = (*sizes(shape), *rate.shape), jnp.asarray(rate, np.float64)
    is_large = rate > _LARGE_RATE
    counts = jax.random.poisson(_jax_key(key), jnp.where(is_large, 0, rate), full, np.int64)
    # JAX's acceptance test is in float32, which distorts large rates. There, a normal quantile corrected
    # for skew is within O(1 / rate) of the distribution.
    z = generator.draw(jnp, full, np.float64, lambda i: generator.normal(jnp, i, key, np.float64))
    return jnp.where(is_large, jnp.round(rate + jnp.sqrt(rate) * z + (z * z - 1) / 6), counts)
