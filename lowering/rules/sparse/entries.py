"""Rules that read the entries of a SparseTensor, each after checking their indices."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np
import scipy

from graphlift.frontend.dtypes import int64
from graphlift.frontend.ops.sparse.layout import resolved_shape
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import position
from graphlift.lowering.rules.math.elementwise import quotient
from graphlift.lowering.values import to_device


def _check_rows(xp: Namespace, check: Check, bad: Array, indices: Array, problem: str) -> None:
    if indices.shape[0] != 0:
        first = position(xp, bad.ravel())
        check(~xp.any(bad), "indices[{}] = {} " + problem, first, xp.asarray(indices)[first][:14])


def _check_bounds(
    xp: Namespace, check: Check, indices: Array, shape: tuple[Any, ...], remark: str = ""
) -> None:
    bad = xp.zeros(indices.shape[0], bool)
    for axis, size in enumerate(shape):
        bad = bad | (indices[:, axis] < 0) | (indices[:, axis] >= size)
    _check_rows(xp, check, bad, indices, f"is out of bounds: need 0 <= index < {list(shape)}{remark}")


def _offsets(xp: Namespace, indices: Array, shape: tuple[Any, ...]) -> Array:
    """Positions in the flattened dense tensor."""
    offsets = xp.zeros(indices.shape[0], np.int64)
    for axis, size in enumerate(shape):
        offsets = offsets * size + indices[:, axis]
    return offsets


@rule("SparseToDense", folds=True)
def to_dense(
    xp: Namespace,
    indices: Array,
    output_shape: Array,
    values: Array,
    default: Array,
    *,
    validate_indices: bool,
    check: Check,
) -> Array:
    shape, indices = sizes(output_shape), indices.reshape((*indices.shape, 1, 1)[:2])
    _check_bounds(xp, check, indices, shape)
    offsets, count = _offsets(xp, indices, shape), len(indices)
    if validate_indices:
        steps = xp.diff(offsets, prepend=-1)
        _check_rows(xp, check, steps < 0, indices, "is out of order. tf.sparse.reorder sorts the entries.")
        _check_rows(xp, check, steps == 0, indices, "is repeated")
    values = xp.broadcast_to(values, (count,))
    if xp is np:
        dense = np.full(math.prod(shape), default, values.dtype)
        dense[offsets] = values
        return dense.reshape(shape)
    # XLA lets any of several writes to one place win, and the last must.
    sources = xp.zeros(math.prod(shape), np.int32).at[offsets].max(xp.arange(1, count + 1, dtype=np.int32))
    return xp.concatenate([default[None], values])[sources].reshape(shape)


@rule("SparseReorder", folds=True)
def reorder(xp: Namespace, indices: Array, values: Array, dense_shape: Array) -> tuple[Array, Array]:
    if 0 in indices.shape:
        return indices, values
    order = xp.lexsort(indices.T[::-1])
    return xp.asarray(indices)[order], xp.asarray(values)[order]


@rule("SparseReshape", folds=True)
def reshape(xp: Namespace, indices: Array, old: Array, new: Array, *, check: Check) -> tuple[Array, Array]:
    _check_bounds(xp, check, indices, sizes(old))
    new = resolved_shape(old, new)
    strides = np.array([math.prod(sizes(new)[axis + 1 :]) for axis in range(len(new))], new.dtype)
    offsets = _offsets(xp, indices, sizes(old))[:, None]
    return offsets // to_device(strides, int64) % to_device(new, int64), new


@rule("SparseTensorDenseMatMul", folds=True)
def matmul(
    xp: Namespace,
    indices: Array,
    values: Array,
    a_shape: Array,
    b: Array,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
    check: Check,
) -> Array:
    shape, rows, columns = sizes(a_shape), indices[:, 0], indices[:, 1]
    _check_bounds(xp, check, indices, shape)
    if adjoint_a:
        shape, rows, columns, values = shape[::-1], columns, rows, xp.conj(values)
    b = xp.conj(b.T) if adjoint_b else b
    if xp is not np:
        if b.shape[0] == 0:
            return xp.zeros((shape[0], b.shape[1]), b.dtype)
        return jax.ops.segment_sum(values[:, None] * xp.asarray(b)[columns], rows, shape[0])
    if b.dtype.name in ("float16", "bfloat16"):  # SciPy has neither.
        values, b = values.astype(np.float32), b.astype(np.float32)
    matrix = scipy.sparse.coo_matrix((values, (rows, columns)), shape)
    # In this form SciPy passes over a stored zero, whose product with an infinity must be NaN.
    return (matrix if values.all() else matrix.tocsr()) @ b


@rule("SparseTensorDenseAdd", folds=True)
def dense_add(
    xp: Namespace, indices: Array, values: Array, a_shape: Array, b: Array, *, check: Check
) -> Array:
    _check_bounds(xp, check, indices, b.shape, ", so the sparse operand has an invalid index")
    offsets = _offsets(xp, indices, b.shape)
    if xp is not np:
        return xp.ravel(b).at[offsets].add(values).reshape(b.shape)
    total = b.flatten()
    np.add.at(total, offsets, values)
    return total.reshape(b.shape)


def _dense_at(xp: Namespace, check: Check, indices: Array, sp_shape: Array, dense: Array) -> Array:
    """The entries of a broadcast tensor, without making it."""
    _check_bounds(xp, check, indices, sizes(sp_shape))
    varies = np.array([size != 1 for size in dense.shape], np.int64)
    return xp.ravel(dense)[_offsets(xp, indices[:, len(sp_shape) - dense.ndim :] * varies, dense.shape)]


@rule("SparseDenseCwiseAdd", folds=True)
def plus(
    xp: Namespace, indices: Array, values: Array, sp_shape: Array, dense: Array, *, check: Check
) -> Array:
    return values + _dense_at(xp, check, indices, sp_shape, dense)


@rule("SparseDenseCwiseMul", folds=True)
def times(
    xp: Namespace, indices: Array, values: Array, sp_shape: Array, dense: Array, *, check: Check
) -> Array:
    return values * _dense_at(xp, check, indices, sp_shape, dense)


@rule("SparseDenseCwiseDiv", folds=True)
def over(
    xp: Namespace, indices: Array, values: Array, sp_shape: Array, dense: Array, *, check: Check
) -> Array:
    return quotient(xp, values, _dense_at(xp, check, indices, sp_shape, dense), may_be_constant=True)
