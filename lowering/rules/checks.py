"""The rule that checks for NaN and infinity."""

from __future__ import annotations

from graphlift.lowering.registry import Array, Check, Namespace, rule


@rule("CheckNumerics", folds=True)
def check_numerics(xp: Namespace, x: Array, *, message: str, check: Check) -> Array:
    def describe(*found: Array) -> str:
        kinds = " and ".join(kind for kind, present in zip(("Inf", "NaN"), found) if present)
        return f"{message} : Tensor had {kinds} values"

    has_inf, has_nan = xp.isinf(x).any(), xp.isnan(x).any()
    check(~(has_inf | has_nan), describe, has_inf, has_nan)
    return x
