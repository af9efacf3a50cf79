"""Small windows of images, with noise where they reach past the edge."""

from __future__ import annotations

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import ensure_shape, shape, zeros
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal, maximum, minimum, sqrt
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_min
from graphlift.frontend.ops.nn.normalization import moments
from graphlift.frontend.ops.random import random_normal, random_uniform


def _noise(images: Tensor, sizes: Tensor, kind: str) -> Tensor:
    if kind == "zero":
        return zeros(sizes)
    # TensorFlow takes the range of uniform noise from the whole image, and the Gaussian's from each channel.
    axes = [1, 2, 3] if kind == "uniform" else [1, 2]
    low, high = reduce_min(images, axes, keepdims=True), reduce_max(images, axes, keepdims=True)
    if kind == "uniform":
        return low + random_uniform(sizes) * (high - low)
    mean, variance = moments(images, axes, keepdims=True)
    return minimum(maximum(mean + random_normal(sizes) * sqrt(variance), low), high)


def extract_glimpse_v2(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """From each image, the window of `size` around its point `[y, x]`. It passes no gradient.

    Points are in pixels, or with `normalized` in fractions of the image. If `centered`, they count from its
    middle, and in half steps. The `noise` is "uniform", "gaussian" or "zero".
    """
    if noise not in ("uniform", "gaussian", "zero"):
        raise ValueError(f"noise must be 'uniform', 'gaussian' or 'zero', not {noise!r}")
    with name_scope(name, "ExtractGlimpse", [input, size, offsets]) as scope:
        images = ensure_shape(convert_to_tensor(input, dtypes.float32), [None] * 4)
        size = ensure_shape(convert_to_tensor(size, dtypes.int32), [2])
        points = ensure_shape(convert_to_tensor(offsets, dtypes.float32), [images.shape[0], 2])
        lengths = shape(images)[1:3]
        extent = cast(lengths, dtypes.float32)
        points = points * extent if normalized else points
        points = points / 2 + extent / 2 if centered else points
        corners = cast(points - cast(size, dtypes.float32) / 2, dtypes.int32)
        window, inside = images, []
        for axis in range(2):
            places = corners[:, axis, None] + sequences.range(size[axis])
            nearest = minimum(maximum(places, 0), lengths[axis] - 1)
            window = gather(window, nearest, axis=axis + 1, batch_dims=1)
            inside.append(equal(places, nearest))
        shown = inside[0][:, :, None, None] & inside[1][:, None, :, None]
        return stop_gradient(where_v2(shown, window, _noise(images, shape(window), noise)), scope)


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """`extract_glimpse_v2` with uniform noise, or else Gaussian."""
    noise = "uniform" if uniform_noise else "gaussian"
    return extract_glimpse_v2(input, size, offsets, centered, normalized, noise, name)
