"""Rules for joining tensors."""

from __future__ import annotations

from graphlift.lowering.registry import Array, Namespace, rule


@rule("Pack", folds=True)
def pack(xp: Namespace, values: list[Array], *, axis: int) -> Array:
    return xp.stack(values, axis)


@rule("ConcatV2", folds=True)
def concat(xp: Namespace, values: list[Array], axis: Array) -> Array:
    return xp.concatenate(values, axis.item())
