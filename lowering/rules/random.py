"""Rules for the random ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.lowering import generator
from graphlift.lowering.randomness import for_iteration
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
