"""Kernels that sample and draw bounding boxes."""

from __future__ import annotations

import math
import random
from typing import Any

import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves of full intensity.
_PALETTE = np.array(
    [
        [int(half) / 2 for half in f"{rgb}2"]
        for rgb in ["220", "002", "200", "020", "101", "110", "100", "001", "022", "202"]
    ]
)


def _draw_size(
    chance: random.Random, height: int, width: int, aspect: float, areas: Any
) -> tuple[int, int] | None:
    """A height drawn evenly from those that fit the image and the range of areas, and its width."""
    least, most = (fraction * height * width for fraction in areas)
    tallest = min(round(math.sqrt(most / aspect)), height, math.ceil((width + 0.5) / aspect) - 1)
    rows = chance.randint(min(round(math.sqrt(least / aspect)), tallest), tallest)
    rows += rows * round(rows * aspect) < least
    rows -= rows * round(rows * aspect) > most
    columns = round(rows * aspect)
    fits = least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width
    return (rows, columns) if fits else None


def _covers(window: tuple[int, ...], box: list[int], fraction: float) -> bool:
    area = (box[2] - box[0]) * (box[3] - box[1])
    rows, columns = (max(min(window[i + 2], box[i + 2]) - max(window[i], box[i]), 0) for i in (0, 1))
    return area >= 1 and rows * columns / area >= fraction


@rule("SampleDistortedBoundingBoxV2")
def sample_window(
    image_size: Array,
    boxes: Array,
    covered: Array,
    *,
    seed: int,
    seed2: int,
    aspect_ratio_range: tuple[float, ...],
    area_range: tuple[float, ...],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    op: Operation,
    resources: dict[Any, Any],
) -> list[Array]:
    height, width, _ = image_size.tolist()
    for holds, problem in [
        (height > 0 and width > 0, f"image height and width must be positive, not {height} and {width}"),
        (
            len(aspect_ratio_range) == 2 and min(aspect_ratio_range) > 0,
            "Aspect ratio range must be 2 positive numbers",
        ),
        (
            len(area_range) == 2 and all(0 < x <= 1 for x in area_range),
            "Area range must be 2 numbers in (0, 1]",
        ),
        (max_attempts > 0, "Number of attempts must be positive"),
        (covered >= 0, "Minimum object covered must be non-negative"),
        (((boxes >= 0) & (boxes <= 1)).all(), "All bounding box coordinates must be in [0.0, 1.0]"),
        (boxes.size or use_image_if_no_bounding_boxes, "No bounding boxes provided as input"),
    ]:
        if not holds:
            raise ValueError(problem)
    if op not in resources:
        resources[op] = random.Random(f"{seed} {seed2}" if seed or seed2 else None)
    chance, extent = resources[op], np.array([height, width] * 2, np.float32)
    window = (0, 0, height, width)
    objects = (boxes.reshape(-1, 4) * extent).astype(int).tolist() or [list(window)]
    for _ in range(max_attempts):
        if size := _draw_size(chance, height, width, chance.uniform(*aspect_ratio_range), area_range):
            # TensorFlow never draws the last offset.
            top, left = (chance.randrange(max(whole - part, 1)) for whole, part in zip((height, width), size))
            attempt = top, left, top + size[0], left + size[1]
            if any(_covers(attempt, box, covered.item()) for box in objects):
                window = attempt
                break
    top, left, bottom, right = window
    return [
        np.array([top, left, 0]),
        np.array([bottom - top, right - left, -1]),
        np.array([[window]]) / extent,
    ]


@rule("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_boxes(images: Array, boxes: Array, colors: Array = _PALETTE[:0]) -> Array:
    _, height, width, depth = images.shape
    if colors.shape[1] < depth:
        raise ValueError(f"colors must have at least {depth} columns, one for each channel")
    if not len(colors):
        colors = np.ones((1, 1)) if depth == 1 else _PALETTE  # On a gray image every box is white.
    images = images.copy()
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    for image, outlines in zip(images, corners.tolist()):
        for index, (top, left, bottom, right) in enumerate(outlines):
            if top <= bottom and left <= right and bottom >= 0 and right >= 0:
                color = colors[index % len(colors), :depth]
                image[[y for y in (top, bottom) if 0 <= y < height], max(left, 0) : right + 1] = color
                image[max(top, 0) : bottom + 1, [x for x in (left, right) if 0 <= x < width]] = color
    return images
