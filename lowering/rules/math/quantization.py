"""Rules for rounding floats to a few levels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Check, rule
from graphlift.lowering.rules.math.elementwise import quotient


def _levels(low: Array, high: Array, num_bits: int, narrow_range: bool) -> tuple[Array, Array, Array]:
    """The lowest and the highest level, and the step, once the range has been moved to make zero a level."""
    if not 2 <= num_bits <= 16:
        raise ValueError(f"num_bits must be between 2 and 16, inclusive, but is {num_bits}")
    first, last = int(narrow_range), 2**num_bits - 1
    step = quotient(jnp, high - low, np.array(last - first, np.float32))
    zero = jnp.clip(jnp.floor(first - low / step + 0.5), first, last)
    return (first - zero) * step, (last - zero) * step, step


def _is_unset(low: Array, high: Array) -> Array:
    """A range whose variables are still zero gives zeros, and lets the gradient through."""
    return (low == 0) & (high == 0)


def _clipped(x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool) -> Array:
    lowest, highest, _ = _levels(low, high, num_bits, narrow_range)
    return jnp.where(_is_unset(low, high), x, jnp.where(x < lowest, low, jnp.where(x > highest, high, x)))


@rule("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", surrogate=_clipped)
def fake_quant(x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool) -> Array:
    lowest, highest, step = _levels(low, high, num_bits, narrow_range)
    inside = jnp.maximum(jnp.minimum(x, highest), lowest)
    rounded = jnp.floor(quotient(jnp, inside - lowest, step) + 0.5) * step + lowest
    return jnp.where(_is_unset(low, high), 0, rounded)


def _fixed_range(
    function: Callable[..., Array], x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Array:
    if not min < max:
        raise ValueError(f"min has to be smaller than max, was: {min} >= {max}")
    return function(x, np.float32(min), np.float32(max), num_bits=num_bits, narrow_range=narrow_range)


rule("FakeQuantWithMinMaxArgs", surrogate=functools.partial(_fixed_range, _clipped))(
    functools.partial(_fixed_range, fake_quant)
)

_ROUNDINGS: dict[str, Any] = {"HALF_TO_EVEN": jnp.round, "HALF_UP": lambda x: jnp.floor(x + 0.5)}


def _scale_to(level: float, end: Array) -> Array:
    """The factor that takes an end of a range to the last level on its side of zero; huge if none does."""
    return jnp.where(level * end > 0, level / end, jnp.finfo(end.dtype).max)


@rule("QuantizeAndDequantizeV2")
def quantize_and_dequantize(
    x: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str,
    narrow_range: bool,
    check: Check,
) -> Array:
    if not 0 < num_bits < 63 - signed_input:
        raise ValueError(f"num_bits is out of range: {num_bits} with signed_input {signed_input}")
    if range_given:
        check(low <= high, "Invalid range: input_min {} > input_max {}", low, high)
    else:
        low, high = jnp.min(x, initial=0), jnp.max(x, initial=0)
    first = float(narrow_range - 2 ** (num_bits - 1) if signed_input else 0)
    last = float(2 ** (num_bits - signed_input) - 1)
    scales = [_scale_to(first, low), _scale_to(last, high)]
    low_decides = scales[0] < scales[1]
    step = jnp.where(low_decides, low / first, high / last)
    if range_given:
        x = jnp.clip(x, jnp.where(low_decides, low, first * step), jnp.where(low_decides, last * step, high))
    return _ROUNDINGS[round_mode](x * jnp.minimum(*scales)) * step


def _round_away(x: Array) -> Array:
    return lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO)


@rule("QuantizeV2")
def quantize(x: Array, low: Array, high: Array, *, T: DType, mode: str, round_mode: str, check: Check) -> Any:
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise ValueError(f"Round mode 'HALF_TO_EVEN' only supported for mode 'SCALED', but mode is '{mode}'.")
    check(low <= high, "input_max_range must be larger than input_min_range.")
    first, last = float(T.min), float(T.max)
    least_width = jnp.maximum(1, jnp.maximum(jnp.abs(low), jnp.abs(high))) / 100
    low = jnp.minimum(low, 0)
    high = jnp.maximum(jnp.maximum(high, low + least_width), 0)
    if mode == "SCALED":
        scale = jnp.minimum(_scale_to(first, low), _scale_to(last, high))
        low, high = first / scale, last / scale
        nearest = jnp.round if round_mode == "HALF_TO_EVEN" else _round_away
        levels = nearest(jnp.clip(x, low, high) * scale)
    elif mode == "MIN_FIRST":
        scale = (last - first) / (high - low)
        levels = _round_away(x * scale) - (_round_away(low * scale) - first)
    else:
        levels = _round_away((jnp.clip(x, low, high) - low) * ((last - first) / (high - low)) + first)
    return jnp.clip(levels, first, last), low, high


@rule("Dequantize")
def dequantize(x: Array, low: Array, high: Array, *, T: DType, mode: str) -> Array:
    first, last, levels = float(T.min), float(T.max), jnp.asarray(x, np.float32)
    if mode == "SCALED":
        return levels * (jnp.maximum(low / first, high / last) if first else high / last)
    step = (high - low) / (last - first)
    if mode == "MIN_FIRST":
        low = jnp.where(step == 0, low, _round_away(low / step) * step)
    return (levels - first) * step + low
