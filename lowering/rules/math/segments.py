"""Rules for reductions over groups of rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np

from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check, Namespace, rule
from graphlift.lowering.rules.array.indices import UFUNCS, check_each, narrowed, position
from graphlift.lowering.rules.math.reductions import extreme, mean_of, nan_losing, widened


def _combine(xp: Namespace, how: str, start: Any, rows: Array, ids: Array, count: int) -> Array:
    """Fold each row into the entry of its id, which begins as `start`. Ids out of range are dropped."""
    result = xp.full((count, *rows.shape[1:]), start, rows.dtype)
    if xp is np:
        kept = (ids >= 0) & (ids < count)
        UFUNCS[how].at(result, ids[kept], rows[kept])
        return result
    return getattr(result.at[ids], how)(rows, mode="drop", wrap_negative_indices=False)


def _sum(xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    return _combine(xp, "add", 0, widened(rows), ids, count)


def _members(xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    """The number of rows in each segment, shaped to broadcast against the result."""
    return _sum(xp, xp.ones(ids.shape + (1,) * (rows.ndim - 1), np.int32), ids, count)


def _mean(xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    return mean_of(xp, _sum(xp, rows, ids, count), xp.maximum(_members(xp, rows, ids, count), 1))


def _sqrt_n(xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    total = _sum(xp, rows, ids, count)
    return total / xp.sqrt(xp.maximum(_members(xp, rows, ids, count), 1).astype(total.dtype))


# JAX has no derivative for a scattered product whose ids repeat.
@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _traced_product(rows: Array, ids: Array, count: int) -> Array:
    return _combine(jnp, "multiply", 1, rows, ids, count)


@_traced_product.defjvp
def _product_slope(count: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    rows, ids = primals
    is_zero = rows == 0
    factors = jnp.where(is_zero, 1, rows)
    zeros = _sum(jnp, is_zero.astype(np.int32), ids, count)
    others = jnp.where(zeros[ids] == is_zero, _traced_product(factors, ids, count)[ids] / factors, 0)
    return _traced_product(rows, ids, count), _combine(jnp, "add", 0, others * tangents[0], ids, count)


def _product(xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    return _combine(np, "multiply", 1, rows, ids, count) if xp is np else _traced_product(rows, ids, count)


def _finite_extremum(how: str, xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    limits = np.iinfo(rows.dtype) if rows.dtype.kind in "iu" else ml_dtypes.finfo(rows.dtype)
    rows = nan_losing(xp, rows, 1 if how == "max" else -1)
    return _combine(xp, how, limits.min if how == "max" else limits.max, rows, ids, count)


def _extremum_or_zero(how: str, xp: Namespace, rows: Array, ids: Array, count: int) -> Array:
    sign = 1 if how == "max" else -1
    found = _combine(xp, how, extreme(rows.dtype, -sign), nan_losing(xp, rows, sign), ids, count)
    return xp.where(_members(xp, rows, ids, count) > 0, found, 0)


def _check_all(xp: Namespace, check: Check, ok: Array, message: str, values: Array, bound: Any) -> None:
    """Check a vector. The message gets the first position that fails, its value, and `bound`."""
    if ok.shape != (0,):
        first = position(xp, ok.ravel(), largest=False)
        check(
            ok.all(),
            message,
            first,
            xp.asarray(values)[first],
            jnp.asarray(bound) if xp is jnp else np.array(bound),
        )


def _check_sorted(xp: Namespace, check: Check, ids: Array, count: Any) -> None:
    check((ids[-1:] < count).all(), "segment ids must be < num_segments")
    message = "Segment id {1} out of range [0, {2}), possibly because 'segment_ids' input is not sorted."
    _check_all(xp, check, (ids >= 0) & (ids < count), message, ids, count)
    check((ids[1:] >= ids[:-1]).all(), "segment ids are not increasing")


@rule("SegmentCount", folds=True)
def segment_count(xp: Namespace, ids: Array, *, check: Check) -> Array:
    check((ids[-1:] >= 0).all(), "segment ids must be >= 0")
    return xp.max(ids[-1:], initial=-1) + 1


def _unsorted(kind: str, reduce: Callable[..., Array]) -> None:
    @rule(f"UnsortedSegment{kind}", folds=True, heavy=True)
    def function(
        xp: Namespace, data: Array, ids: Array, num_segments: Array, *, check: Check, options: Options
    ) -> Array:
        count, length = num_segments.item(), math.prod(ids.shape)
        if not options.gather_zeros:  # The gradient of such a gather has its ids, and they are dropped.
            check_each(xp, check, ids < count, ids, "segment_ids", f"is out of range [0, {count})")
        rows, ids = xp.reshape(data, (length, *data.shape[ids.ndim :])), xp.reshape(ids, length)
        # JAX's gradient would gather from an empty array.
        return reduce(xp, rows, ids, 1)[:0] if count == 0 else reduce(xp, rows, ids, count)


def _sorted(kind: str, reduce: Callable[..., Array]) -> None:
    @rule(f"Segment{kind}WithNumSegments", folds=True)
    def function(xp: Namespace, data: Array, ids: Array, num_segments: Array, *, check: Check) -> Array:
        _check_sorted(xp, check, ids, num_segments.item())
        return reduce(xp, data, ids, num_segments.item())


def _sparse(kind: str, reduce: Callable[..., Array]) -> None:
    @rule(f"SparseSegment{kind}WithNumSegments", folds=True)
    def function(
        xp: Namespace, data: Array, indices: Array, ids: Array, num_segments: Array, *, check: Check
    ) -> Array:
        height = data.shape[0]
        within = (indices >= 0) & (indices < height)
        _check_all(xp, check, within, "indices[{}] == {} out of range [0, {})", indices, height)
        _check_sorted(xp, check, ids, num_segments.item())
        if height == 0:
            return xp.zeros((num_segments.item(), *data.shape[1:]), data.dtype)
        return reduce(xp, xp.take(data, narrowed(indices, height), 0, mode="clip"), ids, num_segments.item())


for _kind, _reduce in {"Sum": _sum, "Prod": _product}.items():
    _unsorted(_kind, _reduce)
    _sorted(_kind, _reduce)
for _kind in "Max", "Min":
    _unsorted(_kind, functools.partial(_finite_extremum, _kind.lower()))
    _sorted(_kind, functools.partial(_extremum_or_zero, _kind.lower()))
_sorted("Mean", _mean)
for _kind, _reduce in {"Sum": _sum, "Mean": _mean, "SqrtN": _sqrt_n}.items():
    _sparse(_kind, _reduce)
