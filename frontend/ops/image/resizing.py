"""Resampling images to another size."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import REAL
from graphlift.frontend.graph.convert import constant_value, constant_value_as_shape, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Sizes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.image.geometry import pad_to_bounding_box, positive_target
from graphlift.frontend.ops.image.operands import as_image, height_and_width, plain, rank_of, requiring
from graphlift.frontend.ops.math import elementwise

Sampler = Callable[[Tensor, Tensor], Tensor]
"""Takes a batch of images and a size."""


class ResizeMethod:
    """The values of `resize_images`' `method`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def resized_shape(images: Operand, size: Operand) -> Sizes:
    batch, height, width, channels = shapes.with_rank(images.shape, 4, "input must be 4-dimensional")
    shapes.merge(size.shape, (2,), problem="size must be a vector of two elements")
    target = size.ints or (None, None)
    if any(isinstance(n, int) and n <= 0 for n in target):
        raise ValueError(f"output dimensions must be positive, not {shapes.describe(target)}")
    if 0 in (height, width):
        raise ValueError("input image must be of non-zero size")
    return batch, *target, channels


def _sampled_shape(images: Operand, size: Operand, *, align_corners: bool, half_pixel_centers: bool) -> Shape:
    if align_corners and half_pixel_centers:
        raise ValueError("If half_pixel_centers is True, align_corners must be False.")
    return resized_shape(images, size)


def _crops_shape(image: Operand, boxes: Operand, box_ind: Operand, crop_size: Operand) -> Shape:
    count, _ = shapes.with_rank(shapes.merge(boxes.shape, (None, 4), problem="boxes must be [count, 4]"), 2)
    counts = shapes.merge(box_ind.shape, (count,), problem="box_index has incompatible shape")
    return shapes.join(counts, resized_shape(image, crop_size)[1:])


def _define_resize(op_type: str, result: str = "float32", centers: bool = True) -> OpBuilder:
    attrs = "align_corners: bool = False" + ", half_pixel_centers: bool = False" * centers
    return define(
        f"{op_type}(images: T, size: int32, *, {attrs}) -> {result}",
        shape=_sampled_shape if centers else resized_shape,
        types={"T": REAL},
        constant=["size"],
        linear=True,
    )


ResizeBilinear, ResizeBicubic = _define_resize("ResizeBilinear"), _define_resize("ResizeBicubic")
ResizeNearestNeighbor = _define_resize("ResizeNearestNeighbor", "T")
ResizeArea = _define_resize("ResizeArea", centers=False)
CropAndResize = define(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32, *,"
    " method: {'bilinear', 'nearest'} = 'bilinear', extrapolation_value: float = 0.0) -> float32",
    shape=_crops_shape,
    types={"T": REAL},
    constant=["crop_size"],
)
_BY_METHOD = dict(enumerate([ResizeBilinear, ResizeNearestNeighbor, ResizeBicubic, ResizeArea]))
_NUMBERS = {"bilinear": 0, "nearest": 1, "bicubic": 2, "area": 3}


def _sampler(builder: OpBuilder, how: str) -> Any:
    def resize(
        images: TensorLike,
        size: TensorLike,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        return builder(
            images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
        )

    resize.__doc__ = f"A batch of images at the height and width `size`, {how}."
    return resize


resize_bilinear = _sampler(ResizeBilinear, "by linear interpolation, as float32")
resize_bicubic = _sampler(ResizeBicubic, "by cubic interpolation, as float32")
resize_nearest_neighbor = _sampler(ResizeNearestNeighbor, "by repeating or dropping pixels")


def resize_area(
    images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None
) -> Tensor:
    """A batch of images at the height and width `size`, each pixel the float32 mean of those it covers."""
    return ResizeArea(images, size, align_corners=align_corners, name=name)


def _real_size(image: Tensor) -> Tensor:
    return cast(stack(height_and_width(image)), dtypes.float32)


def _largest_within(image: Tensor, size: Tensor) -> Tensor:
    """The largest size within `size` that has the image's proportions."""
    have = _real_size(image)
    if image.shape[-3:-1].is_fully_defined() and (room := constant_value(size)) is not None:
        known = np.array(height_and_width(image), np.float32)
        return convert_to_tensor(np.rint((room.astype(np.float32) / known).min() * known).astype(np.int32))
    scales = cast(size, dtypes.float32) / have
    return cast(elementwise.round(elementwise.minimum(scales[0], scales[1]) * have), dtypes.int32)


def _by_method(method: Any, align_corners: bool) -> Sampler:
    method = _NUMBERS.get(method, method)
    if method not in _BY_METHOD:
        raise ValueError(f"Resize method is not implemented: {method!r}")
    return functools.partial(_BY_METHOD[method], align_corners=align_corners)


def resampled(images: Tensor, size: Tensor, sampler: Sampler) -> Tensor:
    """An image or a batch at `size`."""
    return (
        sampler(images, size) if rank_of(images) == 4 else squeeze(sampler(expand_dims(images, 0), size), [0])
    )


def images_and_size(
    images: TensorLike, size: TensorLike, preserve_aspect_ratio: bool
) -> tuple[Tensor, Tensor]:
    """The checked arguments of a resize."""
    images = convert_to_tensor(images, name="images")
    if images.static.shape is None:
        raise ValueError("'images' contains no shape.")
    images = as_image(images)
    try:
        size = convert_to_tensor(size, dtypes.int32, "size")
    except (TypeError, ValueError):
        raise ValueError("'size' must be a 1-D int32 Tensor") from None
    if not size.shape.is_compatible_with([2]):
        raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
    return images, _largest_within(images, size) if preserve_aspect_ratio else size


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at `size`, or with `preserve_aspect_ratio` at the largest size within it.

    Images that are known to have that size already keep their dtype.
    """
    with name_scope(name, "resize", [images, size]):
        images, size = images_and_size(images, size, preserve_aspect_ratio)
        target = constant_value_as_shape(size)
        if target.is_fully_defined() and target.as_list() == images.shape.as_list()[-3:-1]:
            return images
        return resampled(images, size, _by_method(method, align_corners))


def resize_image_with_pad(
    image: TensorLike,
    target_height: Any,
    target_width: Any,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """The image scaled, undistorted, to fit the target size, and centred there among zeros."""
    return fitted(image, target_height, target_width, _by_method(method, align_corners))


def fitted(image: TensorLike, target_height: Any, target_width: Any, sampler: Sampler) -> Tensor:
    """`resize_image_with_pad` with any way of resampling."""
    with name_scope(None, "resize_image_with_pad", [image]):
        target = plain(target_height), plain(target_width)
        image = requiring(as_image(image), positive_target(*target))
        have, room = _real_size(image), cast(stack(target), dtypes.float32)
        ratios = have / room
        scaled = have / elementwise.maximum(ratios[0], ratios[1])
        margins = elementwise.maximum(cast((room - scaled) / 2, dtypes.int32), 0)
        resized = resampled(image, cast(scaled, dtypes.int32), sampler)
        return pad_to_bounding_box(resized, margins[0], margins[1], *target)


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike = None,
    crop_size: TensorLike = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike = None,
) -> Tensor:
    """For each box `[top, left, bottom, right]`, in fractions of its image, a crop sampled at `crop_size`."""
    box_ind = renamed("box_indices", box_indices, "box_ind", box_ind)
    return CropAndResize(
        image, boxes, box_ind, crop_size, method=method, extrapolation_value=extrapolation_value, name=name
    )
