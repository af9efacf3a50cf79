"""The normal distribution's integral and its inverse, and other functions that need care in their tails."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import primitives as ops

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
# Below the lower bound ndtr underflows, and above the upper one it rounds to about 1.
LOGNDTR_FLOAT32_LOWER, LOGNDTR_FLOAT32_UPPER = -10.0, 5.0
LOGNDTR_FLOAT64_LOWER, LOGNDTR_FLOAT64_UPPER = -20.0, 8.0


def _wide(x: TensorLike) -> Tensor:
    x = ops.tensor(x, name="x")
    if x.dtype.base_dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"x.dtype={x.dtype.name} is not supported: it must be float32 or float64.")
    return x


def ndtr(x: TensorLike, name: str = "ndtr") -> Tensor:
    """P(Z <= x) for a standard normal Z."""
    with ops.name_scope(name, values=[x]):
        return 0.5 * ops.erfc(_wide(x) * -_ROOT_HALF)


def log_ndtr(x: TensorLike, series_order: int = 3, name: str = "log_ndtr") -> Tensor:
    """log(ndtr(x)). Far to the left it is an asymptotic series of `series_order` terms."""
    if not isinstance(series_order, int):
        raise TypeError("series_order must be a Python integer.")
    if not 0 <= series_order <= 30:
        raise ValueError(f"series_order must be non-negative and <= 30, not {series_order}.")
    with ops.name_scope(name, values=[x]):
        x = _wide(x)
        edge = LOGNDTR_FLOAT64_LOWER if x.dtype.size == 8 else LOGNDTR_FLOAT32_LOWER
        # Each branch sees only arguments at which it, and so its gradient, is finite.
        far, near = ops.minimum(x, edge), ops.maximum(x, edge)
        series = ops.ones_like(x)
        for k in range(series_order, 0, -1):
            series = 1 - (2 * k - 1) * series / ops.square(far)
        tail = -0.5 * ops.square(far) - ops.log(-far) - HALF_LOG_TWO_PI + ops.log(series)
        right = ops.log1p(-ndtr(-ops.maximum(x, 0.0)))
        return ops.where_v2(x > 0, right, ops.where_v2(x > edge, ops.log(ndtr(near)), tail))


def ndtri(p: TensorLike, name: str = "ndtri") -> Tensor:
    """The inverse of `ndtr`."""
    with ops.name_scope(name, values=[p]):
        p = _wide(p)
        is_upper, is_outside = p > 0.5, (p <= 0) | (p >= 1)
        q = ops.where_v2(is_outside, ops.constant(0.5, p.dtype), ops.where_v2(is_upper, 1 - p, p))
        # Hastings's approximation is good to 3e-3, and each of Halley's steps triples the digits.
        t = ops.sqrt(-2 * ops.log(q))
        x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
        for _ in range(3):
            x = ops.stop_gradient(x)  # The last step alone has the right first and second derivatives.
            excess = ops.where_v2(q > 0.25, 0.5 * ops.erf(x * _ROOT_HALF) + (0.5 - q), ndtr(x) - q)
            step = excess / ops.exp(-0.5 * ops.square(x) - HALF_LOG_TWO_PI)
            x -= step / (1 + 0.5 * x * step)
        x = ops.where_v2(is_outside, ops.constant(-np.inf, p.dtype), x)
        return ops.where_v2(is_upper, -x, x)


def erfinv(x: TensorLike, name: str = "erfinv") -> Tensor:
    """The inverse of `erf`."""
    with ops.name_scope(name, values=[x]):
        return ndtri((_wide(x) + 1) / 2) * _ROOT_HALF


def log_cdf_laplace(x: TensorLike, name: str = "log_cdf_laplace") -> Tensor:
    """log P(L <= x) for a standard Laplace L."""
    with ops.name_scope(name, values=[x]):
        x = ops.tensor(x, name="x")
        return ops.where_v2(x < 0, x - math.log(2), ops.log1p(-0.5 * ops.exp(-ops.abs(x))))


def softplus_inverse(x: TensorLike, name: str | None = None) -> Tensor:
    """log(exp(x) - 1), without overflow."""
    with ops.name_scope(name, "softplus_inverse", [x]):
        x = ops.tensor(x, name="x")
        is_tiny = x < float(np.finfo(x.dtype.numpy).eps)
        safe = ops.where_v2(is_tiny, ops.ones_like(x), x)
        return ops.where_v2(is_tiny, ops.log(x), safe + ops.log(-ops.expm1(-safe)))


def log_combinations(n: TensorLike, counts: TensorLike, name: str = "log_combinations") -> Tensor:
    """The logarithm of the multinomial coefficient `n! / prod(counts!)`, over the last axis."""
    with ops.name_scope(name, values=[n, counts]):
        return ops.lgamma(ops.tensor(n) + 1) - ops.reduce_sum(ops.lgamma(ops.tensor(counts) + 1), -1)


def reduce_weighted_logsumexp(
    logx: TensorLike,
    w: TensorLike = None,
    axis: Any = None,
    keep_dims: bool = False,
    return_sign: bool = False,
    name: str | None = None,
) -> Any:
    """log|sum(w * exp(logx))|, and if asked for, the sign of the sum."""
    with ops.name_scope(name, "reduce_weighted_logsumexp", [logx, w]):
        logx = ops.tensor(logx, name="logx")
        w = ops.tensor(1 if w is None else w, logx.dtype, "w")
        terms = logx + ops.log(ops.abs(w))
        top = ops.stop_gradient(ops.reduce_max(terms, axis, True))
        top = ops.where_v2(ops.abs(top) < np.inf, top, ops.zeros_like(top))
        total = ops.reduce_sum(ops.sign(w) * ops.exp(terms - top), axis, keep_dims)
        result = ops.log(ops.abs(total)) + ops.reduce_max(top, axis, keep_dims)
        return (result, ops.sign(total)) if return_sign else result
