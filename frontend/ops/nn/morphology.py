"""Grayscale dilation and erosion: convolutions with a sum for the product, and an extreme for the sum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_alike
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.ordering import reverse
from graphlift.frontend.ops.nn.convolution_ops import filter_window


def _dilation_shape(
    input: Operand, filter: Operand, *, strides: Sequence[int], rates: Sequence[int], padding: str
) -> Shape:
    batch, *lengths, depth = shapes.with_rank(input.shape, 4, "the input")
    *cells, own = shapes.with_rank(filter.shape, 3, "the filter")
    depth = shapes.merge_size(depth, own, "input and filter must have the same depth")
    return (batch, *filter_window((*cells, 1, 1), strides, rates, padding, "NHWC").positions(lengths), depth)


Dilation2D = define(
    "Dilation2D(input: T, filter: T, *, strides: list[int], rates: list[int], padding: {'SAME', "
    "'VALID'}) -> T",
    shape=_dilation_shape,
    types={"T": dtypes.REAL},
)


def dilation2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """The maximum over each window of the image plus `filter`, of shape [height, width, depth]."""
    filter, rates = (
        renamed("filters", filters, "filter", filter),
        renamed("dilations", dilations, "rates", rates),
    )
    return Dilation2D(input, filter, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: TensorLike, kernel: TensorLike, strides: Any, rates: Any, padding: Any, name: str | None = None
) -> Tensor:
    """For each channel, the minimum over a window of the image minus the reflected `kernel`."""
    with name_scope(name, "erosion2d", [value, kernel]):
        value, kernel = convert_alike(value, kernel)
        return -dilation2d(-value, reverse(kernel, [0, 1]), strides, rates, padding)
