"""Statistics of images: standardization, differences between neighbours, and likeness."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.shaping import ensure_shape, shape
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.image.color import convert_image_dtype, in_floats
from graphlift.frontend.ops.image.operands import as_image, requiring
from graphlift.frontend.ops.math import elementwise, sequences
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_mean, reduce_prod, reduce_sum
from graphlift.frontend.ops.nn.activations import relu

_IMAGE_AXES = [-3, -2, -1]


def per_image_standardization(image: TensorLike) -> Tensor:
    """Each image with mean 0 and variance 1, in the image's own dtype. A flat one becomes zeros."""

    def standardized(x: Tensor) -> Tensor:
        centred = x - reduce_mean(x, _IMAGE_AXES, keepdims=True)
        deviation = elementwise.sqrt(reduce_mean(elementwise.square(centred), _IMAGE_AXES, keepdims=True))
        least = elementwise.rsqrt(cast(reduce_prod(shape(x)[-3:]), x.dtype))
        return centred / elementwise.maximum(deviation, least)

    with name_scope(None, "per_image_standardization", [image]):
        return in_floats(image, standardized)


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    """For each image, the sum of the absolute differences between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        down, across = (reduce_sum(elementwise.abs(d), _IMAGE_AXES) for d in _differences(as_image(images)))
        return down + across


def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """For a batch, the step from each pixel to the next one down and to the right; 0 at the edge."""
    down, across = _differences(ensure_shape(image, [None] * 4))
    return pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def _filtered(x: Tensor, down: Sequence[float], across: Sequence[float]) -> Tensor:
    """The unpadded correlation with a separable window. Unlike a convolution, slices need no compiling."""
    for weights, later_axes in ((down, 2), (across, 1)):
        terms = [
            weight * x[(..., slice(i, i + 1 - len(weights) or None), *[slice(None)] * later_axes)]
            for i, weight in enumerate(weights)
            if weight
        ]
        x = sum(terms[1:], terms[0])
    return x


def sobel_edges(image: TensorLike) -> Tensor:
    """For a batch, the vertical and horizontal Sobel responses, along a new last axis."""
    padded = pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    slope, blur = (-1, 0, 1), (1, 2, 1)
    return stack([_filtered(padded, slope, blur), _filtered(padded, blur, slope)], -1)


def _comparable(a: TensorLike, b: TensorLike, max_val: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Two images of one size and their dynamic range, all on the scale of float32 pixels."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    a.shape.with_rank_at_least(3)[-3:].assert_is_compatible_with(b.shape.with_rank_at_least(3)[-3:])
    same = reduce_all(elementwise.equal(shape(a)[-3:], shape(b)[-3:]))
    a = requiring(a, {"The images must have the same height, width and channels.": same})
    a, b, peak = (convert_image_dtype(x, dtypes.float32) for x in (a, b, cast(max_val, a.dtype)))
    return a, b, peak


def psnr(a: TensorLike, b: TensorLike, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio, in decibels, of each pair of images whose range is `max_val`."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _comparable(a, b, max_val)
        noise = reduce_mean(elementwise.squared_difference(a, b), _IMAGE_AXES)
        return (2 * elementwise.log(peak) - elementwise.log(noise)) * (10 / math.log(10))


def _likeness(
    a: Tensor, b: Tensor, peak: Tensor, filter_size: int, filter_sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """For each channel, the structural similarity with and without its factor for brightness."""
    fits = reduce_all(shape(a)[-3:-1] >= filter_size)
    a = requiring(a, {f"The images must be at least {filter_size} pixels high and wide.": fits})
    bell = np.exp(-0.5 * ((np.arange(filter_size) - (filter_size - 1) / 2) / filter_sigma) ** 2)
    window = (bell / bell.sum()).tolist()
    mean_a, mean_b = _filtered(a, window, window), _filtered(b, window, window)
    products, squares = unstack(_filtered(stack([2 * a * b, a * a + b * b]), window, window), 2)
    shared, total = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    c1, c2 = elementwise.square(k1 * peak), elementwise.square(k2 * peak)
    luminance = (shared + c1) / (total + c1)
    structure = (products - shared + c2) / (squares - total + c2)
    return reduce_mean(luminance * structure, [-3, -2]), reduce_mean(structure, [-3, -2])


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images, over Gaussian windows and averaged over channels."""
    with name_scope(None, "SSIM", [img1, img2]):
        a, b, peak = _comparable(img1, img2, max_val)
        return reduce_mean(_likeness(a, b, peak, filter_size, filter_sigma, k1, k2)[0], -1)


def _halved(x: Tensor) -> Tensor:
    """The mean of each 2 by 2 block. An odd last row or column is repeated."""
    for axis in (-3, -2):
        length = shape(x)[axis]
        even = sequences.range(0, length, 2)
        x = (gather(x, even, axis=axis) + gather(x, elementwise.minimum(even + 1, length - 1), axis=axis)) / 2
    return x


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """`ssim` over halvings of the images, each to its power. Brightness is compared only at the last."""
    with name_scope(None, "MS-SSIM", [img1, img2]):
        a, b, peak = _comparable(img1, img2, max_val)
        product: Any = 1.0
        for level, power in enumerate(power_factors, 1):
            whole, structure = _likeness(a, b, peak, filter_size, filter_sigma, k1, k2)
            product *= relu(whole if level == len(power_factors) else structure) ** power
            a, b = _halved(a), _halved(b)
        return reduce_mean(product, -1)
