"""Pixel types, colour spaces, and adjustments of colour."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.shaping import expand_dims
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.image.operands import requiring
from graphlift.frontend.ops.math.elementwise import div, multiply
from graphlift.frontend.ops.math.special import saturate_cast
from graphlift.frontend.ops.random import random_uniform

# One row of weights for each channel of the result.
_LUMA = (0.299, 0.587, 0.114)
_RGB_TO_GRAY = (0.2989, 0.5870, 0.1140)
_RGB_TO_YIQ = _LUMA, (0.59590059, -0.27455667, -0.32134392), (0.2115, -0.52273617, 0.31119955)
_YIQ_TO_RGB = (1, 0.95598634, 0.6208248), (1, -0.27201283, -0.64720424), (1, -1.10674021, 1.70423049)
_RGB_TO_YUV = _LUMA, (-0.14714119, -0.28886916, 0.43601035), (0.61497538, -0.51496512, -0.10001026)
_YUV_TO_RGB = (1, 0, 1.13988303), (1, -0.394642334, -0.58062185), (1, 2.03206185, 0)


def _three_channels(images: Operand) -> Shape:
    sizes = shapes.with_rank_at_least(images.shape, 1)
    return sizes and (*sizes[:-1], shapes.merge_size(sizes[-1], 3, "input must have 3 channels"))


def _adjusted_shape(images: Operand, amount: Operand) -> Shape:
    amount.scalar("the amount of an adjustment")
    return shapes.with_rank_at_least(images.shape, 3, "input must be at least 3-D")


def _adjusted_rgb_shape(images: Operand, amount: Operand) -> Shape:
    return _adjusted_shape(images, amount) and _three_channels(images)


RGBToHSV, HSVToRGB = (
    define(f"{op_type}(images: T) -> T", shape=_three_channels, types={"T": FLOAT}, gradient=gradient)
    for op_type, gradient in (("RGBToHSV", "generic"), ("HSVToRGB", None))
)
AdjustHue, AdjustSaturation, AdjustContrastv2 = (
    define(f"{op_type}(images: T, {amount}: float32) -> T", shape=shape, types={"T": FLOAT})
    for op_type, amount, shape in [
        ("AdjustHue", "delta", _adjusted_rgb_shape),
        ("AdjustSaturation", "scale", _adjusted_rgb_shape),
        ("AdjustContrastv2", "contrast_factor", _adjusted_shape),
    ]
)


def convert_image_dtype(
    image: TensorLike, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """The same intensities in another dtype: floats span [0, 1], and integers 0 to their largest value."""
    image, dtype = convert_to_tensor(image, name="image"), dtypes.as_dtype(dtype).base_dtype
    source, narrow = image.dtype.base_dtype, saturate_cast if saturate else cast
    if dtype is source:
        return identity(image, name)
    with name_scope(name, "convert_image", [image]) as scope:
        if source.is_integer and dtype.is_integer:
            have, want = int(source.max) + 1, int(dtype.max) + 1
            if have > want:
                return narrow(div(image, have // want), dtype, scope)
            return multiply(narrow(image, dtype), want // have, scope)
        if source.is_integer:
            return multiply(cast(image, dtype), 1 / source.max, scope)
        if dtype.is_integer:
            return narrow(image * (dtype.max + 0.5), dtype, scope)
        return cast(image, dtype, scope)


def in_floats(image: TensorLike, change: Callable[[Tensor], Tensor], saturate: bool = True) -> Tensor:
    """`change` of the image as floats, back in the image's dtype. Even float64 goes through float32."""
    image = convert_to_tensor(image, name="image")
    if image.dtype.base_dtype in (dtypes.float16, dtypes.float32):
        return change(image)
    return convert_image_dtype(change(convert_image_dtype(image, dtypes.float32)), image.dtype, saturate)


