"""Quicker forms, on a CPU, of the convolutions that JAX's gradients are made of."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.registry import Array
from graphlift.lowering.rules.nn.cells import MOST_UNROLLED_CELLS, corners, under_cells, weighted_sum

Form = Callable[..., Array]
"""Takes NHWC and HWIO operands and the primitive's parameters, and gives an NHWC result."""


def _laid_out(form: Form, equation: Any) -> Callable[[Array, Array], Array]:
    (batch, depth, *space), (outputs, inputs, *cells), result = equation.params["dimension_numbers"]

    def function(x: Array, filter: Array) -> Array:
        y = form(
            x.transpose(batch, *space, depth), filter.transpose(*cells, inputs, outputs), equation.params
        )
        return jnp.moveaxis(y, range(y.ndim), (result[0], *result[2:], result[1]))

    return function


def _is_convolution(equation: Any) -> bool:
    arrays = *equation.invars, *equation.outvars
    return equation.primitive is lax.conv_general_dilated_p and all(x.aval.size for x in arrays)


def _is_widest(equation: Any) -> bool:
    """Whether sums of products in the operands' own type are as exact as the primitive's."""
    return {x.aval.dtype.name for x in (*equation.invars, *equation.outvars)} in ({"float32"}, {"float64"})


def _sizes(equation: Any) -> tuple[list[int], ...]:
    """The shapes of the input, the filter and the result, each as batch or outputs, depth, and space."""
    arrays = *equation.invars, *equation.outvars
    return tuple(
        [x.aval.shape[i] for i in axes] for x, axes in zip(arrays, equation.params["dimension_numbers"])
    )


def _usual(x: Array, filter: Array, params: dict[str, Any]) -> Array:
    axes = "DHW"[2 - x.ndim :]
    usual = lax.conv_dimension_numbers(x.shape, filter.shape, (f"N{axes}C", f"{axes}IO", f"N{axes}C"))
    # Without the barriers XLA would fold the transposes back in.
    operands = lax.optimization_barrier((x, filter))
    return lax.optimization_barrier(
        lax.conv_general_dilated_p.bind(*operands, **params | {"dimension_numbers": usual})
    )


def layouts(equation: Any, is_nested: bool) -> Callable[..., Array] | None:
    """XLA has fast code for one layout, and brings others into it at the top level only. In a loop or a
    branch, the convolutions of a gradient would be some thirty times slower."""
    if not (is_nested and _is_convolution(equation)):
        return None
    x, filter, y = equation.params["dimension_numbers"]
    return None if len(x) > 5 or x[1] == y[1] == filter[0] == len(x) - 1 else _laid_out(_usual, equation)


def _is_padded(params: dict[str, Any]) -> bool:
    return any(map(any, params["padding"])) or set(params["lhs_dilation"]) != {1}


def _padded(x: Array, params: dict[str, Any]) -> Array:
    """Padded and dilated. The barrier keeps XLA from doing that afresh for each cell of the filter."""
    config = [(*ends, gap - 1) for ends, gap in zip(params["padding"], params["lhs_dilation"])]
    return lax.optimization_barrier(lax.pad(x, np.zeros((), x.dtype), [(0, 0, 0), *config, (0, 0, 0)]))


def _as_product(x: Array, filter: Array, params: dict[str, Any]) -> Array:
    if _is_padded(params):
        ones = (1,) * (x.ndim - 2)
        return _padded(_as_product(x, filter, params | {"padding": (), "lhs_dilation": ones}), params)
    x = lax.slice(x, [0] * x.ndim, x.shape, [1, *params["window_strides"], 1])
    y = lax.dot(x.reshape(-1, x.shape[-1]), filter.reshape(filter.shape[-2:]), precision=params["precision"])
    return y.reshape(*x.shape[:-1], -1)


def _under(x: Array, counts: Sequence[int], steps: Sequence[int], corner: Sequence[Any]) -> Array:
    """Along each axis of space, `counts` entries that lie `steps` apart from `corner` on."""
    spans = len(x), *((count - 1) * step + 1 for count, step in zip(counts, steps)), x.shape[-1]
    part = lax.dynamic_slice(x, [np.int32(0), *corner, np.int32(0)], spans, allow_negative_indices=False)
    return lax.slice(part, [0] * x.ndim, spans, [1, *steps, 1])


def _gradient_operands(x: Array, filter: Array, params: dict[str, Any]) -> tuple[Array, Array]:
    """In a filter's gradient, the forward input and the incoming gradient, both NHWC again."""
    return _padded(x.swapaxes(0, -1), params), jnp.moveaxis(filter, -2, 0)


def _as_outer_product(x: Array, filter: Array, params: dict[str, Any]) -> Array:
    x, gradient = _gradient_operands(x, filter, params)
    x = _under(x, gradient.shape[1:-1], params["rhs_dilation"], [np.int32(0)] * (x.ndim - 2))
    left, right = (operand.reshape(-1, operand.shape[-1]) for operand in (x, gradient))
    product = lax.dot_general(left, right, (((0,), (0,)), ((), ())), precision=params["precision"])
    return jnp.expand_dims(product, range(1, x.ndim - 1))


def pointwise(equation: Any, _is_nested: bool) -> Callable[..., Array] | None:
    """A filter of one cell, and its gradients, are matrix products that need no patches and no transposes."""
    params = equation.params
    if not (_is_convolution(equation) and _is_widest(equation)):
        return None
    if params["feature_group_count"] * params["batch_group_count"] > 1:
        return None
    _, filter, y = _sizes(equation)
    if math.prod(filter[2:]) == 1 and not (_is_padded(params) and set(params["window_strides"]) != {1}):
        return _laid_out(_as_product, equation)
    is_gradient = params["dimension_numbers"].lhs_spec[1] == 0
    return _laid_out(_as_outer_product, equation) if is_gradient and math.prod(y[2:]) == 1 else None


def _as_shifted_products(counts: Sequence[int], x: Array, filter: Array, params: dict[str, Any]) -> Array:
    places = corners(filter.shape[:-2], params["rhs_dilation"])
    return weighted_sum(under_cells(_padded(x, params), counts, params["window_strides"], places), filter)


def _as_sums(counts: Sequence[int], x: Array, filter: Array, params: dict[str, Any]) -> Array:
    x, gradient = _gradient_operands(x, filter, params)

    def cell(corner: Array) -> Array:
        return (_under(x, gradient.shape[1:-1], params["rhs_dilation"], corner) * gradient).sum((0, 1, 2))

    return lax.map(cell, corners(counts, params["window_strides"])).reshape(1, *counts, -1)


def depthwise(equation: Any, _: bool) -> Callable[..., Array] | None:
    """XLA's code for a group to each channel is up to fifty times slower than sums of shifted products."""
    if not (_is_convolution(equation) and _is_widest(equation)):
        return None
    (batch, depth, *space), filter, y = _sizes(equation)
    if len(space) != 2 or y[1] == 1:
        return None
    if (
        equation.params["feature_group_count"] == depth == y[1]
        and math.prod(filter[2:]) <= MOST_UNROLLED_CELLS
    ):
        return _laid_out(functools.partial(_as_shifted_products, y[2:]), equation)
    if equation.params["batch_group_count"] == batch == y[1]:
        return _laid_out(functools.partial(_as_sums, y[2:]), equation)
    return None
