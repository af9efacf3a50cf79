"""Primitives that work place by place, and those that combine the entries along an axis."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.lowering.padding.equations import Step, extreme, pads
from graphlift.lowering.registry import Array

_PLACEWISE = """
    abs acos acosh add add_any and asin asinh atan atan2 atanh bessel_i0e bessel_i1e bitcast_convert_type
    cbrt ceil clamp clz complex conj convert_element_type copy cos cosh digamma div eq eq_to erf erf_inv
    erfc exp exp2 expm1 floor ge gt igamma igammac imag integer_pow is_finite le le_to lgamma log log1p
    logistic lt lt_to max min mul ne neg nextafter not one_minus_square optimization_barrier or polygamma
    population_count pow real reduce_precision rem round rsqrt select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin sinh sqrt square squeeze stack stop_gradient sub tan tanh transpose xor
"""
pads(*_PLACEWISE.split())(Step.bind)

_NEUTRALS: dict[str, Callable[[Any], Any]] = {
    "reduce_sum cumsum": lambda dtype: 0,
    "reduce_prod cumprod": lambda dtype: 1,
    "reduce_max reduce_or argmax cummax cumlogsumexp": lambda dtype: extreme(dtype, -1),
    "reduce_min reduce_and argmin cummin": lambda dtype: extreme(dtype, 1),
}


def _combine(neutral: Callable[[Any], Any], step: Step) -> list[Array]:
    params = step.params
    axes = params["axes"] if "axes" in params else [params["axis"]] * params["reverse"]
    return step.bind(step.masked(0, axes, neutral(step.equation.invars[0].aval.dtype)))


def _along_fixed(parameter: str, step: Step) -> list[Array]:
    step.require_fixed(step.params.get(parameter, -1))
    return step.bind()


for _names, _neutral in _NEUTRALS.items():
    pads(*_names.split())(functools.partial(_combine, _neutral))
for _name, _parameter in {"unstack": "axis", "sort": "dimension", "top_k": "axis"}.items():
    pads(_name)(functools.partial(_along_fixed, _parameter))


@pads("dot_general")
def _dot(step: Step) -> list[Array]:
    (left, right), _ = step.params["dimension_numbers"]
    return step.bind(step.masked(0, left, 0), step.masked(1, right, 0))


@pads("broadcast_in_dim", "iota", "empty")
def _filled(step: Step) -> list[Array]:
    return step.bind(shape=step.sizes.capacities(step.shape))


@pads("dim_as_value")
def _size(step: Step) -> Array:
    size = step.params["dim"]
    if max(step.sizes.most(size), -step.sizes.least(size)) > np.iinfo(np.int32).max:
        raise step.refuse("past 32 bits")
    return step.size(size).astype(step.equation.outvars[0].aval.dtype)
