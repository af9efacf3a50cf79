"""Norms, the trace and the adjoint."""

from __future__ import annotations

import math
from typing import Any

from graphlift.frontend.graph.builder import renamed
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.matrices import matrix_diag_part
from graphlift.frontend.ops.array.ordering import matrix_transpose
from graphlift.frontend.ops.array.shaping import squeeze
from graphlift.frontend.ops.math.complex_numbers import conj
from graphlift.frontend.ops.math.elementwise import sqrt
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_sum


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
    if axes is not None and (len(axes) not in (1, 2) or len(set(axes)) < len(axes)):
        raise ValueError("'axis' must be None, an integer, or a tuple of 2 unique integers")
    pair = axes if axes and len(axes) == 2 else None
    if pair and ord == 2:
        raise NotImplementedError("The spectral norm is not supported: take the largest value of tf.svd")
    if ord != "euclidean" and not (
        ord in ("fro", 1, math.inf) if pair else not isinstance(ord, str) and ord > 0
    ):
        raise ValueError(f"'ord' must be a supported {'matrix' if pair else 'vector'} norm, got {ord}")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        if ord in ("euclidean", "fro", 2):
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


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return reduce_sum(matrix_diag_part(x), -1, name=scope)


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Each matrix, transposed and conjugated."""
    with name_scope(name, "adjoint", [matrix]):
        return matrix_transpose(matrix, conjugate=True)
