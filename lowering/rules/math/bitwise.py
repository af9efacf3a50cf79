"""Rules for operations on the bits of integers."""

from __future__ import annotations

from graphlift.lowering.registry import Array, Namespace, rule
from graphlift.lowering.rules.math.elementwise import from_namespace

from_namespace({f"Bitwise{name.title()}": f"bitwise_{name}" for name in ("and", "or", "xor")})
from_namespace({"Invert": "invert"})


def _distance(xp: Namespace, y: Array) -> Array:
    return xp.clip(y, 0, 8 * y.dtype.itemsize - 1)


@rule("LeftShift", folds=True)
def left_shift(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.left_shift(x, _distance(xp, y))


@rule("RightShift", folds=True)
def right_shift(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.right_shift(x, _distance(xp, y))
