"""`tf.Module`: an object that finds the variables and the modules in its attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph import scopes
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.variables.variable import Variable


class Trackable:
    """An object whose variables, and those of the objects in its attributes, a `Checkpoint` saves."""


class Module(Trackable):
    """A named part of a model."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        elif not name.isidentifier():
            raise ValueError(f"{name!r} is not a valid module name: it must be a Python identifier.")
        self._name = name
        with scopes.name_scope(name) as self._scope_name:
            pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> scopes.name_scope:
        return scopes.name_scope(self._scope_name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a method so that it runs in its module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _held(self) -> list[Any]:
        """The values in its attributes, by name, and then those of each module or layer among them."""
        found: dict[int, Any] = {id(self): self}

        def visit(values: list[Any]) -> None:
            new = {id(value): value for value in values if id(value) not in found}
            found.update(new)
            for value in new.values():
                if isinstance(value, Module | Layer):
                    visit(value.weights if isinstance(value, Layer) else nest.flatten(vars(value)))

        visit(nest.flatten(vars(self)))
        return list(found.values())[1:]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(value for value in self._held() if isinstance(value, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        return tuple(value for value in self._held() if isinstance(value, Module))
