"""Rules that resample images.

Sampling positions are worked out in float32, as TensorFlow's are: their rounding decides which pixel is read.
"""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.formats import errors
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import within

_REAL = np.float32
_CUBIC_STEPS = 1024


def _namespace(*lengths: Any) -> Namespace:
    """Positions are worked out while tracing, unless a length is one of an export's symbolic sizes."""
    return np if all(isinstance(n, int) for n in lengths) else jnp


def _scale(have: Any, want: Any, align_corners: bool) -> Array:
    on = _namespace(have, want)
    have, want = on.asarray(have).astype(_REAL), on.asarray(want).astype(_REAL)
    spare = on.where(align_corners & (want > 1), _REAL(1), _REAL(0))
    return (have - spare) / (want - spare)


def _positions(have: int, want: int, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    """Where each pixel of the result lies along an axis of the input."""
    shift = _REAL(0.5 * half_pixel_centers)
    return (_namespace(have, want).arange(want, dtype=_REAL) + shift) * _scale(
        have, want, align_corners
    ) - shift


def _pick(xp: Namespace, x: Array, indices: np.ndarray, axis: int) -> Array:
    return xp.take(x, indices.astype(np.int32), axis, mode="clip")


def _along(weights: np.ndarray, x: Array, axis: int) -> np.ndarray:
    """`weights` shaped for rows or columns. Spelling out the channels spares NumPy an inner loop of three."""
    if axis == 2 and isinstance(x, np.ndarray):
        return np.repeat(weights[:, None], x.shape[3], 1)
    return weights.reshape(-1, *[1] * (3 - axis))


@rule("ResizeNearestNeighbor", folds=True)
def resize_nearest(
    xp: Namespace, x: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    for axis, want in enumerate(sizes(size), 1):
        on = _namespace(x.shape[axis], want)
        centers = on.arange(want, dtype=_REAL) + _REAL(0.5 * half_pixel_centers)
        places = (centers * _scale(x.shape[axis], want, align_corners)).astype(np.float64)
        x = _pick(xp, x, on.floor(places + 0.5 * align_corners), axis)
    return x


@rule("ResizeBilinear", folds=True)
def resize_bilinear(
    xp: Namespace, x: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    rows, columns = (
        _positions(*pair, align_corners, half_pixel_centers) for pair in zip(x.shape[1:], sizes(size))
    )
    on = _namespace(*x.shape[1:3], *sizes(size))

    def blend(x: Array, neighbours: Array, places: np.ndarray, axis: int) -> Array:
        first, second = (_pick(xp, x, indices, axis).astype(_REAL, copy=False) for indices in neighbours)
        return first + (second - first) * _along(places - on.floor(places), x, axis)

    if on is jnp:
        x = blend(x, [jnp.floor(columns), jnp.ceil(columns)], columns, 2)
        return blend(x, [jnp.floor(rows), jnp.ceil(rows)], rows, 1)
    # Columns are blended first, as TensorFlow rounds that way, but only in the rows that will be read.
    needed, neighbours = np.unique([np.floor(rows), np.ceil(rows)], return_inverse=True)
    if len(needed) < x.shape[1]:
        x = _pick(xp, x, needed, 1)
    else:
        neighbours = needed[neighbours]
    x = blend(x, [np.floor(columns), np.ceil(columns)], columns, 2)
    return blend(x, neighbours.reshape(2, -1), rows, 1)


def _weighted_sum(xp: Namespace, x: Array, indices: np.ndarray, weights: np.ndarray, axis: int) -> Array:
    """Resample one axis. `indices` and `weights` have a row for each tap."""
    terms = (
        _pick(xp, x, tap, axis).astype(_REAL, copy=False) * _along(weight.astype(_REAL), x, axis)
        for tap, weight in zip(indices, weights)
    )
    return sum(terms, next(terms))


@rule("ResizeBicubic", folds=True)
def resize_bicubic(
    xp: Namespace, x: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    a, taps = -0.5 if half_pixel_centers else -0.75, np.arange(-1, 3)[:, None]
    for axis, want in enumerate(sizes(size), 1):
        places = _positions(x.shape[axis], want, align_corners, half_pixel_centers)
        indices = np.floor(places) + taps
        # TensorFlow looks the weights up in a table, which rounds the distance.
        d = np.abs(np.rint((places - np.floor(places)) * _CUBIC_STEPS) / _CUBIC_STEPS - taps)
        weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
        if half_pixel_centers:  # Taps beyond the edge are dropped, where otherwise they repeat it.
            weights *= within(np, indices, x.shape[axis])
            weights /= weights.sum(0)
        x = _weighted_sum(xp, x, indices, weights, axis)
    return x


@rule("ResizeArea", folds=True)
def resize_area(xp: Namespace, x: Array, size: Array, *, align_corners: bool) -> Array:
    area = _REAL(1)
    for axis, want in reversed(list(enumerate(sizes(size), 1))):
        scale = _scale(x.shape[axis], want, align_corners)
        edges = np.arange(want + 1, dtype=_REAL) * scale
        starts, stops = edges[:-1], edges[1:]
        indices = np.floor(starts) + np.arange(max((np.ceil(stops) - np.floor(starts)).max(), 1))[:, None]
        overlaps = np.maximum(np.minimum(indices + 1, stops) - np.maximum(indices, starts), 0)
        x, area = _weighted_sum(xp, x, indices, overlaps, axis), area * scale
    return x * (1 / area)


def _crop_positions(xp: Namespace, start: Array, stop: Array, have: int, want: int) -> Array:
    """[boxes, want] positions along an axis.

    A box that reaches the edge puts its last sample there, and one rounding decides if that is inside. So
    XLA is kept from dividing by way of a reciprocal, and from fusing a product into the sum.
    """
    last = _REAL(have - 1)
    if want == 1:
        return (_REAL(0.5) * (start + stop) * last)[:, None]
    gaps = xp.full(start.shape, want - 1, _REAL)
    step = (stop - start) * last / (gaps if xp is np else lax.optimization_barrier(gaps))
    origin, offset = (start * last)[:, None], step[:, None] * np.arange(want, dtype=_REAL)
    # Selecting each term keeps it a value of its own.
    return xp.where(xp.isnan(origin), -1, origin) + xp.where(xp.isnan(offset), 0, offset)


def _moving_smoothly(
    xp: Namespace,
    image: Array,
    boxes: Array,
    *rest: Array,
    method: str,
    extrapolation_value: float,
    check: Check,
) -> Array:
    """Whatever the method, TensorFlow gives the boxes the gradient of a bilinear crop."""
    crop = functools.partial(crop_and_resize, xp, extrapolation_value=extrapolation_value, check=check)
    crops = crop(image, boxes, *rest, method=method)
    if method == "bilinear":
        return crops
    smooth = crop(lax.stop_gradient(image), boxes, *rest, method="bilinear")
    return crops + (smooth - lax.stop_gradient(smooth))


@rule("CropAndResize", folds=True, surrogate=_moving_smoothly)
def crop_and_resize(
    xp: Namespace,
    image: Array,
    boxes: Array,
    box_ind: Array,
    crop_size: Array,
    *,
    method: str,
    extrapolation_value: float,
    check: Check,
) -> Array:
    count, height, width, _ = image.shape
    check(
        within(xp, box_ind, count).all(),
        "box_index has values outside [0, batch_size)",
        error=errors.OutOfRangeError,
    )
    check(xp.isfinite(boxes).all(), "boxes has values that are not finite")
    rows = _crop_positions(xp, boxes[:, 0], boxes[:, 2], height, sizes(crop_size)[0])[:, :, None]
    columns = _crop_positions(xp, boxes[:, 1], boxes[:, 3], width, sizes(crop_size)[1])[:, None, :]
    inside = (rows >= 0) & (rows <= height - 1) & (columns >= 0) & (columns <= width - 1)

    def pixels(y: Array, x: Array) -> Array:
        y, x = xp.clip(y, 0, height - 1).astype(np.int32), xp.clip(x, 0, width - 1).astype(np.int32)
        return xp.asarray(image)[box_ind[:, None, None], y, x].astype(_REAL)

    def blend(first: Array, second: Array, places: Array) -> Array:
        return first + (second - first) * (places - xp.floor(places))[..., None]

    if method == "nearest":
        crops = pixels(xp.floor(rows + 0.5), xp.floor(columns + 0.5))
    else:
        upper, lower = (
            blend(pixels(y, xp.floor(columns)), pixels(y, xp.ceil(columns)), columns)
            for y in (xp.floor(rows), xp.ceil(rows))
        )
        crops = blend(upper, lower, rows)
    return xp.where(inside[..., None], crops, _REAL(extrapolation_value))
