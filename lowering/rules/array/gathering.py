"""Rules for gathering and scattering by index."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.ops.array.selection import by_rows
from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import (
    UFUNCS,
    check_each,
    coordinates_within,
    narrowed,
    within,
    zero,
)

_WAY_OUT = ". On a GPU TensorFlow gives zeros for such an index, and so does `graphlift run --gather-zeros`."


@rule("GatherV2", folds=True)
def gather(
    xp: Namespace,
    params: Array,
    indices: Array,
    axis: Array,
    *,
    batch_dims: int,
    Tparams: DType,
    check: Check,
    options: Options,
) -> Array:
    along, batch_dims = axis.item() % params.ndim, batch_dims + (indices.ndim if batch_dims < 0 else 0)
    limit, after = params.shape[along], params.shape[along + 1 :]
    batch, picks = indices.shape[:batch_dims], indices.shape[batch_dims:]
    shape = (*params.shape[:along], *picks, *after)
    valid = within(xp, indices, limit)
    if not options.gather_zeros:
        check_each(xp, check, valid, indices, "indices", f"is not in [0, {limit}){_WAY_OUT}")
    if limit == 0 or 0 in shape:
        return xp.broadcast_to(zero(Tparams), shape)
    between = (1,) * (along - batch_dims)
    if batch_dims:
        places = xp.clip(indices, 0, limit - 1).reshape(
            *batch, *between, math.prod(picks), *(1,) * len(after)
        )
        result = xp.take_along_axis(params, places, along).reshape(shape)
    else:
        result = xp.take(params, narrowed(indices, limit), along, mode="clip")
    if not options.gather_zeros:
        return result
    return xp.where(by_rows(valid.reshape((*batch, *between, *picks)), len(shape)), result, zero(Tparams))


def _coordinates(xp: Namespace, indices: Array, valid: Array) -> tuple[Array, ...]:
    """`indices` as a subscript, with harmless ones in place of those out of range."""
    safe = xp.where(valid[..., None], indices, 0)
    return tuple(safe[..., axis] for axis in range(indices.shape[-1]))


@rule("GatherNd", folds=True)
def gather_nd(
    xp: Namespace, params: Array, indices: Array, *, Tparams: DType, check: Check, options: Options
) -> Array:
    shape = indices.shape[:-1] + params.shape[indices.shape[-1] :]
    valid = coordinates_within(xp, indices, params.shape)
    if not options.gather_zeros:
        problem = f"does not index into param shape {describe(params.shape)}{_WAY_OUT}"
        problem += " Requested more than 0 entries, but params is empty." * (params.size == 0)
        check_each(xp, check, valid, indices, "indices", problem)
    if params.size == 0:
        return xp.broadcast_to(zero(Tparams), shape)
    result = xp.broadcast_to(xp.asarray(params)[(*_coordinates(xp, indices, valid), ...)], shape)
    return xp.where(by_rows(valid, len(shape)), result, zero(Tparams)) if options.gather_zeros else result


def _scatter(
    xp: Namespace, tensor: Array, indices: Array, updates: Array, *, how: str, check: Check
) -> Array:
    if indices.size == 0 and updates.size == 0:
        return tensor
    valid = coordinates_within(xp, indices, tensor.shape)
    check_each(xp, check, valid, indices, "indices", f"does not index into shape {describe(tensor.shape)}")
    if tensor.size == 0:
        return tensor
    if indices.shape[-1] == 0:  # Every update goes to the whole tensor.
        first = xp.zeros((*indices.shape[:-1], 1), indices.dtype)
        return _scatter(xp, tensor[None], first, updates, how=how, check=check)[0]
    places = _coordinates(xp, indices, valid)
    if xp is not np:
        return getattr(jnp.asarray(tensor).at[places], how)(updates)
    result = tensor.copy()
    if how == "set":
        result[places] = updates[()]
    else:
        UFUNCS[how].at(result, places, updates)
    return result


def _replace_by_adding(
    xp: Namespace, tensor: Array, indices: Array, updates: Array, *, check: Check
) -> Array:
    """TensorFlow passes a gradient to every update, even to one that a later one overwrites."""
    cleared = _scatter(xp, tensor, indices, jnp.zeros_like(updates), how="set", check=check)
    return _scatter(xp, cleared, indices, updates, how="add", check=check)


rule("TensorScatterAdd", folds=True, heavy=True)(functools.partial(_scatter, how="add"))
rule("TensorScatterSub", folds=True, heavy=True)(functools.partial(_scatter, how="subtract"))
rule("TensorScatterUpdate", folds=True, heavy=True, surrogate=_replace_by_adding)(
    functools.partial(_scatter, how="set")
)


@rule("ScatterNd", folds=True, heavy=True)
def scatter_nd(
    xp: Namespace, indices: Array, updates: Array, shape: Array, *, T: DType, check: Check
) -> Array:
    how = "max" if updates.dtype == bool else "add"
    return _scatter(xp, xp.full(sizes(shape), zero(T)), indices, updates, how=how, check=check)


@rule("OneHot", folds=True)
def one_hot(xp: Namespace, indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Array:
    axis %= indices.ndim + 1
    places = by_rows(xp.arange(depth.item(), dtype=np.int32), indices.ndim + 1 - axis)
    return xp.where(xp.expand_dims(indices, axis) == places, on, off)


@rule("UnravelIndex", folds=True)
def unravel_index(xp: Namespace, indices: Array, dims: Array, *, check: Check) -> Any:
    valid = within(xp, indices, xp.prod(dims)) & (dims > 0).all()
    check_each(xp, check, valid, indices, "indices", "is out of bounds for dims")
    dims = xp.maximum(dims, 1)
    steps = xp.cumprod(dims[::-1])[::-1] // dims
    return indices // by_rows(steps, indices.ndim + 1) % by_rows(dims, indices.ndim + 1)
