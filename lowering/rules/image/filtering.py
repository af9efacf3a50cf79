"""The rule that resamples images through a kernel: a product with one matrix of weights for each axis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes


def _lanczos(radius: int) -> Callable[[Namespace, Array], Array]:
    return lambda xp, d: xp.where(d > radius, 0, xp.where(d <= 1e-3, 1, xp.sinc(d) * xp.sinc(d / radius)))


def _cubic(b: float, c: float) -> Callable[[Namespace, Array], Array]:
    """A spline of Mitchell and Netravali's family."""
    near = np.array([12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b], np.float32) / 6
    far = np.array([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], np.float32) / 6
    return lambda xp, d: xp.where(d < 1, xp.polyval(near, d), xp.where(d < 2, xp.polyval(far, d), 0))


_KERNELS: dict[str, Callable[[Namespace, Array], Array]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": lambda xp, d: xp.where(d < 1.5, xp.exp(-2 * d * d), 0),
    "box": lambda xp, d: xp.heaviside(0.5 - d, 0.5),
    "triangle": lambda xp, d: xp.maximum(1 - d, 0),
    "keyscubic": _cubic(0, 1 / 2),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
}


@rule("ScaleAndTranslate", folds=True)
def scale_and_translate(
    xp: Namespace,
    images: Array,
    size: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str,
    antialias: bool,
    check: Check,
) -> Array:
    check(xp.all(scale > 0), "Scale must be greater than zero.")
    x = images.astype(np.float32)
    for axis, want in enumerate(sizes(size), 1):
        have, step = x.shape[axis], 1 / scale[axis - 1]
        centers = ((xp.arange(want, dtype=np.float32) + 0.5) * step - translation[axis - 1] * step)[:, None]
        distances = xp.abs(xp.arange(have, dtype=np.float32) + 0.5 - centers)
        weights = _KERNELS[kernel_type](xp, distances * (1 / xp.maximum(step, 1) if antialias else 1))
        totals = xp.sum(weights, 1, keepdims=True)
        is_inside = (centers >= 0) & (centers <= have) & (xp.abs(totals) > 1e-35)
        weights = (weights / xp.where(is_inside, totals, np.inf)).astype(np.float32)
        x = xp.moveaxis(xp.tensordot(weights, x, (1, axis)), 0, axis)
    return x
