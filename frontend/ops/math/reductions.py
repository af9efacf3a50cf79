"""Reductions along axes, the positions of extremes, and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INDEX, NUMBER, REAL
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import rank, reshape, shape, zeros
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import add, exp, log, maximum, minimum, not_equal, sqrt, square


def reduced_axes(axes: np.ndarray, rank: int) -> tuple[int, ...]:
    """The distinct axes that an operand names, counted from the front."""
    for axis in axes.flat:
        if not -rank <= axis < rank:
            raise ValueError(f"Invalid reduction dimension {axis} for input with {rank} dimensions.")
    return tuple(sorted({int(axis) % rank for axis in axes.flat}))


def _reduced_shape(input: Operand, axes: Operand, *, keep_dims: bool) -> Shape:
    if (axes.rank or 0) > 1:
        raise ValueError(f"Shape must be at most rank 1 but is rank {axes.rank}: the axes to reduce")
    if input.shape is None or axes.value is None:
        return shapes.unknown_sizes(input.rank) if keep_dims else None
    gone = reduced_axes(axes.value, len(input.shape))
    return tuple(1 if i in gone else size for i, size in enumerate(input.shape) if keep_dims or i not in gone)


def _define_reduction(op_type: str, types: Any, fold: np.ufunc | None = None, **fields: Any) -> OpBuilder:
    def known(input: np.ndarray, axes: np.ndarray, *, keep_dims: bool) -> Any:
        assert fold is not None
        wide = np.float32 if input.dtype.name in ("float16", "bfloat16") else input.dtype
        return fold.reduce(input, reduced_axes(axes, input.ndim), wide, keepdims=keep_dims)

    element = "T" if types else "bool"
    return define(
        f"{op_type}(input: {element}, reduction_indices: Tidx, *, keep_dims: bool = False) -> {element}",
        shape=_reduced_shape,
        types={"Tidx": INDEX} | ({"T": types} if types else {}),
        constant=["reduction_indices"],
        known=known if fold else None,
        **fields,
    )


Sum = _define_reduction("Sum", NUMBER, np.add, linear=True)
Mean = _define_reduction("Mean", NUMBER, linear=True)
Prod = _define_reduction("Prod", NUMBER, np.multiply)
Max = _define_reduction("Max", REAL, np.fmax)
Min = _define_reduction("Min", REAL, np.fmin)
All = _define_reduction("All", None, np.logical_and)
Any_ = _define_reduction("Any", None, np.logical_or)
EuclideanNorm = _define_reduction("EuclideanNorm", NUMBER)


def _reduce(build: OpBuilder, x: TensorLike, axis: Any, keepdims: Any, name: str | None = None) -> Tensor:
    if axis is not None:
        return build(x, axis, keep_dims=bool(keepdims), name=name)
    with name_scope(name, build.definition.type, [x]) as scope:
        x = convert_to_tensor(x, name="input")
        known_rank = x.static.rank
        every = sequences.range(rank(x)) if known_rank is None else np.arange(known_rank, dtype=np.int32)
        result = build(x, every, keep_dims=bool(keepdims), name=scope)
    if not keepdims:
        result.set_shape(())
    return result


def _with_old_names(reduce: OpBuilder | Callable[..., Tensor], doc: str) -> Callable[..., Tensor]:
    """The public function of a reduction, which also takes the former names of `axis` and `keepdims`."""

    def function(
        input_tensor: TensorLike,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = renamed("axis", axis, "reduction_indices", reduction_indices)
        keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
        if isinstance(reduce, OpBuilder):
            return _reduce(reduce, input_tensor, axis, keepdims, name)
        return reduce(input_tensor, axis, keepdims, name)

    function.__doc__ = f"{doc} along `axis`, by default all axes. With `keepdims` these stay, with size 1."
    return function


def _logsumexp(x: TensorLike, axis: Any, keepdims: bool | None, name: str | None) -> Tensor:
    with name_scope(name, "ReduceLogSumExp", [x]):
        x = convert_to_tensor(x)
        # The shift is kept finite, so that an infinite entry gives an infinite result rather than NaN.
        peak = stop_gradient(maximum(minimum(reduce_max(x, axis, True), x.dtype.max), x.dtype.min))
        result = log(reduce_sum(exp(x - peak), axis, keepdims))
        total = add(result, peak if keepdims else reshape(peak, shape(result)))
        total.set_shape(result.shape)
        return total


reduce_sum = _with_old_names(Sum, "The sum")
reduce_mean = _with_old_names(Mean, "The mean (cut towards zero, for integers)")
reduce_prod = _with_old_names(Prod, "The product")
reduce_max = _with_old_names(Max, "The largest entry that is not NaN")
reduce_min = _with_old_names(Min, "The smallest entry that is not NaN")
reduce_all = _with_old_names(All, "Whether every entry is true")
reduce_any = _with_old_names(Any_, "Whether some entry is true")
reduce_logsumexp = _with_old_names(_logsumexp, "log(sum(exp(x))), free of overflow,")


def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The root of the sum of squared magnitudes along `axis`."""
    return _reduce(EuclideanNorm, input_tensor, axis, keepdims, name)


