"""Tables of functions that are chosen by the classes of their arguments."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


class ClassTable(dict[tuple[type, ...], Function]):
    """The implementations of one operation, each under a tuple of classes."""

    def __init__(self, operation: str) -> None:
        self._operation = operation

    def register(self, *classes: type) -> Callable[[Function], Function]:
        """A decorator for the function that serves these classes and their subclasses."""

        def decorate(function: Function) -> Function:
            if not callable(function):
                raise TypeError(f"The {self._operation} function must be callable, received: {function}")
            if classes in self:
                names = ", ".join(kind.__name__ for kind in classes)
                raise ValueError(
                    f"{self._operation}({names}) has already been registered to: {self[classes]}"
                )
            self[classes] = function
            return function

        return decorate

    def nearest(self, *classes: type) -> Any:
        """The function whose classes are the fewest steps of inheritance away, or None."""
        chains = itertools.product(*(enumerate(kind.__mro__) for kind in classes))
        keys = (tuple(kind for _, kind in c) for c in sorted(chains, key=lambda c: sum(i for i, _ in c)))
        return next((self[key] for key in keys if key in self), None)

    def __call__(self, *operands: Any) -> Any:
        return self.nearest(*map(type, operands))(*operands)
