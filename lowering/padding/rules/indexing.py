"""Primitives that take indices. One that is out of range is clipped or dropped at the true size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.padding.equations import Step, changes, pads, resize
from graphlift.lowering.padding.rules.layout import window
from graphlift.lowering.registry import Array

_DROPS = lax.GatherScatterMode.FILL_OR_DROP
_ANY_ORDER = {"indices_are_sorted": False, "unique_indices": False}


def _starts(step: Step, given: Sequence[Array], counts: Sequence[Any]) -> tuple[list[Array], list[int]]:
    """Where a window of `counts` starts in the first operand, and the latest that it can."""
    spare = [n - count for n, count in zip(step.shapes[0], counts)]
    if any(step.sizes.least(n) < 0 for n in spare):
        raise step.refuse("where it may be longer than its changing axis")
    starts = [
        jnp.clip(start, 0, step.size(n)).astype(np.int32) if step.sizes.most(n) else np.int32(0)
        for start, n in zip(given, spare)
    ]
    return starts, list(map(step.sizes.most, spare))


@pads("dynamic_slice")
def _dynamic_slice(step: Step) -> Array:
    x, *given = step.operands
    return window(jnp.asarray(x), *_starts(step, given, step.shape), step.sizes.capacities(step.shape))


@pads("dynamic_update_slice")
def _dynamic_update_slice(step: Step) -> Array:
    x, update, *given = map(jnp.asarray, step.operands)
    starts, latest = _starts(step, given, step.shapes[1])
    x = resize(x, [max(n, last + count) for n, last, count in zip(x.shape, latest, update.shape)])
    if partial := [axis for axis, last in enumerate(latest) if last and changes(step.shapes[1][axis])]:
        update = step.where_true(step.shapes[1], partial, update, window(x, starts, latest, update.shape))
    return lax.dynamic_update_slice(x, update, starts, allow_negative_indices=False)


def _indices(step: Step, axes: Sequence[int], counts: Sequence[Any]) -> Array:
    """The indices of windows of `counts`, with those that are out of range clipped, or else negative."""
    indices, spare = jnp.asarray(step.operands[1]), [step.shapes[0][a] - counts[a] for a in axes]
    indices = indices if indices.dtype in (np.int32, np.int64) else indices.astype(np.int64)
    if not axes:
        return indices
    last = jnp.stack(list(map(step.size, spare))).astype(indices.dtype)
    if step.params["mode"] == _DROPS:
        return jnp.where(indices > last, -1, indices)
    return jnp.clip(indices, 0, last)


def _with_room(step: Step, axes: Sequence[int], counts: Sequence[Any]) -> Array:
    """The first operand, long enough for a padded window wherever a true one may start."""
    x, sizes = jnp.asarray(step.operands[0]), step.sizes
    room = [
        max(n, sizes.capacity(count) + sizes.most(true - count) * (axis in axes))
        for axis, (n, true, count) in enumerate(zip(x.shape, step.shapes[0], counts))
    ]
    return resize(x, room)


@pads("gather")
def _gather(step: Step) -> list[Array]:
    indexed, counts = step.params["dimension_numbers"].start_index_map, step.params["slice_sizes"]
    operands = _with_room(step, indexed, counts), _indices(step, indexed, counts)
    return step.bind(*operands, slice_sizes=step.sizes.capacities(counts), **_ANY_ORDER)


@pads("scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
def _scatter(step: Step) -> list[Array]:
    numbers, (shape, places, updates) = step.params["dimension_numbers"], step.shapes
    indexed = numbers.scatter_dims_to_operand_dims
    single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    spans = iter(updates[axis] for axis in numbers.update_window_dims)
    counts = [1 if axis in single else next(spans) for axis in range(len(shape))]
    x, update = jnp.asarray(step.operands[0]), step.operands[2]
    if not indexed:
        raise step.refuse("with no index")
    if any(changes(count) and count != n for count, n in zip(counts, shape)):
        if step.equation.primitive.name != "scatter-add":
            raise step.refuse("with a window that changes")
        update, x = step.masked(2, numbers.update_window_dims, 0), _with_room(step, indexed, counts)
    indices = step.where_true(places, range(len(places) - 1), _indices(step, indexed, counts), -1)
    return step.bind(x, indices, update, mode=_DROPS, **_ANY_ORDER)