def reduce_variance(
    input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The mean squared distance from the mean along `axis`."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        return reduce_mean(square(x - reduce_mean(x, axis, True)), axis, keepdims)


def reduce_std(
    input_tensor: TensorLike, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The root of the variance along `axis`."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: TensorLike = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: TensorLike = None,
) -> Tensor:
    """How many entries along `axis` are not zero, False or the empty string."""
    x = renamed("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        hits = cast(not_equal(x, zeros([], x.dtype)), dtypes.int64)
        return cast(reduce_sum(hits, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def reduced_shape(input_shape: TensorLike, axes: TensorLike) -> Tensor:
    """The shape that a reduction along `axes` gives with `keepdims`."""
    sizes, axes = cast(input_shape, dtypes.int32), reshape(cast(axes, dtypes.int32), [-1, 1])
    count = shape(sizes)[0]
    kept = cast(reduce_all(not_equal(sequences.range(count), axes % count), 0), dtypes.int32)
    return kept * (sizes - 1) + 1


def _position_shape(input: Operand, dimension: Operand) -> Shape:
    axis = dimension.scalar("dimension")
    if input.shape is None or axis is None:
        return shapes.unknown_sizes(input.rank and input.rank - 1)
    axis = shapes.wrap_axis(axis, len(input.shape))
    return input.shape[:axis] + input.shape[axis + 1 :]


def _define_position(op_type: str, extreme: str) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    build = define(
        f"{op_type}(input: T, dimension: Tidx, *, output_type: dtype = int64) -> output_type",
        shape=_position_shape,
        types={"T": REAL, "Tidx": INDEX, "output_type": INDEX},
        constant=["dimension"],
        gradient=None,
    )

    def function(
        input: TensorLike,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        axis = renamed("axis", axis, "dimension", dimension)
        return build(input, 0 if axis is None else axis, output_type=output_type, name=name)

    def old_function(
        input: TensorLike, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
    ) -> Tensor:
        return build(input, dimension, output_type=output_type, name=name)

    function.__doc__ = old_function.__doc__ = f"The first position of the {extreme} entry along one axis."
    return function, old_function


argmax, arg_max = _define_position("ArgMax", "largest")
argmin, arg_min = _define_position("ArgMin", "smallest")


def _running_shape(x: Operand, axis: Operand) -> Shape:
    along = axis.scalar("axis")
    if along is not None and x.rank is not None:
        shapes.wrap_axis(along, x.rank)
    return x.shape


def _define_running(op_type: str, types: Any, doc: str, **fields: Any) -> Callable[..., Tensor]:
    build = define(
        f"{op_type}(x: T, axis: Tidx, *, exclusive: bool = False, reverse: bool = False) -> T",
        shape=_running_shape,
        types={"T": types, "Tidx": INDEX},
        constant=["axis"],
        **fields,
    )

    def function(
        x: TensorLike, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor:
        return build(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    function.__doc__ = f"The running {doc} along `axis`: `exclusive` of each entry itself, or in `reverse`."
    return function


cumsum = _define_running("Cumsum", NUMBER, "sum", linear=True)
cumprod = _define_running("Cumprod", NUMBER, "product")
cumulative_logsumexp = _define_running("CumulativeLogsumexp", FLOAT, "log(sum(exp(x)))")
