"""The tensor functions of `tf.keras.backend` that differ from TensorFlow's in their names or defaults."""

from __future__ import annotations

import builtins
import math
import sys
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.gradients import backprop
from graphlift.frontend.graph import convert
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.keras.state import floatx, image_data_format, variable
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.ops import basic, random, state
from graphlift.frontend.ops.array import gathering, joining, matrices, ordering, padding, selection, shaping
from graphlift.frontend.ops.control import functional, scripts
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math import clipping, elementwise, matmul, reductions, sequences, sorting
from graphlift.frontend.ops.nn import activations, normalization
from graphlift.frontend.ops.sparse import arithmetic, conversion


def _reduction(reduce: Any, dtype: Any = None) -> Any:
    def reduced(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        x = convert.convert_to_tensor(x)
        return reduce(basic.cast(x, dtype or (floatx() if x.dtype.is_bool else x.dtype)), axis, keepdims)

    reduced.__doc__ = reduce.__doc__
    return reduced


sum, prod, mean = map(_reduction, (reductions.reduce_sum, reductions.reduce_prod, reductions.reduce_mean))
max, min = map(_reduction, (reductions.reduce_max, reductions.reduce_min))
var, std = map(_reduction, (reductions.reduce_variance, reductions.reduce_std))
all, any = (_reduction(reduce, dtypes.bool) for reduce in (reductions.reduce_all, reductions.reduce_any))


def _along_last(function: Any) -> Any:
    def along(x: Any, axis: int = -1) -> Any:
        return function(x, axis)

    along.__doc__ = function.__doc__
    return along


argmax, argmin, expand_dims = map(_along_last, (reductions.argmax, reductions.argmin, shaping.expand_dims))


def _filled(fill: Any) -> Any:
    def make(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
        """A variable, or a tensor if its shape is known only when running."""
        value = fill(shape, dtype=dtype or floatx(), name=name)
        return variable(value, dtype, name) if value.shape.is_fully_defined() else value

    return make


zeros, ones, eye = map(_filled, (shaping.zeros, shaping.ones, matrices.eye))


def _normal(draw: Any) -> Any:
    def normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
        return draw(shape, mean, stddev, dtype or floatx(), seed)

    normal.__doc__ = draw.__doc__
    return normal


random_normal, truncated_normal = map(_normal, (random.random_normal, random.truncated_normal))


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    """Draws from `[minval, maxval)`."""
    return random.random_uniform(shape, minval, maxval, dtype or floatx(), seed)


def random_binomial(shape: Any, p: Any = 0.0, dtype: Any = None, seed: Any = None) -> Any:
    """Ones with the chance `p`, and otherwise zeros."""
    return basic.cast(random_uniform(shape, dtype=dtype, seed=seed) < p, dtype or floatx())


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    """A constant, by default of `floatx`."""
    return convert.constant(value, dtype or floatx(), shape, name)


def placeholder(
    shape: Any = None, ndim: Any = None, dtype: Any = None, sparse: bool = False, name: Any = None
) -> Any:
    """A placeholder, by default of `floatx`."""
    make: Any = conversion.sparse_placeholder if sparse else basic.placeholder
    return make(dtype or floatx(), [None] * ndim if not shape and ndim else shape, name)


def cast_to_floatx(x: Any) -> Any:
    """An array or a tensor as `floatx`."""
    return basic.cast(x, floatx()) if convert.is_tensor(x) else np.asarray(x, floatx())


def is_sparse(tensor: Any) -> bool:
    """Whether this is a SparseTensor."""
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: Any) -> Any:
    """A tensor, dense if it was sparse."""
    return conversion.sparse_tensor_to_dense(tensor) if is_sparse(tensor) else tensor


def int_shape(x: Any) -> Any:
    """The static shape as a tuple; None if the rank is unknown."""
    sizes = x.shape
    return sizes if isinstance(sizes, tuple) else None if sizes.ndims is None else tuple(sizes.as_list())


def ndim(x: Any) -> int | None:
    """The rank, if it is known."""
    return x.shape.ndims


def dtype(x: Any) -> str:
    """The name of the dtype."""
    return x.dtype.base_dtype.name


def count_params(x: Any) -> int:
    """The number of entries."""
    return math.prod(x.shape.as_list())


def dot(x: Any, y: Any) -> Any:
    """The product over the last axis of `x` and the last but one of `y`."""
    if is_sparse(x):
        return arithmetic.sparse_tensor_dense_matmul(x, y)
    x, y = convert.convert_alike(x, y)
    if builtins.max(ndim(x) or 2, ndim(y) or 2) == 2:
        return matmul.matmul(x, y)
    return matmul.tensordot(x, y, [[len(x.shape) - 1], [len(y.shape) - 2]])


def batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
    """The product of each row of `x` with that of `y`. Leading axes beyond a matrix's count as the batch."""
    x_rank, y_rank = len(x.shape), len(y.shape)
    first, second = (
        (x_rank - 1, y_rank - 2) if axes is None else (axes, axes) if isinstance(axes, int) else axes
    )
    x, y = (t[(..., *[None] * (builtins.max(x_rank, y_rank) - len(t.shape)))] for t in (x, y))
    if len(x.shape) == 2:
        product = (
            reductions.reduce_sum(x * y, first) if first == second else sum(ordering.transpose(x) * y, second)
        )
    else:
        product = matmul.matmul(
            x, y, adjoint_a=first != len(x.shape) - 1, adjoint_b=second == len(y.shape) - 1
        )
    if x_rank != y_rank:
        start = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
        product = shaping.squeeze(product, list(range(start, start + abs(x_rank - y_rank))))
    return product[:, None] if len(product.shape) == 1 else product


def gather(reference: Any, indices: Any) -> Any:
    """The rows at `indices`."""
    return gathering.gather(reference, indices)


def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    """`x` within the bounds, of which None is open."""
    low, high = -math.inf if min_value is None else min_value, math.inf if max_value is None else max_value
    are_numbers = isinstance(low, int | float) and isinstance(high, int | float)
    return clipping.clip_by_value(x, low, builtins.max(low, high) if are_numbers else high)


def sqrt(x: Any) -> Any:
    """The root, and 0 for a negative number."""
    return elementwise.sqrt(clip(x, 0.0, None))


def pow(x: Any, a: Any) -> Any:
    """`x` to the power `a`."""
    return elementwise.pow(x, a)


def concatenate(tensors: Any, axis: int = -1) -> Any:
    """Tensors joined, by default along the last axis."""
    return joining.concat([to_dense(x) for x in tensors], axis)


def stack(x: Any, axis: int = 0) -> Any:
    """Tensors joined along a new axis."""
    return joining.stack(x, axis)


def permute_dimensions(x: Any, pattern: Any) -> Any:
    """`x` with its axes in the order `pattern`."""
    return ordering.transpose(x, pattern)


def repeat_elements(x: Any, rep: int, axis: int) -> Any:
    """Each slice along `axis`, `rep` times on the spot."""
    axis %= len(x.shape)
    sizes = [shaping.shape(x)[i] if size is None else size for i, size in enumerate(x.shape.as_list())]
    sizes[axis] *= rep
    return shaping.reshape(joining.stack([x] * rep, axis + 1), sizes)


def repeat(x: Any, n: Any) -> Any:
    """A matrix as `n` equal steps of a sequence."""
    x.shape.assert_has_rank(2)
    return padding.tile(x[:, None], [1, n, 1])


def tile(x: Any, n: Any) -> Any:
    """`x` repeated `n[i]` times along each axis `i`."""
    return padding.tile(x, [n] if isinstance(n, int) else n)


def reverse(x: Any, axes: Any) -> Any:
    """`x` reversed along one or more axes."""
    return ordering.reverse(x, nest.flatten(axes))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = "int32") -> Any:
    """A range of numbers; empty for one negative bound."""
    start = elementwise.maximum(start, 0) if stop is None else start
    return basic.cast(sequences.range(start, stop, step, name="arange"), dtype)


