"""Views of a variable, whole or some distinct rows of it, through which one formula updates either."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from graphlift.lowering.cells import Cell
from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check
from graphlift.lowering.rules.array.indices import position

_BUCKETS_PER_INDEX = 8


class Selection(NamedTuple):
    """The rows to read, and the same with all but one of each repeated index put past the end, to write."""

    read: Array
    write: Array


class Whole(NamedTuple):
    """All of a variable."""

    cell: Cell

    @property
    def value(self) -> Array:
        return jnp.asarray(self.cell.value)

    def assign(self, new: Array) -> None:
        self.cell.assign(new)

    def add(self, change: Array) -> None:
        self.cell.assign(self.value + change)


class Rows(NamedTuple):
    """Some rows of a variable.

    `value` gathers anew after a write, so nothing keeps the old table alive and XLA updates it in place.
    `add` is cheaper than `assign` of a sum, since it needs no gather.
    """

    cell: Cell
    selection: Selection

    @property
    def value(self) -> Array:
        return jnp.take(self.cell.value, self.selection.read, axis=0, mode="clip")

    def assign(self, new: Array) -> None:
        self.cell.scatter(self.selection.write, new, "set")

    def add(self, change: Array) -> None:
        self.cell.scatter(self.selection.write, change, "add")


Part = Whole | Rows


def leaders_of(indices: Array) -> Array:
    """For each index, the position of one fixed occurrence of its value.

    Each round hashes the indices that have no leader yet. The first in a bucket leads all that equal it, and
    the others try again with another modulus. This takes a few rounds of scratch space in proportion to
    the indices, and is several times faster on a CPU than XLA's sort.
    """
    count = indices.shape[0]
    positions, buckets = jnp.arange(count, dtype=jnp.int32), _BUCKETS_PER_INDEX * count

    def settle(state: tuple[Array, Array]) -> tuple[Array, Array]:
        leaders, modulus = state
        bucket = jnp.where(leaders < 0, indices % modulus, buckets)
        firsts = jnp.full(buckets, count, jnp.int32).at[bucket].min(positions, mode="drop")
        first = jnp.take(firsts, bucket, mode="clip")
        matches = (leaders < 0) & (jnp.take(indices, first, mode="clip") == indices)
        return jnp.where(matches, first, leaders), modulus - 1

    start = jnp.full(count, -1, jnp.int32), jnp.asarray(buckets, indices.dtype)
    return lax.while_loop(lambda state: (state[0] < 0).any(), settle, start)[0]


def sum_repeats(
    table: Cell, indices: Array, rows: Array, check: Check, options: Options
) -> tuple[Selection, Array]:
    """Check `indices`, and add the `rows` of each repeated index into one of them, keeping the shape.

    Where a gather gives zeros for an index out of range, its row is dropped.
    """
    indices, rows = jnp.asarray(indices), jnp.asarray(rows)
    count, limit = indices.shape[0], table.value.shape[0]
    if count == 0:
        return Selection(indices, indices), rows
    outside = (indices < 0) | (indices >= limit)
    if options.gather_zeros:
        indices = jnp.where(outside, limit, indices)
    else:
        culprit = position(jnp, outside.ravel())
        check(~outside.any(), f"indices[{{}}] = {{}} is not in [0, {limit})", culprit, indices[culprit])
    leaders = leaders_of(indices)
    leads = leaders == jnp.arange(count, dtype=jnp.int32)
    sums = rows.at[jnp.where(leads, count, leaders)].add(rows, mode="drop")
    return Selection(indices, jnp.where(leads, indices, limit)), sums
