"""Rules for slices, split and unstack."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.ops.array import slicing
from graphlift.frontend.ops.array.slicing import Masks, takes_masks
from graphlift.lowering.cells import Cell
from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import narrowed


def _entries(vector: Array) -> list[Any]:
    return list(sizes(vector) if isinstance(vector, np.ndarray) else jnp.unstack(vector))


def checked_subscript(
    shape: tuple[Any, ...], begin: Array, end: Array, strides: Array, masks: Masks, check: Check
) -> list[Any]:
    """The subscript of a strided slice, with each index that is data checked and made non-negative."""
    key = list(slicing.subscript(len(shape), _entries(begin), _entries(end), sizes(strides), masks))
    places = (place for place, entry in enumerate(key) if entry is not None)
    for axis, (size, place) in enumerate(zip(shape, places)):
        index = key[place]
        if isinstance(index, slice) or (isinstance(index, int) and isinstance(size, int)):
            continue
        index = jnp.asarray(index)
        message = f"slice index {{}} of dimension {axis} out of bounds."
        check((index >= -size) & (index < size), message, index)
        key[place] = jnp.where(index < 0, index + size, index)
    return key


@rule("StridedSlice", folds=True)
@takes_masks
def strided_slice(
    xp: Namespace, x: Array, begin: Array, end: Array, strides: Array, *, masks: Masks, check: Check
) -> Array:
    key = checked_subscript(x.shape, begin, end, strides, masks, check)
    axis = 0
    for place, entry in enumerate(key[:-1]):
        if isinstance(entry, jnp.ndarray):
            is_empty = x.shape[axis] == 0  # The check has failed, and there is nothing to take.
            x = (
                jnp.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
                if is_empty
                else lax.dynamic_slice_in_dim(
                    x, narrowed(entry, x.shape[axis]), 1, axis, allow_negative_indices=False
                )
            )
            key[place] = 0
        axis += entry is not None
    return xp.asarray(x)[tuple(key)]


@rule("Slice", folds=True)
def slice_(xp: Namespace, x: Array, begin: Array, size: Array, *, check: Check) -> Array:
    starts, given = _entries(begin), sizes(size)
    if xp is np or all(isinstance(n, int) for n in (*starts, *given, *x.shape)):
        return xp.asarray(x)[slicing.window(starts, given)]
    is_data = not isinstance(begin, np.ndarray)
    # Where `begin` is data, it was 0 while building for each size of -1. The check holds it to that.
    counts = [
        count if count != -1 else limit if is_data else limit - start
        for count, limit, start in zip(given, x.shape, starts)
    ]
    starts = [jnp.asarray(start, np.int64) for start in starts]
    for axis, (start, count, limit) in enumerate(zip(starts, counts, x.shape)):
        message = f"Expected begin[{axis}] in [0, {limit - count}] for a size of {count}, but got {{}}"
        check((start >= 0) & (start <= limit - count), message, start)
    starts = [narrowed(start, max(n for n in (0, *x.shape) if isinstance(n, int))) for start in starts]
    return lax.dynamic_slice(x, starts, counts, allow_negative_indices=False)


@rule("Split", folds=True)
def split(xp: Namespace, axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return xp.split(x, num_split, axis.item())


@rule("SplitV", folds=True)
def split_v(xp: Namespace, x: Array, size_splits: Array, axis: Array) -> Any:
    along = axis.item() % x.ndim
    if xp is np:
        return slicing.split_array(x, sizes(size_splits), along)
    return lax.split(x, slicing.piece_sizes(sizes(size_splits), x.shape[along]), along)


@rule("Unpack", folds=True)
def unpack(xp: Namespace, x: Array, *, axis: int) -> Any:
    return slicing.unpack_array(x, axis=axis) if xp is np else jnp.unstack(x, axis=axis)


@rule("StridedSliceAssign", folds=True)
@takes_masks
def assign_slice(
    xp: Namespace,
    ref: Cell,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    *,
    masks: Masks,
    check: Check,
) -> None:
    whole = ref.value
    key = checked_subscript(whole.shape, begin, end, strides, masks, check)
    if value.size == 0:  # So is the slice, though perhaps in another shape.
        return
    if xp is np:
        whole = np.array(whole)
        whole[tuple(key)] = value
    else:
        whole = jnp.asarray(whole).at[tuple(key)].set(value)
    ref.assign(whole)