def flatten(x: Any) -> Any:
    """All entries as a vector."""
    return shaping.reshape(x, [-1])


def batch_flatten(x: Any) -> Any:
    """A matrix with one row for each example."""
    return shaping.reshape(x, [-1, reductions.reduce_prod(shaping.shape(x)[1:])])


def one_hot(indices: Any, num_classes: Any) -> Any:
    """Rows with a 1 at each index."""
    return gathering.one_hot(indices, num_classes)


def _padded(x: Any, margins: Any, data_format: Any) -> Any:
    first = checked_data_format(data_format or image_data_format()) == "channels_first"
    return padding.pad(x, [[0, 0], [0, 0], *margins] if first else [[0, 0], *margins, [0, 0]])


def temporal_padding(x: Any, padding: Any = (1, 1)) -> Any:
    """Sequences with steps of zeros before and after."""
    return _padded(x, [padding], "channels_last")


def spatial_2d_padding(x: Any, padding: Any = ((1, 1), (1, 1)), data_format: Any = None) -> Any:
    """Images with margins of zeros."""
    return _padded(x, padding, data_format)


def spatial_3d_padding(x: Any, padding: Any = ((1, 1), (1, 1), (1, 1)), data_format: Any = None) -> Any:
    """Volumes with margins of zeros."""
    return _padded(x, padding, data_format)


