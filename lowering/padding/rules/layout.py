"""Primitives that move entries by amounts that follow from shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.padding.equations import Step, changes, pads, resize
from graphlift.lowering.registry import Array


def window(x: Array, starts: Sequence[Array], latest: Sequence[int], counts: Sequence[int]) -> Array:
    """`counts` entries of `x` from `starts`, which are at most `latest`."""
    roomy = resize(x, [max(n, last + count) for n, last, count in zip(x.shape, latest, counts)])
    return lax.dynamic_slice(roomy, starts, counts, allow_negative_indices=False)


def _from(step: Step, x: Array, starts: Sequence[Any], counts: Sequence[int]) -> Array:
    return window(x, list(map(step.size, starts)), list(map(step.sizes.most, starts)), counts)


def _written_in_place(whole: Array, part: Array, start: Array, axis: int) -> Array:
    """XLA's CPU fusion would repeat the update in each of its users, and so copy a decoder's whole cache at
    each turn. It drops a barrier, but not a loop whose single turn it cannot see."""

    def write(_: Any, x: Array) -> Array:
        return lax.dynamic_update_slice_in_dim(x, part, start, axis, allow_negative_indices=False)

    def in_loop(x: Array) -> Array:
        return lax.fori_loop(np.int32(0), jnp.minimum(start + 1, 1), write, x)

    return lax.platform_dependent(whole, cpu=in_loop, default=lambda x: write(None, x))


@pads("concatenate")
def _concatenate(step: Step) -> Array:
    axis = step.params["dimension"]
    if not changes([shape[axis] for shape in step.shapes]):
        return step.bind()
    joined, offset = jnp.asarray(step.operands[0]), step.shapes[0][axis]
    for x, shape in zip(step.operands[1:], step.shapes[1:]):
        room = max(joined.shape[axis], step.sizes.most(offset) + x.shape[axis])
        joined = resize(joined, (*joined.shape[:axis], room, *joined.shape[axis + 1 :]))
        joined = _written_in_place(joined, x, step.size(offset), axis)
        offset += shape[axis]
    return joined


@pads("split")
def _split(step: Step) -> list[Array]:
    if not changes(step.shapes[0][step.params["axis"]]):
        if changes(step.params["sizes"]):
            raise step.refuse("at a changing place of a fixed axis")
        return step.bind()
    parts, starts = [], [0] * len(step.shape)
    for size, part in zip(step.params["sizes"], step.equation.outvars):
        parts.append(_from(step, step.operands[0], starts, step.sizes.capacities(part.aval.shape)))
        starts[step.params["axis"]] += size
    return parts


@pads("slice")
def _slice(step: Step) -> Array:
    starts, limits, sizes = step.params["start_indices"], step.params["limit_indices"], step.sizes
    if any(sizes.least(a) < 0 or sizes.least(n - b) < 0 for a, b, n in zip(starts, limits, step.shapes[0])):
        raise step.refuse("where it may be out of range")
    strides = step.params["strides"] or [1] * len(starts)
    spans = [max((n - 1) * stride + 1, 0) for n, stride in zip(sizes.capacities(step.shape), strides)]
    return lax.slice(
        _from(step, jnp.asarray(step.operands[0]), starts, spans), [0] * len(spans), spans, strides
    )


@pads("rev")
def _reverse(step: Step) -> Array:
    [x], axes = step.bind(), step.params["dimensions"]
    spare = [room - n if axis in axes else 0 for axis, (room, n) in enumerate(zip(x.shape, step.shape))]
    return _from(step, x, spare, x.shape) if changes(spare) else x


def surrounded(
    step: Step, x: Array, fill: Array, lows: Sequence[Any], gaps: Sequence[int], room: Sequence[int]
) -> Array:
    """`room` entries: `lows` of `fill`, then those of `x` with `gaps` of `fill` between, then `fill`."""
    most = list(map(step.sizes.most, lows))
    starts = [low_at_most - low for low_at_most, low in zip(most, lows)]
    config = [
        (low, count + step.sizes.most(start) - low - max(n + (n - 1) * gap, 0), gap)
        for low, start, count, n, gap in zip(most, starts, room, x.shape, gaps)
    ]
    x = lax.pad(x, fill, config)
    return _from(step, x, starts, room) if changes(starts) else x


@pads("pad")
def _pad(step: Step) -> Array:
    (lows, highs, gaps), fill = zip(*step.params["padding_config"]), step.operands[1]
    x = step.masked(0, [axis for axis, high in enumerate(highs) if step.sizes.most(high) > 0], fill)
    return surrounded(step, x, fill, lows, gaps, step.sizes.capacities(step.shape))


@pads("tile")
def _tile(step: Step) -> Array:
    [x], repeats = step.operands, step.params["reps"]
    for axis, (size, count, room) in enumerate(
        zip(step.shapes[0], repeats, step.sizes.capacities(step.shape))
    ):
        if count != 1:
            places = lax.rem(lax.iota(np.int32, room), jnp.maximum(step.size(size), 1))
            x = jnp.take(x, places, axis, mode="clip")
    return x


def _with_tail(step: Step, shape: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """A shape and its capacities, with the last changing axis and all after it made one."""
    last = max((axis for axis, n in enumerate(shape) if changes(n)), default=0)
    room = step.sizes.capacities(shape)
    return [*shape[:last], math.prod(shape[last:])], [*room[:last], math.prod(room[last:])]


@pads("reshape")
def _reshape(step: Step) -> Array:
    if step.params.get("dimensions") is not None:
        raise step.refuse("where it transposes")
    (source, had), (target, room) = (_with_tail(step, shape) for shape in (step.shapes[0], step.shape))
    x, result = jnp.reshape(step.operands[0], had), step.sizes.capacities(step.shape)

    def changing(shape: Sequence[Any]) -> list[Any]:
        return [(n, math.prod(shape[:axis])) for axis, n in enumerate(shape) if changes(n)]

    if changing(source) == changing(target):
        return resize(x.reshape(*room[:-1], had[-1]), room).reshape(result)
    # The true entries lie in runs that both shapes keep together, and a gather of runs is much the quicker.
    tails = source[-1], target[-1]
    run = math.gcd(had[-1], room[-1], *(int(np.gcd.reduce(step.sizes.values(n))) for n in tails))
    run = run if run and all(n % run == 0 for n in tails) else 1
    source[-1], target[-1], room[-1] = source[-1] // run, target[-1] // run, room[-1] // run
    flat = jnp.zeros(room, np.int32)
    for axis, n in enumerate(target):
        flat = flat * step.size(n) + lax.broadcasted_iota(np.int32, room, axis)
    places, stride = jnp.zeros(room, np.int32), 1
    for n, capacity in zip(source[::-1], [had[-1] // run, *had[-2::-1]]):
        count = jnp.maximum(step.size(n), 1)
        places, flat, stride = places + lax.rem(flat, count) * stride, lax.div(flat, count), stride * capacity
    return jnp.take(x.reshape(-1, run), places, axis=0, mode="clip").reshape(result)
