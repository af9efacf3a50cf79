"""The rule of BroadcastGradientArgs, which only graphs that TensorFlow differentiated have."""

from __future__ import annotations

import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule, sizes


@rule("BroadcastGradientArgs", folds=True)
def broadcast_axes(xp: Namespace, first: Array, second: Array) -> list[Array]:
    rank = max(len(first), len(second))
    padded = [(1,) * (rank - len(x)) + tuple(sizes(x)) for x in (first, second)]
    if any(m != n and 1 not in (m, n) for m, n in zip(*padded)):
        raise ValueError(f"Incompatible shapes: {list(sizes(first))} vs. {list(sizes(second))}")
    same = len(first) == len(second) and padded[0] == padded[1]
    return [np.array([axis for axis, n in enumerate(x) if n == 1 and not same], np.int64) for x in padded]
