"""Activation functions, softmax, biases and dropout."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, NUMBER, REAL, DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape, same_shape, scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal, exp, sigmoid
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.random import random_uniform


def _activation(
    op_type: str, types: Collection[DType], from_output: bool, reads: str = "features", attrs: str = ""
) -> tuple[OpBuilder, OpBuilder]:
    """Define an activation and the op for its gradient, which reads either its input or its output."""
    backward = define(
        f"{op_type}Grad(gradients: T, {reads}: T{attrs}) -> T",
        shape=lambda gradients, x: shapes.merge(gradients.shape, x.shape),
        types={"T": types},
        linear=["gradients"],
    )

    def gradient(op: Operation, incoming: Tensor) -> Tensor:
        return backward(incoming, (op.outputs if from_output else op.inputs)[0], **op.attrs)

    forward = define(
        f"{op_type}(features: T{attrs}) -> T", shape=same_shape, types={"T": types}, gradient=gradient
    )
    return forward, backward


def _function(build: OpBuilder, doc: str) -> Callable[..., Tensor]:
    def function(features: TensorLike, name: str | None = None) -> Tensor:
        return build(features, name=name)

    function.__name__, function.__doc__ = build.__name__.lower(), doc
    return function


Relu, ReluGrad = _activation("Relu", REAL, True)
Relu6, Relu6Grad = _activation("Relu6", REAL, True)
LeakyRelu, LeakyReluGrad = _activation("LeakyRelu", FLOAT, False, attrs=", *, alpha: float = 0.2")
Elu, EluGrad = _activation("Elu", FLOAT, True, "outputs")
Selu, SeluGrad = _activation("Selu", FLOAT, True, "outputs")
Softplus, SoftplusGrad = _activation("Softplus", FLOAT, False)
Softsign, SoftsignGrad = _activation("Softsign", FLOAT, False)

relu = _function(Relu, "max(x, 0). The slope at 0 is 0.")
relu6 = _function(Relu6, "x clipped to [0, 6]. The slope at both ends is 0.")
elu = _function(Elu, "exp(x) - 1 below 0, and x from there on.")
selu = _function(Selu, "An elu, scaled so that it keeps a mean of 0 and a variance of 1.")
softplus = _function(Softplus, "log(1 + exp(x)), without overflow.")
softsign = _function(Softsign, "x / (1 + |x|).")


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2, name: str | None = None) -> Tensor:
    """x above 0, and `alpha * x` elsewhere. Integers become float32."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = cast(features, dtypes.float32)
        return LeakyRelu(features, alpha=alpha, name=scope)


def crelu(features: TensorLike, name: str | None = None, axis: Any = -1) -> Tensor:
    """relu(x) and relu(-x), joined along `axis`."""
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(concat([features, -features], axis, scope))


def swish(features: TensorLike) -> Tensor:
    """x * sigmoid(x)."""
    features = convert_to_tensor(features, name="features")
    return features * sigmoid(features)


def softmax_gradient(probabilities: Tensor, gradient: Tensor) -> Tensor:
    """The gradient for the logits of a softmax, from its result and the gradient for that."""
    return (gradient - reduce_sum(gradient * probabilities, -1, keepdims=True)) * probabilities


def _logits_shape(logits: Operand) -> Shape:
    return shapes.with_rank_at_least(logits.shape, 1, "logits must have >= 1 dimension")


Softmax = define(
    "Softmax(logits: T) -> T",
    shape=_logits_shape,
    types={"T": FLOAT},
    gradient=lambda op, gradient: softmax_gradient(op.outputs[0], gradient),
)
LogSoftmax = define(
    "LogSoftmax(logits: T) -> T",
    shape=_logits_shape,
    types={"T": FLOAT},
    gradient=lambda op, gradient: gradient - reduce_sum(gradient, -1, keepdims=True) * exp(op.outputs[0]),
)


def is_last_axis(x: Tensor, axis: Any) -> bool:
    """Whether `axis` is known, while building, to be the last one of `x`."""
    return axis is None or (isinstance(axis, numbers.Integral) and axis + 1 in (0, x.static.rank))


def orders_for_last(x: Tensor, axis: Any) -> tuple[Any, Any]:
    """The permutation that moves `axis` of `x` to the end, and the one that moves it back."""
    rank = x.static.rank
    if rank is not None and isinstance(axis, numbers.Integral):
        axis = shapes.wrap_axis(int(axis), rank)
        return [*range(axis), *range(axis + 1, rank), axis], [*range(axis), rank - 1, *range(axis, rank - 1)]
    count, axis = shaping.rank(x), cast(axis, dtypes.int32)
    axis += count * cast(axis < 0, dtypes.int32)
    before = sequences.range(axis)
    return (
        concat([before, sequences.range(axis + 1, count), [axis]], 0),
        concat([before, [count - 1], sequences.range(axis, count - 1)], 0),
    )


def _along(build: OpBuilder, logits: TensorLike, axis: Any, name: str | None) -> Tensor:
    logits = convert_to_tensor(logits)
    if is_last_axis(logits, axis):
        return build(logits, name=name)
    there, back = orders_for_last(logits, axis)
    result = transpose(build(transpose(logits, there)), back, name or "transpose")
    result.set_shape(logits.shape)
    return result


