"""Constraints: projections that an optimizer applies to a variable after each step."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.keras.state import epsilon
from graphlift.frontend.layers.by_name import made
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.math.elementwise import sqrt, square
from graphlift.frontend.ops.math.reductions import reduce_sum


class Constraint:
    """The base. A subclass defines `__call__`."""

    def __call__(self, w: Any) -> Any:
        return w

    def get_config(self) -> dict[str, Any]:
        """The arguments that make an equal constraint."""
        return dict(vars(self))


class NonNeg(Constraint):
    """Zeroes the negative entries."""

    def __call__(self, w: Any) -> Any:
        return w * cast(w >= 0, w.dtype)


class UnitNorm(Constraint):
    """Scales to a norm of 1 along `axis`."""

    def __init__(self, axis: Any = 0) -> None:
        self.axis = axis

    def _wanted(self, norms: Any) -> Any:
        return 1.0

    def __call__(self, w: Any) -> Any:
        norms = sqrt(reduce_sum(square(w), self.axis, keepdims=True))
        return w * (self._wanted(norms) / (epsilon() + norms))


class MaxNorm(UnitNorm):
    """Scales down to a norm of at most `max_value` along `axis`."""

    def __init__(self, max_value: Any = 2, axis: Any = 0) -> None:
        self.max_value, self.axis = max_value, axis

    def _wanted(self, norms: Any) -> Any:
        return clip_by_value(norms, 0, self.max_value)


class MinMaxNorm(UnitNorm):
    """Moves the norm along `axis` a share `rate` of the way into a range."""

    def __init__(self, min_value: Any = 0.0, max_value: Any = 1.0, rate: Any = 1.0, axis: Any = 0) -> None:
        self.min_value, self.max_value, self.rate, self.axis = min_value, max_value, rate, axis

    def _wanted(self, norms: Any) -> Any:
        return self.rate * clip_by_value(norms, self.min_value, self.max_value) + (1 - self.rate) * norms


max_norm, min_max_norm, non_neg, unit_norm = MaxNorm, MinMaxNorm, NonNeg, UnitNorm
_BY_NAME = {
    name: kind for name, kind in globals().items() if isinstance(kind, type) and issubclass(kind, Constraint)
}


def get(identifier: Any) -> Any:
    """The constraint of this name, or of this `class_name` and `config`. None and callables pass."""
    return made(_BY_NAME, "constraint", identifier)
