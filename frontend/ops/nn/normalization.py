"""Moments, and the normalizations that are made of them."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.shaping import shape, squeeze, zeros_like
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.math.elementwise import (
    add,
    maximum,
    multiply,
    reciprocal,
    rsqrt,
    square,
    squared_difference,
    subtract,
)
from graphlift.frontend.ops.math.reductions import reduce_mean, reduce_prod, reduce_sum
from graphlift.frontend.ops.nn.windows import join_axes, split_axes

_SMALLEST_FUSED_EPSILON = 1.001e-5


def _widened(x: Tensor) -> Tensor:
    return cast(x, dtypes.float32) if x.dtype.base_dtype is dtypes.float16 else x


def _finish(mean: Tensor, variance: Tensor, like: Tensor, axes: Any, keepdims: Any) -> tuple[Tensor, Tensor]:
    if not keepdims:
        mean, variance = squeeze(mean, axes), squeeze(variance, axes)
    return cast(mean, like.dtype), cast(variance, like.dtype)


def moments(
    x: TensorLike,
    axes: Any,
    shift: TensorLike = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`. `shift` is a hint with no effect on results."""
    keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        mean = reduce_mean(wide, axes, keepdims=True, name="mean")
        # The variance's gradient through the mean sums to 0, so it is left out.
        spread = squared_difference(wide, stop_gradient(mean))
        return _finish(mean, reduce_mean(spread, axes, keepdims=True, name="variance"), x, axes, keepdims)


def moments_v2(
    x: TensorLike, axes: Any, shift: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`moments`, with its last arguments in their newer order."""
    return moments(x, axes, shift, name, keepdims)


def weighted_moments(
    x: TensorLike,
    axes: Any,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """`moments`, where each element counts as often as its weight says. The weights broadcast."""
    keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        weights = cast(frequency_weights, wide.dtype)
        share = reciprocal(reduce_sum(weights + zeros_like(wide), axes, keepdims=True))
        mean = reduce_sum(weights * wide, axes, keepdims=True) * share
        variance = reduce_sum(weights * squared_difference(wide, mean), axes, keepdims=True) * share
        return _finish(mean, variance, x, axes, keepdims)


def sufficient_statistics(
    x: TensorLike,
    axes: Any,
    shift: TensorLike = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count along `axes`, the sums of `x - shift` and of its squares, and the shift."""
    keepdims = bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))
    axes = sorted(set(axes))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        sizes = x.static.shape
        count = None if sizes is None else shapes.product(sizes[axis] for axis in axes)
        if count is None:
            counts = reduce_prod(gather(cast(shape(x), x.dtype), axes), name="count")
        else:
            counts = constant(count, x.dtype)
        if shift is not None:
            shift = convert_to_tensor(shift, name="shift")
            x = x - shift
        total = reduce_sum(x, axes, keepdims=keepdims, name="mean_ss")
        return counts, total, reduce_sum(square(x), axes, keepdims=keepdims, name="var_ss"), shift


def normalize_moments(
    counts: TensorLike,
    mean_ss: TensorLike,
    variance_ss: TensorLike,
    shift: TensorLike,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from `sufficient_statistics`."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = reciprocal(counts, "divisor")
        centre = multiply(mean_ss, share, "mean" if shift is None else "shifted_mean")
        variance = subtract(multiply(variance_ss, share), square(centre), "variance")
        return centre if shift is None else add(centre, shift, "mean"), variance


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset. `scale` and `offset` may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = rsqrt(variance + variance_epsilon)
        if scale is not None:
            factor *= scale
        scaled = x * cast(factor, x.dtype)
        return scaled + cast(-(mean * factor) if offset is None else offset - mean * factor, x.dtype)


def batch_norm_with_global_normalization(
    t: TensorLike = None,
    m: TensorLike = None,
    v: TensorLike = None,
    beta: TensorLike = None,
    gamma: TensorLike = None,
    variance_epsilon: TensorLike = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: TensorLike = None,
    mean: TensorLike = None,
    variance: TensorLike = None,
) -> Tensor:
    """`batch_normalization` under older names. `gamma` counts only with `scale_after_normalization`."""
    t, m, v = (
        renamed("input", input, "t", t),
        renamed("mean", mean, "m", m),
        renamed("variance", variance, "v", v),
    )
    return batch_normalization(
        t, m, v, beta, gamma if scale_after_normalization else None, variance_epsilon, name
    )


def _fused_shape(x: Operand, *vectors: Operand, data_format: str, is_training: bool) -> list[Shape]:
    batch, lengths, depth = split_axes(shapes.with_rank(x.shape, 4, "the input"), data_format)
    for name, vector in zip(("scale", "offset", "mean", "variance"), vectors[:2] if is_training else vectors):
        (size,) = shapes.with_rank(vector.shape, 1, name)
        depth = shapes.merge_size(depth, size, f"{name} must have one entry for each channel")
    return [join_axes(batch, lengths, depth, data_format), *[(depth,)] * 5]


# The last three results are scratch space for TensorFlow's gradient op.
FusedBatchNormV3 = define(
    "FusedBatchNormV3(x: T, scale: U, offset: U, mean: U, variance: U, *, epsilon: float = 0.0001, "
    "data_format: {'NHWC', 'NCHW'} = 'NHWC', is_training: bool = True) -> (T, U, U, U, U, U)",
    shape=_fused_shape,
    types={"T": FLOAT, "U": (dtypes.float32, dtypes.float64)},
    frozen=["mean", "variance"],
)
LRN = define(
    "LRN(input: T, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5) -> T",
    shape=lambda input: shapes.with_rank(input.shape, 4, "the input"),
    types={"T": FLOAT},
)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalized images, with the mean and the variance of each channel.

    In training these are the batch's, and the variance returned (not the one used) is scaled by n / (n - 1).
    `epsilon` is at least 1.001e-5.
    """
    if is_training and (mean is not None or variance is not None):
        raise ValueError("Both 'mean' and 'variance' must be None if is_training is True.")
    scale = convert_to_tensor(scale, name="scale")
    mean, variance = (constant([], scale.dtype) if given is None else given for given in (mean, variance))
    epsilon = max(epsilon, _SMALLEST_FUSED_EPSILON)
    y, mean, variance, *_ = FusedBatchNormV3(
        x,
        scale,
        offset,
        mean,
        variance,
        epsilon=epsilon,
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return y, mean, variance


def l2_normalize(
    x: TensorLike, axis: Any = None, epsilon: TensorLike = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    """x / sqrt(max(sum(x * x), epsilon)), with the sum along `axis`."""
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        total = reduce_sum(square(x), renamed("axis", axis, "dim", dim), keepdims=True)
        return multiply(x, rsqrt(maximum(total, epsilon)), scope)


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """input / (bias + alpha * s) ** beta, where s sums the squares of the channels within `depth_radius`."""
    return LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)
