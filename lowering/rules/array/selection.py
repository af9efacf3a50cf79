"""Rules for choosing between two tensors."""

from __future__ import annotations

from graphlift.frontend.ops.array.selection import by_rows
from graphlift.lowering.registry import Array, Namespace, rule


@rule("Select", folds=True)
def select(xp: Namespace, condition: Array, x: Array, y: Array) -> Array:
    return xp.where(by_rows(condition, x.ndim), x, y)


@rule("SelectV2", folds=True)
def select_v2(xp: Namespace, condition: Array, x: Array, y: Array) -> Array:
    return xp.where(condition, x, y)
