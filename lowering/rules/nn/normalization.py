"""Rules for batch and local response normalization."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.nn.activations import widened


def _moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    mean = jnp.mean(x, axes)
    return mean, jnp.mean(jnp.square(x - jnp.expand_dims(mean, axes)), axes)


def _scaled(
    x: Array, scale: Array, moments: tuple[Array, Array], axes: tuple[int, ...], epsilon: float
) -> Array:
    mean, variance = moments
    return (x - jnp.expand_dims(mean, axes)) * jnp.expand_dims(scale * lax.rsqrt(variance + epsilon), axes)


def _standardized(x: Array, scale: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    return _scaled(x, scale, _moments(x, axes), axes, epsilon)


def _pull_back(
    axes: tuple[int, ...], epsilon: float, primals: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    """Two sums over the batch, where differentiating `_standardized` step by step takes four."""
    x, scale = primals
    mean, variance = (jnp.expand_dims(moment, axes) for moment in _moments(x, axes))
    count, inverse = (
        jnp.asarray(math.prod(x.shape[axis] for axis in axes)).astype(x.dtype),
        lax.rsqrt(variance + epsilon),
    )
    total, along = (jnp.expand_dims(term.sum(axes), axes) for term in (gradient, gradient * (x - mean)))
    centered = gradient - total / count - (x - mean) * (along * inverse * inverse / count)
    return centered * (jnp.expand_dims(scale, axes) * inverse), (along * inverse).reshape(scale.shape)


_with_short_gradient = jax.custom_vjp(_standardized, nondiff_argnums=(2, 3))
_with_short_gradient.defvjp(lambda x, scale, *rest: (_standardized(x, scale, *rest), (x, scale)), _pull_back)


def fused_batch_norm(
    standardize: Callable[..., Array],
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Array, ...]:
    axes = tuple(axis for axis, letter in enumerate(data_format) if letter != "C")
    x, reported = widened(jnp.asarray(x)), variance
    if is_training:
        y, (mean, variance) = standardize(x, jnp.asarray(scale, x.dtype), axes, epsilon), _moments(x, axes)
        count = jnp.asarray(math.prod(x.shape[axis] for axis in axes)).astype(variance.dtype)
        reported = variance * (count / jnp.maximum(count - 1, 1))
    else:
        y = _scaled(x, scale, (mean, variance), axes, epsilon)
    # As in TensorFlow, a gradient flows through the first result only.
    return y + jnp.expand_dims(offset, axes), *lax.stop_gradient((mean, reported, mean, variance, variance))


rule("FusedBatchNormV3", surrogate=functools.partial(fused_batch_norm, _with_short_gradient))(
    functools.partial(fused_batch_norm, _standardized)
)


@rule("LRN")
def local_response_normalization(
    x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Array:
    x = widened(x)
    window, pads = (1, 1, 1, 2 * depth_radius + 1), [(0, 0)] * 3 + [(depth_radius, depth_radius)]
    nearby = lax.reduce_window(jnp.square(x), np.zeros((), x.dtype), lax.add, window, (1,) * 4, pads)
    return x * (bias + alpha * nearby) ** -beta
