"""Rules for the ops under feature columns."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule
from graphlift.lowering.rows import leaders_of


@rule("Bucketize", folds=True)
def bucketize(xp: Namespace, x: Array, *, boundaries: tuple[float, ...]) -> Array:
    # TensorFlow keeps the boundaries in float32, and puts NaN into the last bucket.
    edges = np.array(boundaries, np.float32)
    x = x if x.dtype == np.float64 else x.astype(np.float32)
    if xp is np:
        return np.searchsorted(edges, x, side="right")
    return len(edges) - xp.sum(x[..., None] < edges, -1)


@rule("SumRepeats")
def sum_repeats(rows: Array, ids: Array) -> Array:
    if ids.size == 0:
        return rows
    flat = jnp.reshape(rows, (ids.size, -1))
    return jnp.zeros_like(flat).at[leaders_of(jnp.ravel(ids))].add(flat).reshape(rows.shape)
