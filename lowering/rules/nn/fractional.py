"""Rules for fractional pooling."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.ops.nn.fractional import region_count
from graphlift.lowering import generator
from graphlift.lowering.registry import Array, Check, rule
from graphlift.lowering.rules.nn.morphology import first_maximum


@rule("PoolingBounds")
def bounds(length: Array, *, ratio: float, pseudo_random: bool, fixed: Sequence[int], key: Array) -> Array:
    total = length.item()
    count = region_count(total, ratio)
    short, longer = divmod(total, count)
    if fixed:
        draws = np.random.default_rng(list(map(abs, fixed))).random(count)
    else:
        draws = generator.uniform(jnp.arange(count, dtype=np.uint32), jnp.asarray(key), np.float64)
    if not pseudo_random:
        return jnp.pad(jnp.cumsum(short + (jnp.argsort(draws) < longer)), (1, 0))
    # Evenly spaced points, moved by at most what keeps the first and the last region at one of the two sizes.
    step = total / count
    room = min((short + 2) / step - 1, (total + 1 - short) / step - (count - 1))
    inner = jnp.ceil(step * (np.arange(1, count) + draws[0] * room)) - 1
    return jnp.pad(inner, 1, constant_values=(0, total))


def _regions(edges: Array, length: int, overlapping: bool, check: Check) -> tuple[Array, Array]:
    """For each region along an axis, the places of its cells, and which of them it has."""
    widest = -(-length // (len(edges) - 1)) + 1
    starts, stops = edges[:-1, None], jnp.minimum(edges[1:, None] + overlapping, length)
    fits = (starts >= 0) & (starts < stops) & (stops - starts <= widest)
    check(jnp.all(fits), f"Each region of a pooling sequence must have from 1 to {widest} cells")
    places = starts + np.arange(widest)
    return jnp.minimum(places, stops - 1), places < stops


@rule("RegionPool")
def pool(x: Array, rows: Array, columns: Array, *, kind: str, overlapping: bool, check: Check) -> Array:
    counts = jnp.ones((), x.dtype)
    for axis, edges in (2, columns), (1, rows):  # In this order, ties go to the first in row-major order.
        places, inside = _regions(edges, x.shape[axis], overlapping, check)
        cells, inside = (
            jnp.take(x, places, axis, mode="clip"),
            inside.reshape(*inside.shape, *[1] * (3 - axis)),
        )
        if kind == "Max":
            x = first_maximum(cells, axis + 1)
        else:
            x = jnp.sum(jnp.where(inside, cells, 0), axis + 1, x.dtype)
            counts *= jnp.sum(inside, 1, x.dtype)
    return lax.div(x, jnp.broadcast_to(counts, x.shape))