def bias_add(x: Any, bias: Any, data_format: Any = None) -> Any:
    """`x` plus a bias for each channel, or one shaped like an example with its channels last."""
    rank = len(x.shape)
    if len(bias.shape) not in (1, rank - 1):
        raise ValueError(f"Unexpected bias dimensions {len(bias.shape)}, expect to be 1 or {rank - 1}")
    if rank > 2 and checked_data_format(data_format or image_data_format()) == "channels_first":
        *lengths, channels = bias.shape.as_list()
        return x + shaping.reshape(bias, [channels, *(lengths or [1] * (rank - 2))])
    return x + bias


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """One of two values or functions, by a scalar or by a tensor that covers their leading axes."""
    condition = basic.cast(condition, dtypes.bool)
    branches: Any = [x if callable(x) else lambda x=x: x for x in (then_expression, else_expression)]
    if not ndim(condition):
        return cond(condition, *branches)
    first, second = convert.convert_alike(*(branch() for branch in branches))
    if (extra := len(first.shape) - len(condition.shape)) < 0:
        raise ValueError("Rank of `condition` should be less than or equal to that of the expressions.")
    return selection.where_v2(condition[(..., *[None] * extra)], first, second)


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: Any = None) -> Any:
    """Zeroes a share `level` of the entries, and scales up the rest."""
    return activations.dropout(x, noise_shape=noise_shape, seed=seed, rate=level)


def in_top_k(predictions: Any, targets: Any, k: Any) -> Any:
    """Whether each target is among its row's `k` best predictions."""
    return sorting.in_top_k(predictions, targets, k)


def batch_normalization(
    x: Any, mean: Any, var: Any, beta: Any, gamma: Any, axis: int = -1, epsilon: float = 1e-3
) -> Any:
    """`(x - mean) / sqrt(var + epsilon) * gamma + beta`. For images, vectors apply along `axis`."""
    parts = [mean, var, beta, gamma]
    if ndim(x) == 4 and axis in (1, -3):
        parts = [None if part is None else shaping.reshape(part, [-1, 1, 1]) for part in parts]
    return normalization.batch_normalization(x, parts[0], parts[1], parts[2], parts[3], epsilon)


def normalize_batch_in_training(
    x: Any, gamma: Any, beta: Any, reduction_axes: Any, epsilon: float = 1e-3
) -> Any:
    """`x` normalized by its own statistics, and those. For NHWC the variance has Bessel's correction."""
    if ndim(x) == 4 and list(reduction_axes) == [0, 1, 2]:
        depth = x.shape[-1:]
        gamma, beta = (
            shaping.ones(depth, x.dtype) if gamma is None else gamma,
            shaping.zeros(depth, x.dtype) if beta is None else beta,
        )
        return tuple(normalization.fused_batch_norm(x, gamma, beta, epsilon=epsilon))
    mean, var = normalization.moments(x, reduction_axes)
    spread = [1 if axis in reduction_axes else shaping.shape(x)[axis] for axis in range(len(x.shape))]
    parts = [None if part is None else shaping.reshape(part, spread) for part in (mean, var, beta, gamma)]
    return normalization.batch_normalization(x, parts[0], parts[1], parts[2], parts[3], epsilon), mean, var


def random_normal_variable(
    shape: Any, mean: Any, scale: Any, dtype: Any = None, name: Any = None, seed: Any = None
) -> Any:
    """A variable that starts from normal draws."""
    return variable(random_normal(shape, mean, scale, dtype, seed), dtype, name)


def random_uniform_variable(
    shape: Any, low: Any, high: Any, dtype: Any = None, name: Any = None, seed: Any = None
) -> Any:
    """A variable that starts from uniform draws."""
    return variable(random_uniform(shape, low, high, dtype, seed), dtype, name)


def print_tensor(x: Any, message: str = "") -> Any:
    """`x`, which is printed after `message` whenever it is computed."""
    return with_dependencies([scripts.print(message, x, output_stream=sys.stdout)], x)


def gradients(loss: Any, variables: Any) -> Any:
    """The gradients of `loss`."""
    return backprop.gradients(loss, variables)


def stop_gradient(variables: Any) -> Any:
    """One or more tensors, as constants for differentiation."""
    return nest.map_structure(basic.stop_gradient, variables)


def moving_average_update(x: Any, value: Any, momentum: Any) -> Any:
    """The op that moves the variable `x` a share `1 - momentum` of the way to `value`."""
    return state.assign(x, x * momentum + value * (1 - momentum))


def map_fn(fn: Any, elems: Any, name: str | None = None, dtype: Any = None) -> Any:
    """`fn` of each row, stacked."""
    return functional.map_fn(fn, elems, dtype, name=name)
