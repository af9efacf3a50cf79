"""Keeps convolutions quick in loops and branches on a CPU.

XLA has fast CPU code for one layout, and brings others into it at the top level only. Those of gradients are
some thirty times slower without it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array


def _in_usual_layout(x: Array, filter: Array, *, dimension_numbers: Any, **params: Any) -> Array:
    """The convolution primitive, on operands that are first laid out as NHWC and HWIO."""
    (batch, depth, *space), (outputs, inputs, *cells), result = dimension_numbers
    axes = "DHW"[-len(space) :]
    operands = x.transpose(batch, *space, depth), filter.transpose(*cells, inputs, outputs)
    usual = lax.conv_dimension_numbers(x.shape, filter.shape, (f"N{axes}C", f"{axes}IO", f"N{axes}C"))
    # Without the barriers XLA would fold the transposes back in.
    y = lax.conv_general_dilated_p.bind(
        *lax.optimization_barrier(operands), dimension_numbers=usual, **params
    )
    return jnp.moveaxis(lax.optimization_barrier(y), range(y.ndim), (result[0], *result[2:], result[1]))


def _with_usual_layouts(function: Callable[..., Any], *operands: Array) -> list[Array]:
    """The results of `function`, all of whose convolutions are `_in_usual_layout`."""
    closed = jax.make_jaxpr(function)(*operands)
    values = dict(zip([*closed.jaxpr.constvars, *closed.jaxpr.invars], [*closed.consts, *operands]))

    def read(atom: Any) -> Array:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in closed.jaxpr.eqns:
        primitive = equation.primitive
        bind: Any = _in_usual_layout if primitive is lax.conv_general_dilated_p else primitive.bind
        results = bind(*map(read, equation.invars), **equation.params)
        values.update(zip(equation.outvars, results if primitive.multiple_results else [results]))
    return list(map(read, closed.jaxpr.outvars))


def laid_out(op: Operation | None, function: Callable[..., list[Array]], *operands: Array) -> list[Array]:
    """`function(*operands)`, which computes `op` by convolutions."""
    if op is None or op.region is None:
        return function(*operands)
    on_cpu = functools.partial(_with_usual_layouts, function)
    return lax.platform_dependent(*operands, cpu=on_cpu, default=function)