def softmax(logits: TensorLike, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """exp(logits), scaled to sum to 1 along `axis`, by default the last."""
    return _along(Softmax, logits, renamed("axis", axis, "dim", dim), name)


def log_softmax(logits: TensorLike, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _along(LogSoftmax, logits, renamed("axis", axis, "dim", dim), name)


def _bias_add_shape(value: Operand, bias: Operand, *, data_format: str = "NHWC") -> Shape:
    (channels,) = shapes.with_rank(bias.shape, 1, "Biases must be 1D")
    shape = shapes.with_rank_at_least(value.shape, 2, "Input tensor must be at least 2D")
    if shape is None:
        return None
    axis = 1 if data_format == "NCHW" else len(shape) - 1
    problem = "Must provide as many biases as the channel dimension of the input tensor"
    return (*shape[:axis], shapes.merge_size(shape[axis], channels, problem), *shape[axis + 1 :])


_BIAS: dict[str, Any] = {"shape": _bias_add_shape, "types": {"T": NUMBER}, "linear": True}
BiasAdd = define("BiasAdd(value: T, bias: T, *, data_format: {'NHWC', 'NCHW'} = 'NHWC') -> T", **_BIAS)
BiasAddV1 = define("BiasAddV1(value: T, bias: T) -> T", rule="Add", **_BIAS)
L2Loss = define("L2Loss(t: T) -> T", shape=scalar_shape, types={"T": FLOAT})


def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`value` plus a bias for each channel: the last axis, or the second for a `data_format` of NC..."""
    if data_format is not None:
        if not data_format.startswith("NC") and not (data_format[:1], data_format[-1:]) == ("N", "C"):
            raise ValueError(f"data_format must be of the form `N...C` or `NC...`, not {data_format!r}")
        data_format = "NCHW" if data_format.startswith("NC") else "NHWC"
    with name_scope(name, "BiasAdd", [value, bias]) as scope:
        value = convert_to_tensor(value, name="input")
        bias = convert_to_tensor(bias, value.dtype, "bias")
        return BiasAdd(value, bias, data_format=data_format, name=scope)


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    """matmul(x, weights) + biases."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(matmul(x, weights), biases, name=scope)


def relu_layer(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> Tensor:
    """relu(matmul(x, weights) + biases)."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(matmul(x, weights), biases), scope)


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return L2Loss(t, name=name)


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    """The share of the elements that are 0, as float32; NaN if there are no elements."""
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        zeros = reduce_sum(cast(equal(value, shaping.zeros([], value.dtype)), dtypes.int64))
        size = shaping.size(value, out_type=dtypes.int64)
        return identity(cast(zeros, dtypes.float32) / cast(size, dtypes.float32), "fraction")


def _noise_sizes(x: Tensor, noise_shape: Any) -> Any:
    if noise_shape is None:
        return shaping.shape(x)
    if isinstance(noise_shape, Tensor):
        return noise_shape
    sizes = [getattr(size, "value", size) if hasattr(size, "merge_with") else size for size in noise_shape]
    if len(sizes) != x.static.rank:
        return sizes
    return [shaping.shape(x)[axis] if size is None else size for axis, size in enumerate(sizes)]


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike = None,
) -> Tensor:
    """Zero each element with probability `rate`, or 1 - `keep_prob`, and scale the rest to keep the mean.

    The choices are drawn in `noise_shape`, which is broadcast to the shape of `x`.
    """
    try:
        from_keep_prob = None if keep_prob is None else 1.0 - keep_prob
    except TypeError:
        raise ValueError(f"keep_prob must be a floating point number or Tensor (got {keep_prob!r})") from None
    rate = renamed("rate", rate, "keep_prob", from_keep_prob)
    if rate is None:
        raise ValueError("You must provide a rate to dropout.")
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"x has to be a floating point tensor to be scaled, but is {x.dtype.name}")
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(f"rate must be a scalar tensor or a float in the range [0, 1), got {rate}")
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, "rate")
        rate.static.scalar("rate")
        kept = random_uniform(_noise_sizes(x, noise_shape), seed=seed, dtype=x.dtype.base_dtype) >= rate
        result = x * (1 / (1 - rate)) * cast(kept, x.dtype)
        result.set_shape(x.shape)
        return result


def alpha_dropout(
    x: TensorLike, keep_prob: TensorLike, noise_shape: Any = None, seed: int | None = None, name: Any = None
) -> Tensor:
    """Dropout for `selu`: dropped entries take its lowest value, and the mean and the variance are kept."""
    with name_scope(name, "alpha_dropout", [x]):
        x = convert_to_tensor(x)
        keep, lowest = convert_to_tensor(keep_prob, x.dtype), -1.7580993408473766
        kept = cast(random_uniform(_noise_sizes(x, noise_shape), seed=seed, dtype=x.dtype) < keep, x.dtype)
        shifted = kept * (x - lowest) + keep * lowest
        return shifted * (keep + lowest**2 * keep * (1 - keep)) ** -0.5


def dropout_v2(
    x: TensorLike, rate: TensorLike, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """`dropout`, whose second argument is the share that is dropped."""
    return dropout(x, None, noise_shape, seed, name, rate)