def _mixed(images: Tensor, weights: Sequence[float]) -> Tensor:
    first, second, third = (x * weight for x, weight in zip(unstack(images, 3, -1), weights))
    return first + second + third


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """The brightness of each pixel, as one channel of the same dtype."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        gray = _mixed(convert_image_dtype(images, dtypes.float32), _RGB_TO_GRAY)
        return convert_image_dtype(expand_dims(gray, -1), images.dtype, name=scope)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Three copies of the one channel."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        sizes = shapes.with_rank_at_least(
            images.static.shape, 1, "A grayscale image needs an axis for its channel"
        )
        shapes.merge_size(
            sizes[-1] if sizes else None, 1, "Last dimension of a grayscale image should be size 1"
        )
        (gray,) = unstack(images, 1, -1)
        return concat([expand_dims(gray, -1)] * 3, -1, scope)


def _linear_space(name: str, rows: Sequence[Sequence[float]]) -> Callable[..., Tensor]:
    def convert(images: TensorLike) -> Tensor:
        with name_scope(None, name, [images]):
            images = convert_to_tensor(images, name="images")
            return stack([_mixed(images, row) for row in rows], -1)

    convert.__doc__ = "Floating-point {} pixels as {}.".format(*name.upper().split("_TO_"))
    return convert


rgb_to_yiq, yiq_to_rgb = _linear_space("rgb_to_yiq", _RGB_TO_YIQ), _linear_space("yiq_to_rgb", _YIQ_TO_RGB)
rgb_to_yuv, yuv_to_rgb = _linear_space("rgb_to_yuv", _RGB_TO_YUV), _linear_space("yuv_to_rgb", _YUV_TO_RGB)


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each in [0, 1] if red, green and blue are."""
    return RGBToHSV(images, name=name)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return HSVToRGB(images, name=name)


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    """The image with `delta`, on the scale of floating-point pixels, added."""
    with name_scope(None, "adjust_brightness", [image, delta]):
        return in_floats(image, lambda x: x + cast(delta, x.dtype))


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Each channel of each image, with its distances from its mean multiplied by the factor."""
    with name_scope(None, "adjust_contrast", [images, contrast_factor]):
        return in_floats(images, lambda x: AdjustContrastv2(x, contrast_factor))


def adjust_gamma(image: TensorLike, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, on the scale of floating-point pixels."""
    with name_scope(None, "adjust_gamma", [image, gamma, gain]):
        valid = {"Gamma should be a non-negative real number.": gamma >= 0}
        return in_floats(image, lambda x: gain * requiring(x, valid) ** gamma)


def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """An RGB image with its hues moved by `delta` turns of the colour wheel."""
    with name_scope(name, "adjust_hue", [image]):
        return in_floats(image, lambda x: AdjustHue(x, delta), saturate=False)


def adjust_saturation(image: TensorLike, saturation_factor: TensorLike, name: str | None = None) -> Tensor:
    """An RGB image with its saturation multiplied by the factor, up to 1."""
    with name_scope(name, "adjust_saturation", [image]):
        return in_floats(image, lambda x: AdjustSaturation(x, saturation_factor), saturate=False)


def _random_delta(max_delta: float, seed: int | None) -> Tensor:
    if max_delta < 0:
        raise ValueError("max_delta must be non-negative.")
    return random_uniform([], -max_delta, max_delta, seed=seed)


def _random_factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if upper <= lower:
        raise ValueError("upper must be > lower.")
    if lower < 0:
        raise ValueError("lower must be non-negative.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by one draw from [-max_delta, max_delta)."""
    return adjust_brightness(image, _random_delta(max_delta, seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by one draw from [-max_delta, max_delta)."""
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _random_delta(max_delta, seed))


def random_contrast(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by one draw from [lower, upper)."""
    return adjust_contrast(image, _random_factor(lower, upper, seed))


def random_saturation(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by one draw from [lower, upper)."""
    return adjust_saturation(image, _random_factor(lower, upper, seed))
