"""The rule of grayscale dilation."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.nn.convolution import extract_image_patches


def first_maximum(x: Array, axis: int) -> Array:
    """The maximum along an axis, whose whole gradient goes to the first of equals."""
    return jnp.take_along_axis(x, jnp.argmax(x, axis, keepdims=True), axis).squeeze(axis)


@rule("Dilation2D")
def dilation(x: Array, filter: Array, *, strides: Sequence[int], rates: Sequence[int], padding: str) -> Array:
    height, width, depth = filter.shape

    def cells(images: Array) -> Array:
        ksizes = 1, height, width, 1
        patches = extract_image_patches(images, ksizes=ksizes, strides=strides, rates=rates, padding=padding)
        return patches.reshape(*patches.shape[:3], height * width, images.shape[3])

    sums = cells(x) + filter.reshape(height * width, depth)
    counts = (cells(jnp.ones((1, *x.shape[1:3], 1), x.dtype)) > 0) & ~jnp.isnan(sums)
    lowest = (jnp.iinfo if x.dtype.kind in "iu" else jnp.finfo)(x.dtype).min
    return first_maximum(jnp.where(counts, sums, np.array(lowest, x.dtype)), 3)
