"""Bounding boxes, each `[top, left, bottom, right]`: sampling and drawing them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.random import seed_attrs


class DistortedBox(NamedTuple):
    """A window as `tf.slice` takes it, and as `draw_bounding_boxes` does."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _sample_shapes(image_size: Operand, bounding_boxes: Operand, min_object_covered: Operand) -> list[Shape]:
    shapes.merge(image_size.shape, (3,), problem="image_size must contain 3 elements")
    shapes.merge(bounding_boxes.shape, (None, None, 4), problem="bounding boxes must be [batch, count, 4]")
    min_object_covered.scalar("min_object_covered")
    return [(3,), (3,), (1, 1, 4)]


def _drawn_shape(images: Operand, boxes: Operand, colors: Operand | None = None) -> Shape:
    sizes = shapes.with_rank(images.shape, 4, "The rank of the images should be 4")
    shapes.merge(boxes.shape, (sizes[0], None, 4), problem="boxes must be [batch, count, 4]")
    if sizes[3] not in (None, 1, 3, 4):
        raise ValueError("Channel depth should be either 1 (GRY), 3 (RGB), or 4 (RGBA)")
    if colors is not None:
        shapes.with_rank(colors.shape, 2, "colors must be a 2-D matrix")
    return sizes


SampleDistortedBoundingBoxV2 = define(
    "SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, min_object_covered: float32, *,"
    " seed: int = 0, seed2: int = 0, aspect_ratio_range: list[float] = [0.75, 1.33],"
    " area_range: list[float] = [0.05, 1.0], max_attempts: int = 100,"
    " use_image_if_no_bounding_boxes: bool = False) -> (T, T, float32)",
    shape=_sample_shapes,
    types={"T": dtypes.INTEGER},
    gradient=None,
    host=True,
    stateful=True,
)
_ON_HOST = {"types": {"T": (dtypes.float16, dtypes.float32)}, "gradient": None, "host": True}
DrawBoundingBoxes = define(
    "DrawBoundingBoxes(images: T, boxes: float32) -> T", shape=_drawn_shape, **_ON_HOST
)
DrawBoundingBoxesV2 = define(
    "DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32) -> T", shape=_drawn_shape, **_ON_HOST
)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> DistortedBox:
    """A random window that covers enough of one of the boxes; the whole image if every attempt fails."""
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        window = SampleDistortedBoundingBoxV2(
            image_size,
            bounding_boxes,
            min_object_covered,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
            **({"seed": seed, "seed2": seed2} if seed or seed2 else seed_attrs(None)),
        )
        return DistortedBox(*window)


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, name: str | None = None, colors: TensorLike = None
) -> Tensor:
    """A batch of images with the outlines of their boxes, which are given in fractions of the image."""
    if colors is None:
        return DrawBoundingBoxes(images, boxes, name=name)
    return DrawBoundingBoxesV2(images, boxes, colors, name=name)
