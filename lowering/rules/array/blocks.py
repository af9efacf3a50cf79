"""Rules for moving blocks between space, depth and batch."""

from __future__ import annotations

import math

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import zero


@rule("SpaceToDepth", folds=True)
def space_to_depth(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    depth_axis, b = data_format.index("C"), block_size
    x = xp.moveaxis(x, depth_axis, 3)
    n, h, w, c = x.shape
    x = x.reshape(n, h // b, b, w // b, b, c).swapaxes(2, 3).reshape(n, h // b, w // b, b * b * c)
    return xp.moveaxis(x, 3, depth_axis)


@rule("DepthToSpace", folds=True)
def depth_to_space(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    depth_axis, b = data_format.index("C"), block_size
    x = xp.moveaxis(x, depth_axis, 3)
    n, h, w, c = x.shape
    x = x.reshape(n, h, w, b, b, c // b**2).swapaxes(2, 3).reshape(n, h * b, w * b, c // b**2)
    return xp.moveaxis(x, 3, depth_axis)


@rule("SpaceToBatchND", folds=True)
def space_to_batch(xp: Namespace, x: Array, block_shape: Array, paddings: Array, *, T: DType) -> Array:
    blocks = sizes(block_shape)
    count = len(blocks)
    rest = x.shape[count + 1 :]
    x = xp.pad(x, [[0, 0], *paddings.tolist(), *[[0, 0]] * len(rest)], constant_values=zero(T))
    batch, space = x.shape[0], [n // block for n, block in zip(x.shape[1:], blocks)]
    x = x.reshape(batch, *(n for pair in zip(space, blocks) for n in pair), *rest)
    x = xp.moveaxis(x, range(2, 2 * count + 1, 2), range(count))
    return x.reshape(batch * math.prod(blocks), *space, *rest)


@rule("BatchToSpaceND", folds=True)
def batch_to_space(xp: Namespace, x: Array, block_shape: Array, crops: Array) -> Array:
    blocks = sizes(block_shape)
    count = len(blocks)
    batch, rest = x.shape[0] // math.prod(blocks), x.shape[count + 1 :]
    space = [n * block for n, block in zip(x.shape[1:], blocks)]
    x = xp.moveaxis(x.reshape(*blocks, batch, *x.shape[1:]), range(count), range(2, 2 * count + 1, 2))
    kept = (slice(before, n - after) for n, (before, after) in zip(space, crops.tolist()))
    return x.reshape(batch, *space, *rest)[(slice(None), *kept)]
