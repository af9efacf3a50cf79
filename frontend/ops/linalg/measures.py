"""Norms, the trace, the rank, the adjoint and the pseudo-inverse."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.matrices import matrix_diag_part
from graphlift.frontend.ops.array.ordering import matrix_transpose, swap_with_last
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import shape, squeeze
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.linalg.solving import svd
from graphlift.frontend.ops.math.complex_numbers import conj
from graphlift.frontend.ops.math.elementwise import sqrt
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_sum


def _spectral_norm(x: Tensor, axes: list[int]) -> Tensor:
    # Each axis changes places with a new last one, which leaves it with size 1.
    for added, axis in enumerate(axes, 1):
        x = swap_with_last(x[..., None], axis - added if axis < 0 else axis)
    return reduce_max(svd(x, compute_uv=False), -1)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The norm of all entries, of the vectors along one axis, or of the matrices along a pair of axes."""
    keepdims = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    axes = None if axis is None else list(axis) if isinstance(axis, list | tuple) else [axis]
    if axes is not None and not (
        all(isinstance(i, int | np.integer) for i in axes) and len(set(axes)) == len(axes) in (1, 2)
    ):
        raise ValueError("'axis' must be None, an integer, or a tuple of 2 unique integers")
    pair = axes if axes and len(axes) == 2 else None
    if ord != "euclidean" and not (
        ord in ("fro", 1, 2, math.inf) if pair else not isinstance(ord, str) and ord > 0
    ):
        raise ValueError(f"'ord' must be a supported {'matrix' if pair else 'vector'} norm, got {ord}")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        if pair and ord == 2:
            result = _spectral_norm(x, pair)
        elif ord in ("euclidean", "fro", 2):
            result = sqrt(reduce_sum(x * conj(x), axes, True))
        elif pair:
            summed, compared = pair if ord == 1 else pair[::-1]
            result = reduce_max(reduce_sum(abs(x), summed, True), compared, True)
        elif ord == math.inf:
            result = reduce_max(abs(x), axes, True)
        elif ord == 1:
            result = reduce_sum(abs(x), axes, True)
        else:
            result = reduce_sum(abs(x) ** ord, axes, True) ** (1 / ord)
        return result if keepdims else squeeze(result, axes)


def normalize(
    tensor: TensorLike, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tensor` over its `norm`, and that norm, which keeps the axes."""
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        length = cast(norm(x, ord, axis, keepdims=True), x.dtype)
        return x / length, length


def _real_matrices(a: TensorLike) -> tuple[Tensor, Tensor]:
    """`a`, and the rounding error of its singular values as a share of the largest."""
    a = convert_to_tensor(
        a, name="a", preferred_dtype=dtypes.float32 if isinstance(a, list | tuple) else None
    )
    if not a.dtype.is_floating:
        raise TypeError(f"Input `a` must have `float`-like `dtype` (saw {a.dtype.name}).")
    return a, cast(reduce_max(shape(a)[-2:]), a.dtype) * np.finfo(a.dtype.numpy).eps


def matrix_rank(
    a: TensorLike, tol: TensorLike = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """How many singular values are above `tol`, or else above rounding. The shape is always validated."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a, rounding = _real_matrices(a)
        values = svd(a, compute_uv=False)
        tol = rounding * reduce_max(values, -1, True) if tol is None else tol
        return reduce_sum(cast(values > tol, dtypes.int32), -1)


def pinv(
    a: TensorLike, rcond: TensorLike = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The pseudo-inverse, where singular values up to `rcond` of the largest count as zero.

    The shape is always validated.
    """
    with name_scope(name, "pinv", [a, rcond]):
        a, rounding = _real_matrices(a)
        values, left, right = svd(a)
        share = 10 * rounding if rcond is None else convert_to_tensor(rcond, a.dtype, "rcond")
        kept = where_v2(values > (share * reduce_max(values, -1))[..., None], values, math.inf)
        return matmul(right / kept[..., None, :], left, adjoint_b=True)


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return reduce_sum(matrix_diag_part(x), -1, name=scope)


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Each matrix, transposed and conjugated."""
    with name_scope(name, "adjoint", [matrix]):
        return matrix_transpose(matrix, conjugate=True)
