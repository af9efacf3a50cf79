"""Making a tensor larger: padding it, and repeating it or its elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.shaping import broadcast_to, expand_dims, reshape, shape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import reductions, sequences
from graphlift.frontend.ops.math.elementwise import maximum
from graphlift.frontend.ops.math.sorting import searchsorted


def margins(paddings: Operand, count: Size, problem: str) -> list[tuple[Size, Size]] | None:
    """The (before, after) pairs in a matrix that must have `count` rows, if their number is known."""
    rows, _ = shapes.with_rank(
        shapes.merge(paddings.shape, (None, 2), problem="paddings must be a matrix with 2 columns"), 2
    )
    rows = shapes.merge_size(rows, count, problem)
    if rows is None:
        return None
    flat = paddings.ints or (None,) * (2 * rows)
    if any(entry is not None and entry < 0 for entry in flat):
        raise ValueError(f"Paddings must be non-negative, but are {shapes.describe(flat)}")
    return list(zip(flat[::2], flat[1::2]))


def _pad_shape(input: Operand, paddings: Operand, *fill: Operand, mode: str = "CONSTANT") -> Shape:
    for value in fill:
        value.scalar("constant_values")
    pairs = margins(paddings, input.rank, "The first dimension of paddings must be the rank of inputs")
    if pairs is None:
        return None
    sizes = shapes.with_rank(input.shape, len(pairs))
    for length, pair in zip(sizes, pairs):
        widest = max(margin or 0 for margin in pair)
        if mode != "CONSTANT" and length is not None and widest > length - (mode == "REFLECT"):
            bound = "less than" if mode == "REFLECT" else "no greater than"
            raise ValueError(f"paddings must be {bound} the dimension size: {pair} against {length}")
    return tuple(shapes.total([length, *pair]) for length, pair in zip(sizes, pairs))


def _tile_shape(input: Operand, multiples: Operand) -> Shape:
    counts = shapes.sizes_from(multiples, "Expected multiples to be 1-D")
    if counts is None:
        return shapes.unknown_sizes(input.rank)
    sizes = shapes.with_rank(input.shape, len(counts), "Expected multiples to have an entry for each axis")
    return tuple(shapes.product(pair) for pair in zip(sizes, counts))


_PADDING: dict[str, Any] = {"shape": _pad_shape, "types": {"Tpaddings": INDEX}, "constant": ["paddings"]}
Pad = define("Pad(input: T, paddings: Tpaddings) -> T", linear=True, **_PADDING)
PadV2 = define(
    "PadV2(input: T, paddings: Tpaddings, constant_values: T) -> T",
    linear=True,
    frozen=["constant_values"],
    **_PADDING,
)
MirrorPad = define(
    "MirrorPad(input: T, paddings: Tpaddings, *, mode: {'REFLECT', 'SYMMETRIC'}) -> T",
    linear=True,
    **_PADDING,
)
Tile = define(
    "Tile(input: T, multiples: Tmultiples) -> T",
    shape=_tile_shape,
    types={"Tmultiples": INDEX},
    constant=["multiples"],
    known=lambda input, multiples: np.tile(input, multiples.tolist()),
    linear=True,
)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    """`tensor` with `paddings[i] = [before, after]` more elements along each axis `i`.

    They are `constant_values`, or a mirror image without (REFLECT) or with (SYMMETRIC) the edge.
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}")
    if np.isscalar(constant_values) and constant_values == 0:
        return Pad(tensor, paddings, name=name)
    return PadV2(tensor, paddings, constant_values, name=name)


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Tensor:
    """Repeat `input` `multiples[i]` times along each axis `i`."""
    return Tile(input, multiples, name=name)


def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None
) -> Tensor:
    """Each slice along `axis`, or each element, as often in a row as `repeats` says for it or for all."""
    with name_scope(name, "Repeat", [input, repeats]):
        input = reshape(input, [-1]) if axis is None else convert_to_tensor(input, name="data")
        input, axis = expand_dims(input, 0) if input.static.rank == 0 else input, axis or 0
        repeats = cast(repeats, dtypes.int32)
        if repeats.static.rank not in (None, 0, 1):
            raise ValueError(f"repeats must be a scalar or a vector, but has shape {repeats.shape}")
        count = shape(input)[axis]
        if repeats.static.size == 1:  # The result's size then follows from shapes, while building too.
            each = reshape(repeats, [])
            return gather(input, sequences.range(count * each) // maximum(each, 1), axis=axis)
        counts = maximum(broadcast_to(repeats, [count]), 0)
        places = sequences.range(reductions.reduce_sum(counts))
        return gather(input, searchsorted(reductions.cumsum(counts), places, "right"), axis=axis)


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    """For each vector, its values all over the grid that they span. "xy" exchanges the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing parameter must be either 'xy' or 'ij'")
    with name_scope(name, "meshgrid", args):
        vectors, axes = [convert_to_tensor(x) for x in args], list(range(len(args)))
        if indexing == "xy":
            axes[:2] = reversed(axes[:2])
        grid = [size(vectors[axis]) for axis in axes]
        return [
            broadcast_to(reshape(x, [-1 if other == axis else 1 for other in range(len(axes))]), grid)
            for x, axis in zip(vectors, axes)
        ]
