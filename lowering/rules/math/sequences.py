"""Rules for evenly spaced numbers."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.ops.math.sequences import range_values
from graphlift.lowering.registry import Array, Namespace, rule


@rule("Range", folds=True)
def range_(xp: Namespace, start: Array, limit: Array, delta: Array, *, Tidx: DType) -> Array:
    bounds = [bound.item() for bound in (start, limit, delta)]
    if all(isinstance(bound, int | float | np.generic) for bound in bounds):
        return range_values(*(np.array(bound, Tidx.numpy) for bound in bounds))
    return jnp.arange(
        bounds[0], bounds[1], bounds[2], dtype=Tidx.numpy
    )  # A bound is one of an export's symbolic sizes.


@rule("LinSpace", folds=True)
def linspace(xp: Namespace, start: Array, stop: Array, num: Array) -> Array:
    last = num.item() - 1
    if last == 0:
        return xp.reshape(start, 1)
    step = (stop - start) / xp.asarray(last, start.dtype)
    return xp.concatenate([start + step * xp.arange(last).astype(start.dtype), xp.reshape(stop, 1)])
