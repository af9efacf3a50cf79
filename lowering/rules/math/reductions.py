"""Rules for reductions, the positions of extremes, and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.ops.math.reductions import reduced_axes
from graphlift.lowering.registry import Array, Check, Namespace, rule
from graphlift.lowering.rules.array.indices import position


def widened(x: Array) -> Array:
    """`x` in a dtype that can accumulate: 16-bit floats become float32."""
    return x.astype(np.float32) if x.dtype.name in ("float16", "bfloat16") else x


def extreme(dtype: np.dtype, sign: int) -> Array:
    """The value above (for +1) or below (for -1) which the dtype has none."""
    if dtype.kind in "iu":
        return np.array(np.iinfo(dtype).max if sign > 0 else np.iinfo(dtype).min, dtype)
    return np.array(sign * np.inf, dtype)


def nan_losing(xp: Namespace, x: Array, sign: int) -> Array:
    """`x`, where NaN cannot be the largest (for +1) or the smallest (for -1), as in TensorFlow 1.15."""
    return x if x.dtype.kind in "iuO" else xp.where(xp.isnan(x), extreme(x.dtype, -sign), x)


def _reduction(op_type: str, reduce: Callable[..., Array]) -> None:
    @rule(op_type, folds=True)
    def function(xp: Namespace, x: Array, axes: Array, *, keep_dims: bool) -> Array:
        return reduce(xp, x, axis=reduced_axes(axes, x.ndim), keepdims=keep_dims)


def _sum(xp: Namespace, x: Array, **where: Any) -> Array:
    x = widened(x)
    return xp.sum(x, dtype=x.dtype, **where)


def _product(xp: Namespace, x: Array, **where: Any) -> Array:
    x = widened(x)
    return xp.prod(x, dtype=x.dtype, **where)


def mean_of(xp: Namespace, total: Array, count: Array) -> Array:
    """`total / count`, which for integers is cut towards zero, and is 0 where the count is."""
    if total.dtype.kind not in "iu":
        return total / count.astype(total.dtype)
    wide = np.uint64 if total.dtype.kind == "u" else np.int64
    total, count = total.astype(wide), xp.maximum(count, 1).astype(wide)
    return (total - xp.fmod(total, count)) // count


def _mean(xp: Namespace, x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    count = math.prod(x.shape[i] for i in axis)
    total = _sum(xp, x, axis=axis, keepdims=keepdims)
    if x.dtype.kind == "c" and 0 in x.shape:  # The mean of no complex numbers is 0, and not NaN.
        return total
    return mean_of(xp, total, np.array(count) if isinstance(count, int) else jnp.asarray(count))


def _extremum(name: str, sign: int) -> Callable[..., Array]:
    def reduce(xp: Namespace, x: Array, **where: Any) -> Array:
        # An initial value would take a share of the gradient from entries that equal it.
        start = {"initial": extreme(x.dtype, -sign)} if 0 in x.shape else {}
        is_alone = all(x.shape[axis] == 1 for axis in where["axis"])
        return getattr(xp, name)(x if is_alone else nan_losing(xp, x, sign), **where, **start)

    return reduce


def _euclidean_norm(xp: Namespace, x: Array, **where: Any) -> Array:
    if not where["axis"]:  # In TensorFlow 1.15 every reduction over no axes gives its input.
        return x
    x = widened(x)
    return xp.sqrt(_sum(xp, x * xp.conj(x), **where))


_reduction("Sum", _sum)
_reduction("Mean", _mean)
_reduction("Prod", _product)
_reduction("Max", _extremum("max", 1))
_reduction("Min", _extremum("min", -1))
_reduction("All", lambda xp, x, **where: xp.all(x, **where))
_reduction("Any", lambda xp, x, **where: xp.any(x, **where))
_reduction("EuclideanNorm", _euclidean_norm)


def _position(op_type: str, sign: int) -> None:
    @rule(op_type, folds=True)
    def function(xp: Namespace, x: Array, dimension: Array, *, check: Check) -> Array:
        axis = dimension.item() % x.ndim
        if x.shape[axis] == 0:  # TensorFlow builds this op, and fails only if it runs.
            check(np.False_, f"Reduction axis {axis} is empty in shape {list(x.shape)}")
            return xp.zeros(x.shape[:axis] + x.shape[axis + 1 :], np.int32)
        return position(xp, nan_losing(xp, x, sign), axis, largest=sign > 0)


_position("ArgMax", 1)
_position("ArgMin", -1)


def _running(
    op_type: str, on_host: np.ufunc, on_device: Callable[..., Array], is_finite: bool = False
) -> None:
    @rule(op_type, folds=True)
    def function(xp: Namespace, x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
        along, start = axis.item() % x.ndim, jnp.finfo(x.dtype).min if is_finite else on_host.identity
        x = widened(xp.where(x < start, start, x) if is_finite else x)
        if 0 in x.shape:
            return x
        x = xp.flip(x, along) if reverse else x
        totals = on_host.accumulate(x, along, x.dtype) if xp is np else on_device(x, along)
        if exclusive:
            first = xp.full((*x.shape[:along], 1, *x.shape[along + 1 :]), start, x.dtype)
            totals = xp.concatenate([first, totals], along)[(slice(None),) * along + (slice(x.shape[along]),)]
        return xp.flip(totals, along) if reverse else totals


_running("Cumsum", np.add, jax.lax.cumsum)
_running("Cumprod", np.multiply, jax.lax.cumprod)
# In TensorFlow the lowest finite number stands for the logarithm of zero.
_running("CumulativeLogsumexp", np.logaddexp, jax.lax.cumlogsumexp, is_finite=True)
