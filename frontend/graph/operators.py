"""Python's operators on tensors and variables. `frontend.ops.operators` supplies what they build."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift.formats.errors import OperatorNotAllowedInGraphError
from graphlift.frontend.tensor_shape import TensorShape

if TYPE_CHECKING:
    from graphlift.frontend.graph.nodes import Tensor

BUILDERS: dict[str, Callable[..., Tensor]] = {}


def _unary(name: str) -> Callable[[Any], Tensor]:
    return lambda self: BUILDERS[name](self)


def _binary(name: str) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: BUILDERS[name](self, other)


def _yielding(name: str, reflected: str) -> Callable[[Any, Any], Tensor]:
    """An operator that leaves an operand of a class unknown to it to that class's `reflected` one."""

    def forward(self: Any, other: Any) -> Tensor:
        try:
            return BUILDERS[name](self, other)
        except TypeError:
            is_foreign = not isinstance(other, Operators | numbers.Number | Sequence | np.generic)
            if is_foreign and type(other) is not np.ndarray and hasattr(type(other), f"__{reflected}__"):
                return NotImplemented
            raise

    return forward


def _both_ways(name: str) -> tuple[Callable[[Any, Any], Tensor], Callable[[Any, Any], Tensor]]:
    return _yielding(name, f"r{name}"), lambda self, other: BUILDERS[name](other, self)


@dataclasses.dataclass(frozen=True)
class Reference:
    """A hashable stand-in for a tensor or a variable."""

    wrapped: Any

    def deref(self) -> Any:
        """The tensor or the variable."""
        return self.wrapped


class Operators:
    """The base of Tensor and Variable. `==` stays identity, so that both can be keys of a feed."""

    # NumPy then leaves `array * tensor` to the tensor's reflected operator.
    __array_priority__ = 100

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __div__, __rdiv__ = _both_ways("div")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__, __le__, __gt__, __ge__ = map(_yielding, ("lt", "le", "gt", "ge"), ("gt", "ge", "lt", "le"))
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __getitem__ = _binary("getitem")

    @property
    def shape(self) -> TensorShape:
        raise NotImplementedError

    def get_shape(self) -> TensorShape:
        """The static shape."""
        return self.shape

    def experimental_ref(self) -> Reference:
        """A key for dictionaries, for code that also runs where `==` on tensors is an op."""
        return Reference(self)

    def __iter__(self) -> Iterator[Tensor]:
        raise OperatorNotAllowedInGraphError(
            "Tensor objects are only iterable when eager execution is enabled. "
            "In place of iterating over `tf.Tensor`, use tf.unstack or tf.map_fn."
        )

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError(f"Cannot convert a symbolic Tensor ({self}) to a numpy array.")
