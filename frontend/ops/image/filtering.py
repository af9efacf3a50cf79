"""Resampling through a filter kernel, as `tf.compat.v2.image.resize` does. Pixels lie at half-way points."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import shape, zeros
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.image import resizing


class ResizeMethod:
    """The values of `resize`'s `method`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = "bilinear", "nearest", "bicubic", "area"
    LANCZOS3, LANCZOS5, GAUSSIAN, MITCHELLCUBIC = "lanczos3", "lanczos5", "gaussian", "mitchellcubic"


def _scaled_shape(images: Operand, size: Operand, scale: Operand, translation: Operand) -> Shape:
    shapes.merge(scale.shape, translation.shape, (2,), problem="scale and translation have 2 elements each")
    return resizing.resized_shape(images, size)


ScaleAndTranslate = define(
    "ScaleAndTranslate(images: T, size: int32, scale: float32, translation: float32, *, "
    "kernel_type: {'lanczos1',"
    " 'lanczos3', 'lanczos5', 'gaussian', 'box', 'triangle', 'keyscubic', 'mitchellcubic'} = 'lanczos3',"
    " antialias: bool = True) -> float32",
    shape=_scaled_shape,
    types={"T": dtypes.REAL},
    constant=["size"],
    frozen=["scale", "translation"],
    linear=["images"],
)
_PLAIN: dict[str, resizing.Sampler] = {
    "bilinear": functools.partial(resizing.ResizeBilinear, half_pixel_centers=True),
    "bicubic": functools.partial(resizing.ResizeBicubic, half_pixel_centers=True),
    "nearest": functools.partial(resizing.ResizeNearestNeighbor, half_pixel_centers=True),
    "area": resizing.ResizeArea,
}
_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}


def _sampler(method: str, antialias: bool) -> resizing.Sampler:
    def filtered(images: Tensor, size: Tensor) -> Tensor:
        scale = cast(size, dtypes.float32) / cast(shape(images)[1:3], dtypes.float32)
        return ScaleAndTranslate(
            images, size, scale, zeros([2]), kernel_type=_KERNELS[method], antialias=antialias
        )

    if method not in _PLAIN | _KERNELS:
        raise ValueError(f"Resize method is not implemented: {method!r}")
    return filtered if method in _KERNELS and (antialias or method not in _PLAIN) else _PLAIN[method]


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at `size`. With `antialias`, shrinking widens the kernel in proportion."""
    with name_scope(name, "resize", [images, size]):
        images, size = resizing.images_and_size(images, size, preserve_aspect_ratio)
        return resizing.resampled(images, size, _sampler(method, antialias))


def resize_with_pad(
    image: TensorLike,
    target_height: Any,
    target_width: Any,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    """The image scaled, undistorted, to fit the target size, and centred there among zeros."""
    return resizing.fitted(image, target_height, target_width, _sampler(method, antialias))
