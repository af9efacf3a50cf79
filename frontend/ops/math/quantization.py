"""Rounding floats to a few evenly spaced levels, which stay floats or become a quantized dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphlift.frontend.dtypes import FLOAT, QUANTIZED
from graphlift.frontend.gradients.vjp import generic_gradient
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope


class RangeGradients(NamedTuple):
    """The gradients of an op whose range is trained."""

    backprops_wrt_input: Tensor
    backprop_wrt_min: Tensor
    backprop_wrt_max: Tensor


def _one_range_shape(inputs: Operand, min: Operand, max: Operand) -> Shape:
    min.scalar("min")
    max.scalar("max")
    return inputs.shape


def _channel_ranges_shape(inputs: Operand, min: Operand, max: Operand) -> Shape:
    sizes = shapes.with_rank_at_least(inputs.shape, 1)
    problem = "min and max must have an entry for each channel"
    channels = shapes.merge((None,), sizes and sizes[-1:], min.shape, max.shape, problem=problem)
    return shapes.join(sizes and sizes[:-1], channels)


_LEVELS = "num_bits: int = 8, narrow_range: bool = False"
FakeQuantWithMinMaxArgs = define(
    f"FakeQuantWithMinMaxArgs(inputs: float32, *, min: float = -6, max: float = 6, {_LEVELS}) -> float32",
    shape=shapes.same_shape,
)
QuantizeAndDequantizeV2 = define(
    "QuantizeAndDequantizeV2(input: T, input_min: T, input_max: T, *, signed_input: bool = True, "
    "range_given: bool = False, round_mode: {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN', "
    f"{_LEVELS}) -> T",
    shape=_one_range_shape,
    types={"T": FLOAT},
    gradient=lambda op, gradient: (gradient, None, None),
)


def fake_quant_with_min_max_args(
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """The nearest of 2**num_bits levels (one fewer with `narrow_range`) from about `min` to about `max`.

    The range is moved so that zero is a level. The gradient passes through within it.
    """
    return FakeQuantWithMinMaxArgs(
        inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def _with_trained_range(op_type: str, shape: Callable[..., Shape], doc: str) -> Callable[..., Tensor]:
    build = define(
        f"{op_type}(inputs: float32, min: float32, max: float32, *, {_LEVELS}) -> float32", shape=shape
    )

    def function(
        inputs: TensorLike,
        min: TensorLike,
        max: TensorLike,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return build(inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name)

    function.__doc__ = f"`fake_quant_with_min_max_args` with {doc}. Each end gets the gradients beyond it."
    return function


fake_quant_with_min_max_vars = _with_trained_range(
    "FakeQuantWithMinMaxVars", _one_range_shape, "a trained range"
)
fake_quant_with_min_max_vars_per_channel = _with_trained_range(
    "FakeQuantWithMinMaxVarsPerChannel",
    _channel_ranges_shape,
    "a trained range for each entry of the last axis",
)


def _pulled_back(forward: Callable[..., Tensor], gradients: Any, *arguments: Any, name: str | None) -> Any:
    with name_scope(name, "FakeQuantGradient", [gradients]):
        return generic_gradient(forward(*arguments).op, gradients)


def fake_quant_with_min_max_args_gradient(
    gradients: TensorLike,
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """What `fake_quant_with_min_max_args` passes back to `inputs`."""
    arguments = inputs, min, max, num_bits, narrow_range
    return _pulled_back(fake_quant_with_min_max_args, gradients, *arguments, name=name)[0]


def _gradient_function(forward: Callable[..., Tensor]) -> Callable[..., RangeGradients]:
    def function(
        gradients: TensorLike,
        inputs: TensorLike,
        min: TensorLike,
        max: TensorLike,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> RangeGradients:
        """What the op passes back to `inputs`, `min` and `max`."""
        arguments = inputs, min, max, num_bits, narrow_range
        return RangeGradients(*_pulled_back(forward, gradients, *arguments, name=name))

    return function


fake_quant_with_min_max_vars_gradient = _gradient_function(fake_quant_with_min_max_vars)
fake_quant_with_min_max_vars_per_channel_gradient = _gradient_function(
    fake_quant_with_min_max_vars_per_channel
)


def quantize_and_dequantize(
    input: TensorLike,
    input_min: TensorLike,
    input_max: TensorLike,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: str | None = None,
    narrow_range: bool = False,
) -> Tensor:
    """The nearest multiple of the least step with which integers of `num_bits` cover a range.

    The range is that of `input`, unless `range_given`. The gradient passes through everywhere.
    """
    levels = {"num_bits": num_bits, "narrow_range": narrow_range, "signed_input": signed_input}
    return QuantizeAndDequantizeV2(
        input, input_min, input_max, range_given=range_given, round_mode=round_mode, name=name, **levels
    )


class Quantized(NamedTuple):
    """What `quantize` returns."""

    output: Tensor
    output_min: Tensor
    output_max: Tensor


_MODE = "mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'"
_RANGE = f"min_range: float32, max_range: float32, *, {_MODE}"
QuantizeV2 = define(
    f"QuantizeV2(input: float32, {_RANGE}, T: dtype, "
    "round_mode: {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO') -> (T, float32, float32)",
    shape=lambda *operands: [_one_range_shape(*operands), (), ()],
    types={"T": QUANTIZED},
    gradient=None,
)
Dequantize = define(
    f"Dequantize(input: T, {_RANGE}) -> float32",
    shape=_one_range_shape,
    types={"T": QUANTIZED},
    gradient=None,
)


def quantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> Quantized:
    """`input` as the quantized dtype `T`, and the range that was used, which is widened to hold zero."""
    return Quantized(
        *QuantizeV2(input, min_range, max_range, T=T, mode=mode, round_mode=round_mode, name=name)
    )


def quantize_v2(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: Any,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> Quantized:
    """`quantize`, with its last arguments in another order."""
    return quantize(input, min_range, max_range, T, mode, round_mode, name)


def dequantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
) -> Tensor:
    """The floats that quantized values stand for."""
    return Dequantize(input, min_range, max_range, mode=mode, name=name)
