"""Rules for convolutions. Each transpose is derived from its forward rule."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.ops.nn import convolution_ops
from graphlift.frontend.ops.nn.windows import Window, is_channels_first
from graphlift.lowering.registry import Array, rule, sizes
from graphlift.lowering.rules.nn.activations import widened
from graphlift.lowering.rules.nn.cells import MOST_UNROLLED_CELLS, corners, under_cells, weighted_sum
from graphlift.lowering.rules.nn.pooling import fixed_padding

Convolve = Callable[[Array, Array, Window], Array]


def _cells(x: Array, window: Window) -> list[Array]:
    """For each cell of the window, what lies under it at every position. `x` has its channels last."""
    lengths = x.shape[1:-1]
    counts: Any = window.positions(lengths)
    # The barrier keeps XLA from padding, and from computing `x`, afresh for each cell.
    x = lax.optimization_barrier(jnp.pad(x, [(0, 0), *window.pads(lengths), (0, 0)]))
    return under_cells(x, counts, window.strides, corners(window.sizes, window.dilations))


def _pads(lengths: Sequence[Any], window: Window) -> list[tuple[Any, Any]]:
    """JAX differentiates a stride over a symbolic length only if the last window ends with the array."""
    counts: Any = window.positions(lengths)
    axes = zip(lengths, window.pads(lengths), counts, window.strides, window.extents)
    return [
        (before, after if isinstance(n, int) else (count - 1) * stride + extent - before - n)
        for n, (before, after), count, stride, extent in axes
    ]


def _grouped(x: Array, filter: Array, window: Window) -> Array:
    axes = "DHW"[-len(window.sizes) :]
    x, pads = fixed_padding(x, [(0, 0), *_pads(x.shape[1:-1], window), (0, 0)], np.zeros((), x.dtype))
    return lax.conv_general_dilated(
        x,
        filter,
        window.strides,
        pads[1:-1],
        rhs_dilation=window.dilations,
        dimension_numbers=(f"N{axes}C", f"{axes}IO", f"N{axes}C"),
        feature_group_count=x.shape[-1] // filter.shape[-2] if filter.shape[-2] else 1,
    )


def _as_groups(x: Array, filter: Array, window: Window) -> Array:
    return _grouped(x, filter.reshape(*window.sizes, 1, math.prod(filter.shape[-2:])), window)


def _depthwise(x: Array, filter: Array, window: Window) -> Array:
    as_groups = functools.partial(_as_groups, window=window)

    def as_products(x: Array, filter: Array) -> Array:
        cells = _cells(jnp.repeat(widened(x), filter.shape[-1], -1), window)
        return weighted_sum(cells, widened(filter)).astype(x.dtype)

    if math.prod(window.sizes) > MOST_UNROLLED_CELLS:
        return as_groups(x, filter)
    return lax.platform_dependent(x, filter, cpu=as_products, default=as_groups)


def _register(family: convolution_ops.Family, quickest: Convolve, plain: Convolve) -> None:
    """Gradients are derived from the `plain` form, which gives the convolutions that the rewrites know."""

    def with_attrs(compute: Callable[..., Array], convolve: Convolve = plain) -> Callable[..., Array]:
        def function(
            *operands: Array,
            strides: Sequence[int],
            dilations: Sequence[int],
            padding: str,
            data_format: str,
            explicit_paddings: Sequence[int] = (),
        ) -> Array:
            def forward(x: Array, filter: Array) -> Array:
                window = convolution_ops.filter_window(
                    filter.shape, strides, dilations, padding, data_format, explicit_paddings
                )
                if is_channels_first(data_format):
                    return jnp.moveaxis(convolve(jnp.moveaxis(x, 1, -1), filter, window), -1, 1)
                return convolve(x, filter, window)

            return compute(forward, *operands)

        return function

    def to_input(forward: Callable[..., Array], shape: Array, filter: Array, gradient: Array) -> Array:
        return _transposed(lambda x: forward(x, filter), shape, gradient)

    def to_filter(forward: Callable[..., Array], x: Array, shape: Array, gradient: Array) -> Array:
        return _transposed(lambda filter: forward(x, filter), shape, gradient)

    surrogate = with_attrs(operator.call)
    rule(family.forward.definition.type, mixes=True, surrogate=surrogate)(with_attrs(operator.call, quickest))
    rule(family.to_input.definition.type, mixes=True)(with_attrs(to_input))
    rule(family.to_filter.definition.type, mixes=True)(with_attrs(to_filter))


def _transposed(function: Callable[[Array], Array], shape: Array, gradient: Array) -> Array:
    return jax.vjp(function, jnp.zeros(sizes(shape), gradient.dtype))[1](gradient)[0]


_register(convolution_ops.CONV_2D, _grouped, _grouped)
_register(convolution_ops.CONV_3D, _grouped, _grouped)
_register(convolution_ops.DEPTHWISE, _depthwise, _as_groups)


@rule("ExtractImagePatches")
def extract_image_patches(
    images: Array, *, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int] = (), padding: str
) -> Array:
    return jnp.concatenate(_cells(images, convolution_ops.patch_window(ksizes, strides, rates, padding)), -1)
