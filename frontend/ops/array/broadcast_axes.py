"""BroadcastGradientArgs: the axes along which each of two shapes is broadcast to meet the other."""

from __future__ import annotations

from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape


def _axes_shapes(first: Operand, second: Operand) -> list[Shape]:
    return [(None,), (None,)]


BroadcastGradientArgs = define(
    "BroadcastGradientArgs(s0: T, s1: T) -> (T, T)",
    shape=_axes_shapes,
    types={"T": INDEX},
    constant=["s0", "s1"],
    gradient=None,
)
