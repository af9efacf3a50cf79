"""Learning rates as functions of the step."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_n_to_tensor, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.math.elementwise import (
    add,
    ceil,
    equal,
    exp,
    floor,
    log,
    minimum,
    multiply,
    negative,
    realdiv,
    sqrt,
)
from graphlift.frontend.ops.math.special import cos
from graphlift.frontend.ops.random import random_normal


@contextlib.contextmanager
def _schedule(
    name: str, learning_rate: TensorLike, step: TensorLike, *settings: TensorLike
) -> Iterator[list[Any]]:
    """Opens the name scope. Gives the result's name, and the arguments as tensors of the rate's dtype."""
    if step is None:
        raise ValueError(f"global_step is required for {name}.")
    with name_scope(name, values=[learning_rate, step, *settings]) as scope:
        rate = convert_to_tensor(learning_rate, name="learning_rate")
        yield [scope, rate, *(cast(value, rate.dtype.base_dtype) for value in (step, *settings))]


def _half_wave(fraction: Tensor) -> Tensor:
    """Falls from 1 to 0 as `fraction` goes from 0 to 1."""
    return 0.5 * (1.0 + cos(math.pi * fraction))


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`; `staircase` rounds the exponent down."""
    with _schedule(name or "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as given:
        scope, rate, step, period, factor = given
        return multiply(rate, factor ** (floor(step / period) if staircase else step / period), name=scope)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`exponential_decay` by the factor `exp(-decay_rate)`."""
    return exponential_decay(
        learning_rate, global_step, decay_steps, exp(negative(decay_rate)), staircase, name
    )


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`; `staircase` counts whole periods."""
    with _schedule(name or "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate) as given:
        scope, rate, step, period, slope = given
        return realdiv(rate, 1.0 + slope * (floor(step / period) if staircase else step / period), name=scope)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls to `end_learning_rate` at `decay_steps`, or with `cycle` at the next multiple of it."""
    settings = decay_steps, end_learning_rate, power
    with _schedule(name or "PolynomialDecay", learning_rate, global_step, *settings) as given:
        scope, rate, step, period, end, exponent = given
        if cycle:
            period = where_v2(equal(step, 0), period, period * ceil(step / period))
        else:
            step = minimum(step, period)
        # Without the minimum a fused multiply-add can leave a base just under zero, whose root is NaN.
        return add((rate - end) * (1.0 - minimum(step / period, 1.0)) ** exponent, end, name=scope)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine wave to `alpha * learning_rate` at `decay_steps`, and stays there."""
    with _schedule(name or "CosineDecay", learning_rate, global_step, decay_steps, alpha) as given:
        _, rate, step, period, least = given
        return rate * ((1.0 - least) * _half_wave(minimum(step, period) / period) + least)


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: TensorLike,
    first_decay_steps: TensorLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` over and over, each time `t_mul` times as long and `m_mul` times as high."""
    settings = first_decay_steps, t_mul, m_mul, alpha
    with _schedule(name or "SGDRDecay", learning_rate, global_step, *settings) as given:
        scope, rate, step, period, stretch, shrink, least = given
        elapsed, is_even = step / period, equal(stretch, 1.0)
        # The periods are a geometric series, whose formula would divide by zero if they are all equal.
        ratio = where_v2(is_even, stretch + 1.0, stretch)
        restarts = floor(where_v2(is_even, elapsed, log(1.0 - elapsed * (1.0 - ratio)) / log(ratio)))
        start = where_v2(is_even, restarts, (1.0 - ratio**restarts) / (1.0 - ratio))
        wave = shrink**restarts * _half_wave((elapsed - start) / stretch**restarts)
        return multiply(rate, (1.0 - least) * wave + least, name=scope)


def _linear_cosine(step: Tensor, period: Tensor, waves: Tensor, offset: Tensor, least: Tensor) -> Tensor:
    step = minimum(step, period)
    return (offset + (period - step) / period) * _half_wave(2.0 * waves * (step / period)) + least


def linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * ((alpha + a falling line) * num_periods cosine waves + beta)`, until `decay_steps`."""
    settings = decay_steps, num_periods, alpha, beta
    with _schedule(name or "LinearCosineDecay", learning_rate, global_step, *settings) as (
        scope,
        rate,
        *rest,
    ):
        return multiply(rate, _linear_cosine(*rest), name=scope)


def noisy_linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    initial_variance: TensorLike = 1.0,
    variance_decay: TensorLike = 0.55,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay`, plus noise of variance `initial_variance / (1 + step) ** variance_decay`."""
    settings = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta
    with _schedule(name or "NoisyLinearCosineDecay", learning_rate, global_step, *settings) as given:
        scope, rate, step, period, variance, fading, waves, offset, least = given
        deviation = sqrt(variance / (1.0 + minimum(step, period)) ** fading)
        noise = random_normal(shape(step), stddev=deviation, dtype=rate.dtype.base_dtype)
        return multiply(rate, _linear_cosine(step, period, waves, offset + noise, least), name=scope)


def piecewise_constant(
    x: TensorLike, boundaries: Sequence[TensorLike], values: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """`values[i]` for the first `i` with `x <= boundaries[i]`, and the last value past them all."""
    with name_scope(name, "PiecewiseConstant", [x]) as scope:
        x, limits, levels = convert_to_tensor(x), convert_n_to_tensor(boundaries), convert_n_to_tensor(values)
        if len(limits) != len(levels) - 1:
            raise ValueError("The length of boundaries should be 1 less than the length of values")
        dtype, result = x.dtype.base_dtype, levels[-1]
        for limit, level in reversed(list(zip(limits, levels))):
            # Python's integers become int32, while the global step is int64.
            if limit.dtype.base_dtype not in (dtype, dtypes.int32 if dtype == dtypes.int64 else dtype):
                raise ValueError(
                    f"Boundaries ({limit.dtype.name}) must have the same dtype as x ({dtype.name})."
                )
            if level.dtype.base_dtype != result.dtype.base_dtype:
                raise ValueError(
                    f"Values must have elements all with the same dtype "
                    f"({level.dtype.name} vs {result.dtype.name})."
                )
            result = where_v2(x <= cast(limit, dtype), level, result)
        return identity(result, name=scope)
