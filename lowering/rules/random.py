"""Rules for the random ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.lowering import generator
from graphlift.lowering.randomness import for_iteration
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes

_LARGE_RATE = 1e4
_FAR_TAIL = 30.0


@rule("RandomUniform", folds=True)
def uniform(xp: Namespace, shape: Array, *, dtype: DType, key: Array) -> Array:
    return generator.draw(xp, sizes(shape), dtype.numpy, lambda i: generator.uniform(i, key, dtype.numpy))


def _normal(bound: float, xp: Namespace, shape: Array, *, dtype: DType, key: Array) -> Array:
    sample = functools.partial(generator.normal, xp, key=key, dtype=dtype.numpy, bound=bound)
    return generator.draw(xp, sizes(shape), dtype.numpy, sample)


rule("RandomStandardNormal", folds=True)(functools.partial(_normal, math.inf))
rule("TruncatedNormal", folds=True)(functools.partial(_normal, 2.0))


@rule("ParameterizedTruncatedNormal")
def bounded_normal(shape: Array, *parameters: Array, key: Array, check: Check) -> Array:
    """The inverse of the distribution function, on the side of the mean where that is accurate."""
    full = sizes(shape)
    mean, stddev, low, high = (
        jnp.asarray(x, np.float64).reshape(x.shape + (1,) * (len(full) - 1)) for x in parameters
    )
    check(((stddev > 0) & (low < high)).all(), "Invalid parameters: need stddev > 0 and minval < maxval")
    scale = jnp.where(low + high > 2 * mean, -stddev, stddev)
    ends = (low - mean) / scale, (high - mean) / scale
    outer, inner = jnp.minimum(*ends), jnp.maximum(*ends)
    u = generator.draw(jnp, full, np.float64, lambda i: generator.uniform(i, key, np.float64))
    top, bottom = jax.scipy.special.ndtr(inner), jax.scipy.special.ndtr(outer)
    near = jax.scipy.special.ndtri(top - u * (top - bottom))
    # Far out the distribution function underflows, and the square of a sample is all but exponential.
    far = -jnp.sqrt(inner**2 - 2 * jnp.log1p(u * jnp.expm1((inner**2 - outer**2) / 2)))
    return jnp.clip(mean + scale * jnp.where(inner < -_FAR_TAIL, far, near), low, high)


def integers_from(
    xp: Namespace, shape: tuple[Any, ...], low: Array, high: Array, check: Check
) -> Callable[[Array], Array]:
    """The map from random words, as wide as the bounds, to the integers in [low, high)."""
    if 0 not in shape:
        check(low < high, "Need minval < maxval, got {} >= {}", low, high)
    width = 8 * low.dtype.itemsize
    # Unsigned arithmetic wraps, so the span is right even where the signed difference would overflow.
    start, stop = (xp.reshape(end, 1).astype(f"uint{width}") for end in (low, high))
    span = xp.maximum(stop - start, 1)
    return lambda words: (start + words % span).astype(low.dtype)


@rule("RandomUniformInt", folds=True)
def integers(xp: Namespace, shape: Array, low: Array, high: Array, *, key: Array, check: Check) -> Array:
    bounded, width = integers_from(xp, sizes(shape), low, high, check), 8 * low.dtype.itemsize
    return generator.draw(
        xp, sizes(shape), low.dtype, lambda i: bounded(generator.leading_bits(i, key, width))
    )


@rule("RandomShuffle", folds=True)
def shuffle(xp: Namespace, value: Array, *, key: Array) -> Array:
    if not value.ndim:
        return value
    ranks = generator.draw(xp, value.shape[:1], np.uint32, lambda i: generator.bits(i, key))
    return xp.take(value, xp.argsort(ranks), axis=0)


def classes_at(logits: Array, quantiles: Array) -> Array:
    """For each row of logits, the classes in whose shares of [0, 1) its `quantiles` lie.

    The quantiles and the sums are float64: in float32, no share is between 0 and about 1e-7.
    """
    logits = jnp.where(jnp.isfinite(logits), logits, -jnp.inf)
    weights = jnp.exp(logits - logits.max(axis=1, keepdims=True)).astype(np.float64)
    # A parallel sum rounds unevenly, and must not open a gap for a class of probability zero.
    totals = jax.lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights, axis=1), 0), axis=1)
    return jax.vmap(functools.partial(jnp.searchsorted, side="right"))(totals, quantiles * totals[:, -1:])


@rule("Multinomial")
def multinomial(logits: Array, num_samples: Array, *, key: Array) -> Array:
    real, shape = jnp.promote_types(logits.dtype, np.float32), (logits.shape[0], num_samples.item())
    quantiles = generator.draw(jnp, shape, np.float64, lambda i: generator.uniform(i, key, np.float64))
    return classes_at(logits.astype(real), quantiles)


def _jax_key(key: Array) -> Array:
    return jax.random.wrap_key_data(jnp.asarray(key), impl="threefry2x32")


@rule("RandomGamma")
def gamma(shape: Array, alpha: Array, *, key: Array) -> Array:
    """Marsaglia and Tsang's rejection method, on all entries at once. JAX's takes them one by one."""
    full = (*sizes(shape), *alpha.shape)
    alpha = jnp.broadcast_to(jnp.asarray(alpha, np.float64), full)
    center = jnp.where(alpha < 1, alpha + 1, alpha) - 1 / 3

    def drawn(law: Callable[..., Array], turn: Array) -> Array:
        (own,) = for_iteration(jnp, jnp.asarray(key)[None], turn)  # type: ignore[misc]
        return generator.draw(jnp, full, np.float64, lambda i: law(i, own, np.float64))

    def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
        samples, turn = state
        x, u = drawn(functools.partial(generator.normal, jnp), turn), drawn(generator.uniform, turn + 1)
        cube = (1 + x / jnp.sqrt(9 * center)) ** 3
        rejected = (cube <= 0) | (jnp.log(u) >= x * x / 2 + center * (1 - cube + jnp.log(cube)))
        return jnp.where((samples < 0) & ~rejected, center * cube, samples), turn + 2

    waiting = jnp.where(alpha > 0, -1, jnp.nan)
    samples, _ = jax.lax.while_loop(lambda state: (state[0] < 0).any(), attempt, (waiting, 1))
    return samples * jnp.where(alpha < 1, drawn(generator.uniform, 0) ** (1 / alpha), 1)


@rule("RandomGammaGrad")
def gamma_slope(alpha: Array, sample: Array) -> Array:
    """How a sample moves with `alpha` while its quantile stays."""
    alpha, sample = (x.astype(np.float64) for x in jnp.broadcast_arrays(alpha, sample))
    density = jnp.exp((alpha - 1) * jnp.log(sample) - sample - jax.lax.lgamma(alpha))
    return jnp.where(sample == 0, 0, -jax.lax.igamma_grad_a(alpha, sample) / density)


@rule("RandomPoissonV2")
def poisson(shape: Array, rate: Array, *, key: Array) -> Array:
    full, rate = (*sizes(shape), *rate.shape), jnp.asarray(rate, np.float64)
    is_large = rate > _LARGE_RATE
    counts = jax.random.poisson(_jax_key(key), jnp.where(is_large, 0, rate), full, np.int64)
    # JAX's acceptance test is in float32, which distorts large rates. There, a normal quantile corrected
    # for skew is within O(1 / rate) of the distribution.
    z = generator.draw(jnp, full, np.float64, lambda i: generator.normal(jnp, i, key, np.float64))
    return jnp.where(is_large, jnp.round(rate + jnp.sqrt(rate) * z + (z * z - 1) / 6), counts)
