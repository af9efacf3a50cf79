"""`tf.Module`: an object that finds the variables and the modules in its attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph import scopes
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.store import initial_value
from graphlift.frontend.variables.variable import ResourceVariable, Variable


class Trackable:
    """An object that a `Checkpoint` saves by way of the others that it has named."""

    def _tracked(self) -> dict[str, Any]:
        return vars(self).get("_dependencies", {})

    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        named = vars(self).setdefault("_dependencies", {})
        if named.get(name, trackable) is not trackable and not overwrite:
            raise ValueError(f"A Trackable with the name '{name}' is already declared as a dependency.")
        named[name] = trackable
        return trackable


class AutoTrackable(Trackable):
    """A Trackable whose attributes count too."""

    def _tracked(self) -> dict[str, Any]:
        return super()._tracked() | {
            key: value for key, value in vars(self).items() if key != "_dependencies"
        }


def add_variable(
    trackable: Any,
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    trainable: bool = True,
) -> Variable:
    """A new resource variable, which a Checkpoint finds in `trackable` under `name`."""
    if initializer is not None and not callable(initializer) and shape is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    value, _ = initial_value(name, initializer, TensorShape(shape), dtypes.as_dtype(dtype))
    return trackable._track_trackable(ResourceVariable(value, trainable, name=name, dtype=dtype), name)


class Module(AutoTrackable):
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
