"""Rules for hue, saturation and contrast. They work on whole planes, which NumPy runs through fastest."""

from __future__ import annotations

import functools

import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule


def _widened(x: Array) -> Array:
    return x if x.dtype == np.float64 else x.astype(np.float32, copy=False)


def _planes(xp: Namespace, images: Array) -> list[Array]:
    return [_widened(xp.array(images[..., channel])) for channel in range(3)]


def _value_and_chroma(xp: Namespace, red: Array, green: Array, blue: Array) -> tuple[Array, Array]:
    if xp is np:
        value = np.maximum(np.maximum(red, green), blue)
        return value, value - np.minimum(np.minimum(red, green), blue)
    # At a tie the whole gradient goes to the first of the largest channels, and the last of the smallest.
    largest = functools.reduce(lambda x, y: xp.where((y > x) | xp.isnan(y), y, x), (red, green, blue))
    smallest = functools.reduce(lambda x, y: xp.where(y <= x, y, x), (red, green, blue))
    return largest, largest - smallest


def _ratio(xp: Namespace, x: Array, y: Array) -> Array:
    """`x / y`, and 0 unless `y` is positive."""
    return x / xp.where(y > 0, y, np.inf)


def _hue(xp: Namespace, red: Array, green: Array, blue: Array, value: Array, chroma: Array) -> Array:
    """In turns, from -1/6 to 5/6."""
    others = xp.where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    return _ratio(xp, xp.where(red == value, green - blue, others), 6 * chroma)


def _from_hue(xp: Namespace, hue: Array, value: Array, chroma: Array) -> Array:
    sixths = 6 * hue
    # How far each channel is from its peak towards the pixel's smallest channel.
    drops = 2 - xp.abs(sixths - 3), xp.abs(sixths - 2) - 1, xp.abs(sixths - 4) - 1
    return xp.stack([value - chroma * xp.clip(drop, 0, 1) for drop in drops], -1)


@rule("RGBToHSV", folds=True)
def rgb_to_hsv(xp: Namespace, images: Array) -> Array:
    red, green, blue = _planes(xp, images)
    value, chroma = _value_and_chroma(xp, red, green, blue)
    hue = _hue(xp, red, green, blue, value, chroma)
    return xp.stack([hue - xp.floor(hue), _ratio(xp, chroma, value), value], -1)


@rule("HSVToRGB", folds=True)
def hsv_to_rgb(xp: Namespace, images: Array) -> Array:
    hue, saturation, value = _planes(xp, images)
    return _from_hue(xp, hue, value, saturation * value)


@rule("AdjustHue", folds=True)
def adjust_hue(xp: Namespace, images: Array, delta: Array) -> Array:
    red, green, blue = _planes(xp, images)
    value, chroma = _value_and_chroma(xp, red, green, blue)
    hue = _hue(xp, red, green, blue, value, chroma) + delta
    return _from_hue(xp, hue - xp.floor(hue), value, chroma)


@rule("AdjustSaturation", folds=True)
def adjust_saturation(xp: Namespace, images: Array, scale: Array) -> Array:
    planes = _planes(xp, images)
    value, chroma = _value_and_chroma(xp, *planes)
    # At a fixed hue and value, each channel's distance from the largest is proportional to the saturation.
    stretch = _ratio(xp, xp.clip(_ratio(xp, chroma, value) * scale, 0, 1) * value, chroma)
    return xp.stack([value - (value - plane) * stretch for plane in planes], -1)


@rule("AdjustContrastv2", folds=True)
def adjust_contrast(xp: Namespace, images: Array, factor: Array) -> Array:
    x = _widened(images)
    # One axis at a time is both quicker and more accurate in NumPy than a sum over the two.
    mean = x.mean(-3, keepdims=True).mean(-2, keepdims=True)
    row = xp.repeat(mean, x.shape[-2], -2)
    return (x - row) * factor + row
