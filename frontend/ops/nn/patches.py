"""Copying out what lies under each position of a window."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.nn.convolution_ops import ExtractImagePatches, ExtractVolumePatches


def extract_image_patches(
    images: TensorLike,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """The pixels under each position of a window, row by row, along the last axis."""
    return extract_patches(images, renamed("sizes", sizes, "ksizes", ksizes), strides, rates, padding, name)


def extract_patches(
    images: TensorLike, sizes: Any, strides: Any, rates: Any, padding: Any, name: str | None = None
) -> Tensor:
    """`extract_image_patches` under its newer name."""
    return ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)


def extract_volume_patches(
    input: TensorLike, ksizes: Any, strides: Any, padding: Any, name: str | None = None
) -> Tensor:
    """`extract_patches` over three spatial axes."""
    return ExtractVolumePatches(input, ksizes=ksizes, strides=strides, padding=padding, name=name)
