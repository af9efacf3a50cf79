"""Pooling by a factor that is no whole number, over regions of two sizes in a random order."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.nn import windows
from graphlift.frontend.ops.random import get_seed, seed_attrs


class FractionallyPooled(NamedTuple):
    """The pooled images, and the bounds of their regions."""

    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def region_count(length: int, ratio: float) -> int:
    """How many regions an axis is cut into. The division is in float32, whose rounding can decide it."""
    return int(np.float32(length) / np.float32(ratio))


def _bounds_shape(length: Operand, *, ratio: float) -> Shape:
    known = length.scalar("length")
    if known is not None and not 0 < region_count(known, ratio) <= known:
        raise ValueError(f"pooling_ratio must be from 1 to the size of its axis, {known}, but is {ratio}")
    return (known and region_count(known, ratio) + 1,)


def _pooled_shape(value: Operand, rows: Operand, columns: Operand) -> Shape:
    batch, _, _, depth = shapes.with_rank(value.shape, 4, "the input")
    return (batch, *(shapes.total([*shapes.with_rank(x.shape, 1), -1]) for x in (rows, columns)), depth)


# Drawing is apart from pooling, which is then a pure function and has the generic gradient.
PoolingBounds = define(
    "PoolingBounds(length: int32, *, ratio: float, pseudo_random: bool, fixed: list[int] = (),"
    " seed: int = 0, seed2: int = 0) -> int64",
    shape=_bounds_shape,
    constant=["length"],
    gradient=None,
    exportable=False,
)
RegionPool = define(
    "RegionPool(value: T, rows: int64, columns: int64, *, kind: {'Max', 'Avg'}, "
    "overlapping: bool = False) -> T",
    shape=_pooled_shape,
    types={"T": (dtypes.float32, dtypes.float64, *dtypes.INDEX)},
)


def _pools(kind: str) -> tuple[Callable[..., FractionallyPooled], ...]:
    def pool(
        value: TensorLike,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> FractionallyPooled:
        """Images shrunk by `pooling_ratio`, which has an entry for each axis.

        The regions are new in each run, unless `deterministic`. If `overlapping`, they share their edges.
        """
        if len(pooling_ratio) != 4:
            raise ValueError(f"pooling_ratio field must specify 4 dimensions, but is {pooling_ratio}")
        if (pooling_ratio[0], pooling_ratio[3]) != (1, 1):
            raise ValueError("Fractional pooling is not supported on the batch nor channel dimension")
        if (seed or seed2) and not deterministic:
            raise ValueError("Both seed and seed2 should be 0 if deterministic is false.")
        fixed = (seed, seed2) if seed or seed2 else (random.SystemRandom().getrandbits(31),)
        with name_scope(name, f"Fractional{kind}Pool", [value]) as scope:
            value = convert_to_tensor(value, name="value")
            shapes.with_rank(value.static.shape, 4, "the input")
            rows, columns = (
                PoolingBounds(
                    shape(value)[axis],
                    ratio=pooling_ratio[axis],
                    pseudo_random=pseudo_random,
                    **({"fixed": (*fixed, axis)} if deterministic else seed_attrs(None)),
                )
                for axis in (1, 2)
            )
            pooled = RegionPool(value, rows, columns, kind=kind, overlapping=overlapping, name=scope)
            return FractionallyPooled(pooled, rows, columns)

    def pool_v2(
        value: TensorLike,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        seed: int = 0,
        name: str | None = None,
    ) -> FractionallyPooled:
        """The same, with one ratio for both axes if need be, and regions that any `seed` but 0 fixes."""
        ratios = windows.per_axis(pooling_ratio, 2, None, "pooling_ratio")
        first, second = get_seed(seed) if seed else (0, 0)
        return pool(value, ratios, pseudo_random, overlapping, bool(seed), first or 0, second or 0, name)

    return pool, pool_v2


fractional_max_pool, fractional_max_pool_v2 = _pools("Max")
fractional_avg_pool, fractional_avg_pool_v2 = _pools("Avg")
