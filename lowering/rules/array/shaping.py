"""Rules for reading and changing shapes."""

from __future__ import annotations

import math

import numpy as np

from graphlift.frontend.graph.defining.shapes import broadcast
from graphlift.lowering.registry import Array, Namespace, rule, sizes


@rule("Shape", folds=True)
def shape(xp: Namespace, x: Array) -> Array:
    return np.array(x.shape, object)


@rule("Size", folds=True)
def size(xp: Namespace, x: Array) -> Array:
    return np.array(math.prod(x.shape), object)


@rule("Rank", folds=True)
def rank(xp: Namespace, x: Array) -> Array:
    return np.array(x.ndim)


@rule("Reshape", folds=True)
def reshape(xp: Namespace, x: Array, shape: Array) -> Array:
    target = sizes(shape)
    if 0 in target and -1 in target:
        missing = math.prod(n for n in x.shape if n != 0) // math.prod(n for n in target if n not in (0, -1))
        target = tuple(missing if n == -1 else n for n in target)
    return xp.reshape(x, target)


@rule("ExpandDims", folds=True)
def expand_dims(xp: Namespace, x: Array, axis: Array) -> Array:
    return xp.expand_dims(x, axis.item())


@rule("Squeeze", folds=True)
def squeeze(xp: Namespace, x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    # JAX takes a symbolic size for unequal to 1, but refuses to say that it is larger unless that is assumed.
    axes = {axis % x.ndim for axis in squeeze_dims} or {axis for axis, n in enumerate(x.shape) if 1 <= n < 2}
    return xp.squeeze(x, tuple(axes))


@rule("Fill", folds=True)
def fill(xp: Namespace, dims: Array, value: Array) -> Array:
    return xp.broadcast_to(value.reshape(()), sizes(dims))


@rule("BroadcastTo", folds=True)
def broadcast_to(xp: Namespace, x: Array, shape: Array) -> Array:
    return xp.broadcast_to(x, sizes(shape))


@rule("BroadcastArgs", folds=True)
def broadcast_args(xp: Namespace, first: Array, second: Array) -> Array:
    return np.array(broadcast(sizes(first), sizes(second)), object)
