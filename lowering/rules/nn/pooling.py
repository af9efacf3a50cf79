"""Rules for pooling."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.dtypes import DType
from graphlift.frontend.ops.nn.pooling import pool_window
from graphlift.frontend.ops.nn.windows import Window
from graphlift.lowering.registry import Array, rule, sizes
from graphlift.lowering.rules.math.reductions import nan_losing
from graphlift.lowering.rules.nn.activations import widened


def _lowest(x: Array) -> Array:
    return np.array(np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf, x.dtype)


def fixed_padding(x: Any, pads: Sequence[tuple[Any, Any]], neutral: Any) -> tuple[Any, Sequence[Any]]:
    """Arrays and their padding. A window op takes no symbolic amounts, so those are applied here."""
    if all(isinstance(amount, int) for pair in pads for amount in pair):
        return x, pads
    padded = jax.tree.map(lambda a, fill: lax.pad(a, fill, [(*pair, 0) for pair in pads]), x, neutral)
    return padded, [(0, 0)] * len(pads)


def _reduce(x: Any, neutral: Any, combine: Any, window: Window) -> Any:
    x, pads = fixed_padding(x, window.pads(jax.tree.leaves(x)[0].shape), neutral)
    return lax.reduce_window(x, neutral, combine, window.sizes, window.strides, pads)


def _tiles(x: Array, window: Window, neutral: Array) -> tuple[Array, tuple[int, ...]]:
    """`x` with each pooled axis split into windows that tile it, and the axes that lie within a window."""
    shape: list[Any] = []
    within, pads = [], []
    for length, count, size, (before, _) in zip(
        x.shape, window.positions(x.shape), window.sizes, window.pads(x.shape)
    ):
        pads.append((before, count * size - length - before, 0))
        shape.append(count)
        if size > 1:
            within.append(len(shape))
            shape.append(size)
    return lax.pad(x, neutral, pads).reshape(shape), tuple(within)


@functools.partial(jax.custom_jvp, nondiff_argnums=[1])
def _first_maximum(tiles: Array, axes: tuple[int, ...]) -> Array:
    return jnp.max(tiles, axes)


@_first_maximum.defjvp
def _first_maximum_jvp(axes: tuple[int, ...], primals: Any, tangents: Any) -> tuple[Array, Array]:
    (tiles,), (change,) = primals, tangents
    largest = _first_maximum(tiles, axes)
    shape = [size if axis in axes else 1 for axis, size in enumerate(tiles.shape)]
    order = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    first = jnp.min(
        jnp.where(tiles == jnp.expand_dims(largest, axes), order, order.size), axes, keepdims=True
    )
    return largest, jnp.sum(jnp.where(order == first, change, 0), axes)


@jax.custom_jvp
def _floored(x: Array) -> Array:
    """TensorFlow's maximum starts from the lowest finite number, which neither NaN nor -inf replaces."""
    floor = np.array(jnp.finfo(x.dtype).min, x.dtype)
    return jnp.where(x > floor, x, floor)


_floored.defjvps(lambda change, *_: change)


def _maximum(x: Array, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    window = pool_window(ksize, strides, padding)
    if ksize == strides:  # The gradient of `reduce_window` is a slow scatter.
        return _first_maximum(*_tiles(x, window, _lowest(x)))
    return _reduce(x, _lowest(x), lax.max, window)


@rule("MaxPool")
def max_pool(x: Array, *, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    return _maximum(x if x.dtype.kind in "iu" else _floored(x), ksize, strides, padding)


def _sum_of_maxima(x: Array, *, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    """Over three axes, TensorFlow gives the whole gradient to each entry that is close to the maximum."""
    window = pool_window(ksize, strides, padding)
    if ksize == strides:
        cells, within = _tiles(x, window, _lowest(x))
    else:
        cells = jnp.pad(x, window.pads(x.shape), constant_values=_lowest(x))
        within, counts = (), window.positions(x.shape)
        for axis, (count, size, stride) in enumerate(zip(counts, ksize, strides)):
            if size > 1 or stride > 1:
                places = jnp.arange(count)[:, None] * stride + np.arange(size)
                cells = jnp.take(cells, places, axis + len(within), mode="clip")
                within += (axis + len(within) + 1,)
    return jnp.sum(jnp.where(jnp.max(cells, within, keepdims=True) - cells < 1e-5, cells, 0), within)


@rule("MaxPool3D", surrogate=_sum_of_maxima)
def max_pool_3d(x: Array, *, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    return _maximum(nan_losing(jnp, x, 1), ksize, strides, padding)


@rule("MaxPoolV2")
def max_pool_v2(x: Array, ksize: Array, strides: Array, *, padding: str) -> Array:
    return max_pool(x, ksize=sizes(ksize), strides=sizes(strides), padding=padding)


@rule("MaxPoolWithArgmax")
def max_pool_with_argmax(
    x: Array,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    Targmax: DType,
    include_batch_in_index: bool,
) -> tuple[Array, Array]:
    def better(a: Any, b: Any) -> Any:
        wins = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
        return lax.select(wins, a[0], b[0]), lax.select(wins, a[1], b[1])

    x = nan_losing(jnp, x, 1)
    counted = x.shape if include_batch_in_index else x.shape[1:]
    index = jnp.broadcast_to(jnp.arange(math.prod(counted), dtype=Targmax.numpy).reshape(counted), x.shape)
    nowhere = np.array(np.iinfo(index.dtype).max, index.dtype)
    window = pool_window(ksize, strides, padding)
    _, argmax = _reduce((lax.stop_gradient(x), index), (_lowest(x), nowhere), better, window)
    return _maximum(x, ksize, strides, padding), argmax


@rule("AvgPool")
def avg_pool(x: Array, *, ksize: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    x, window = widened(x), pool_window(ksize, strides, padding)
    zero = np.zeros((), x.dtype)
    mean = jnp.sum(*_tiles(x, window, zero)) if ksize == strides else _reduce(x, zero, lax.add, window)
    counts = np.ones((1,) * x.ndim, x.dtype)
    for axis, (size, stride, (before, _)) in enumerate(zip(ksize, strides, window.pads(x.shape))):
        if size > 1:
            xp: Any = np if isinstance(x.shape[axis], int) else jnp
            starts = xp.arange(mean.shape[axis]) * stride - xp.asarray(before)
            inside = xp.minimum(starts + size, xp.asarray(x.shape[axis])) - xp.maximum(starts, 0)
            counts = counts * inside.astype(x.dtype).reshape((-1,) + (1,) * (x.ndim - axis - 1))
    return mean / counts
