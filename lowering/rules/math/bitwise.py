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


@rule("PopulationCount", folds=True)
def population_count(xp: Namespace, x: Array) -> Array:
    return xp.bitwise_count(x.astype(f"uint{8 * x.dtype.itemsize}"))  # NumPy would count in |x|.
