"""Rearrangements of tensors that distributions and their users need."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops


def last_axes(count: TensorLike, skipped: TensorLike = 0) -> Tensor:
    """The `count` axes before the last `skipped`, as negative numbers."""
    return ops.range(-count - skipped, -skipped)


def rotate_transpose(x: TensorLike, shift: TensorLike, name: str = "rotate_transpose") -> Tensor:
    """`x` with its axes moved `shift` places to the right, in a circle."""
    with ops.name_scope(name, values=[x, shift]):
        x, shift = ops.tensor(x, name="x"), ops.tensor(shift, name="shift")
        checks.assert_integer(shift)
        return ops.transpose(
            x, (ops.range(ops.rank(x)) - ops.cast(shift, dtypes.int32)) % ops.maximum(ops.rank(x), 1)
        )


def pick_vector(
    cond: TensorLike, true_vector: TensorLike, false_vector: TensorLike, name: str = "pick_vector"
) -> Any:
    """One of two vectors, which may differ in length."""
    with ops.name_scope(name, values=[cond, true_vector, false_vector]):
        cond = ops.tensor(cond, name="cond")
        checks.assert_type(cond, dtypes.bool)
        if cond.op.type == "Const":
            return true_vector if ops.constant_value(cond) else false_vector
        both, count = ops.concat([true_vector, false_vector], 0), ops.size(true_vector)
        return both[ops.where(cond, 0, count) : ops.where(cond, count, ops.size(both))]


def same_dynamic_shape(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether two tensors turn out to have one shape."""
    first, second = ops.shape(a), ops.shape(b)
    crossed = ops.equal(ops.concat([first, second], 0), ops.concat([second, first], 0))
    return ops.equal(ops.rank(a), ops.rank(b)) & ops.reduce_all(crossed)


def maybe_get_static_value(x: Any, dtype: Any = None) -> Any:
    """The value of `x` if it is known while building, else None."""
    known = ops.constant_value(x)
    return known if known is None or dtype is None else np.array(known, dtype)


def prefer_static_value(x: Any) -> Any:
    """The value of `x` if it is known while building, else `x`."""
    known = ops.constant_value(x)
    return x if known is None else known


def prefer_static_rank(x: TensorLike) -> Any:
    """The rank of `x`, as an array if it is known."""
    return prefer_static_value(ops.rank(x))


def prefer_static_shape(x: TensorLike) -> Any:
    """The shape of `x`, as an array if it is known."""
    return prefer_static_value(ops.shape(x))


def fill_triangular(x: TensorLike, upper: bool = False, name: str | None = None) -> Tensor:
    """Triangular matrices from vectors of `n (n + 1) / 2` entries, laid in a clockwise spiral."""
    with ops.name_scope(name, "fill_triangular", [x]):
        x = ops.tensor(x, name="x")
        count = x.shape.with_rank_at_least(1)[-1].value
        if count is None:
            n: Any = ops.cast(ops.sqrt(2 * ops.cast(ops.shape(x)[-1], dtypes.float32)), dtypes.int32)
        elif (n := math.isqrt(2 * count)) * (n + 1) != 2 * count:
            raise ValueError(f"Input right-most shape ({count}) does not correspond to a triangular matrix.")
        halves = [x, ops.reverse(x[..., n:], [-1])] if upper else [x[..., n:], ops.reverse(x, [-1])]
        square = ops.reshape(ops.concat(halves, -1), ops.sizes(ops.shape(x)[:-1], n, n))
        return ops.matrix_band_part(square, 0 if upper else -1, -1 if upper else 0)


def fill_triangular_inverse(x: TensorLike, upper: bool = False, name: str | None = None) -> Tensor:
    """The vectors from which `fill_triangular` makes these matrices."""
    with ops.name_scope(name, "fill_triangular_inverse", [x]):
        x = ops.tensor(x, name="x")
        n = ops.shape(x)[-1]
        count = n * (n + 1) // 2
        places = ops.argsort(ops.reshape(fill_triangular(ops.range(1, count + 1), upper), [-1]))
        return ops.gather(
            ops.reshape(x, ops.sizes(ops.shape(x)[:-2], n * n)), places[n * n - count :], axis=-1
        )


def matrix_diag_transform(matrix: TensorLike, transform: Any = None, name: str | None = None) -> Tensor:
    """`matrix` with `transform` applied to its diagonal."""
    with ops.name_scope(name, "matrix_diag_transform", [matrix]):
        matrix = ops.tensor(matrix, name="matrix")
        return (
            matrix
            if transform is None
            else ops.matrix_set_diag(matrix, transform(ops.matrix_diag_part(matrix)))
        )


def pad(
    x: TensorLike,
    axis: TensorLike,
    front: bool = False,
    back: bool = False,
    value: TensorLike = 0,
    count: TensorLike = 1,
    name: str | None = None,
) -> Tensor:
    """`x` with `count` copies of `value` at either end of one axis, or both."""
    if not (front or back):
        raise ValueError("At least one of `front`, `back` must be `True`.")
    with ops.name_scope(name, "pad", [x, value, count]):
        x = ops.tensor(x, name="x")
        chosen = ops.cast(ops.equal(ops.range(ops.rank(x)), axis % ops.rank(x)), dtypes.int32)
        widths = ops.stack([chosen * count * int(front), chosen * count * int(back)], 1)
        return ops.pad(x, widths, constant_values=ops.tensor(value, x.dtype))


def tridiag(
    below: TensorLike = None, diag: TensorLike = None, above: TensorLike = None, name: str | None = None
) -> Tensor:
    """Matrices with the given diagonals, and zeros elsewhere."""
    with ops.name_scope(name, "tridiag", [below, diag, above]):
        parts = [] if diag is None else [ops.matrix_diag(diag)]
        for band, is_below in (below, True), (above, False):
            if band is not None:
                lowered = pad(ops.matrix_diag(band), -2, is_below, not is_below)
                parts.append(pad(lowered, -1, not is_below, is_below))
        if not parts:
            raise ValueError("Must specify at least one of `below`, `diag`, `above`.")
        return functools.reduce(operator.add, parts)
