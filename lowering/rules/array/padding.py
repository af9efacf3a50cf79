"""Rules for padding and tiling."""

from __future__ import annotations

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import zero


@rule("PadV2", folds=True)
def pad_with(xp: Namespace, x: Array, paddings: Array, value: Array) -> Array:
    return xp.pad(x, paddings.tolist(), constant_values=value) if x.ndim else x


@rule("Pad", folds=True)
def pad(xp: Namespace, x: Array, paddings: Array, *, T: DType) -> Array:
    return pad_with(xp, x, paddings, zero(T))


@rule("MirrorPad", folds=True)
def mirror_pad(xp: Namespace, x: Array, paddings: Array, *, mode: str) -> Array:
    edge = int(mode == "REFLECT")
    for axis, (before, after) in enumerate(paddings.tolist()):
        if before != 0 or after != 0:
            head, end = (slice(None),) * axis, x.shape[axis] - edge
            first, last = x[(*head, slice(edge, edge + before))], x[(*head, slice(end - after, end))]
            x = xp.concatenate([xp.flip(first, axis), x, xp.flip(last, axis)], axis)
    return x


@rule("Tile", folds=True)
def tile(xp: Namespace, x: Array, multiples: Array) -> Array:
    return xp.tile(x, sizes(multiples))
