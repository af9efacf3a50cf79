"""Rules for batch and local response normalization."""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.nn.activations import widened


@rule("FusedBatchNormV3")
def fused_batch_norm(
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
        mean = jnp.mean(x, axes)
        # The variance's slope in the mean is 0, and stays 0 only to first order, so the mean is not frozen.
        variance = jnp.mean(jnp.square(x - jnp.expand_dims(mean, axes)), axes)
        count = jnp.asarray(math.prod(x.shape[axis] for axis in axes)).astype(variance.dtype)
        reported = variance * (count / jnp.maximum(count - 1, 1))
    factor = scale * lax.rsqrt(variance + epsilon)
    y = (x - jnp.expand_dims(mean, axes)) * jnp.expand_dims(factor, axes) + jnp.expand_dims(offset, axes)
    # As in TensorFlow, a gradient flows through the first result only.
    return y, *lax.stop_gradient((mean, reported, mean, variance, variance))


@rule("LRN")
def local_response_normalization(
    x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Array:
    x = widened(x)
    window, pads = (1, 1, 1, 2 * depth_radius + 1), [(0, 0)] * 3 + [(depth_radius, depth_radius)]
    nearby = lax.reduce_window(jnp.square(x), np.zeros((), x.dtype), lax.add, window, (1,) * 4, pads)
    return x * (bias + alpha * nearby) ** -beta
