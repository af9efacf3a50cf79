"""`BoundedTensorSpec`, with which environments describe their actions and observations."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.data.specs import TensorSpec
from graphlift.frontend.ops.array.shaping import broadcast_static_shape
from graphlift.frontend.tensor_shape import TensorShape


class BoundedTensorSpec(TensorSpec):
    """A TensorSpec with inclusive bounds, which broadcast to its shape."""

    def __init__(self, shape: Any, dtype: Any, minimum: Any, maximum: Any, name: str | None = None) -> None:
        super().__init__(shape, dtype, name)
        self.minimum, self.maximum = self._bound("minimum", minimum), self._bound("maximum", maximum)

    def _bound(self, role: str, value: Any) -> np.ndarray:
        if value is None:
            raise ValueError(f"{role} must be provided")
        bound = np.array(value, self.dtype.numpy)
        try:
            broadcast_static_shape(self.shape, TensorShape(bound.shape))
        except ValueError as error:
            raise ValueError(f"{role} is not compatible with shape: {error}") from None
        bound.flags.writeable = False
        return bound

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> BoundedTensorSpec:
        """`spec` with its own bounds, or else those of its dtype."""
        bounds = getattr(spec, "minimum", spec.dtype.min), getattr(spec, "maximum", spec.dtype.max)
        return cls(spec.shape, spec.dtype, *bounds, name or spec.name)

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, BoundedTensorSpec) and super().__eq__(other)):
            return False
        return np.allclose(self.minimum, other.minimum) and np.allclose(self.maximum, other.maximum)

    __hash__ = TensorSpec.__hash__

    def __repr__(self) -> str:
        return f"Bounded{super().__repr__()[:-1]}, minimum={self.minimum!r}, maximum={self.maximum!r})"
