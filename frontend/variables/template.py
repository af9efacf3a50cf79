"""Templates: functions that make their variables at the first call, and share them at later ones."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import get_collection, get_collection_ref
from graphlift.frontend.variables.scope import VariableScope, pure_variable_scope, unused_name, variable_scope


def _collected(key: str) -> property:
    return property(lambda self: get_collection(key, self.variable_scope_name) if self._called else [])


class Template:
    """A function that always runs in one variable scope."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: Any = None,
    ) -> None:
        if name is None:
            raise ValueError("name cannot be None.")
        self.name, self.func, self._unique_name, self._custom_getter = name, func, unique_name, custom_getter
        self.variable_scope: VariableScope | None = None
        self._called = False
        if create_scope_now:
            with pure_variable_scope(unique_name or unused_name(name), custom_getter=custom_getter) as scope:
                self.variable_scope = scope

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            entered = variable_scope(self._unique_name, self.name, custom_getter=self._custom_getter)
        else:
            entered = variable_scope(self.variable_scope, reuse=self._called)
        trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count, was_called = len(trainable), self._called
        with entered as scope:
            self.variable_scope = self.variable_scope or scope
            result = self.func(*args, **kwargs)
        self._called = True
        if was_called and len(trainable) > count:
            raise ValueError(
                "Trainable variable created when calling a template after the first time, "
                f"perhaps by tf.Variable in place of tf.get_variable: {trainable[count:]}"
            )
        return result

    @property
    def variable_scope_name(self) -> str | None:
        scope = self.variable_scope
        return None if scope is None else scope.name and scope.name.rstrip("/") + "/"

    @property
    def variables(self) -> list[Any]:
        return self.global_variables + self.local_variables

    @property
    def non_trainable_variables(self) -> list[Any]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.global_variables if variable not in trainable]

    global_variables = _collected(GraphKeys.GLOBAL_VARIABLES)
    local_variables = _collected(GraphKeys.LOCAL_VARIABLES)
    trainable_variables = trainable_weights = _collected(GraphKeys.TRAINABLE_VARIABLES)
    weights, non_trainable_weights = variables, non_trainable_variables
    var_scope = property(lambda self: self.variable_scope)


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """`func_` with `kwargs` bound, wrapped so that all of its calls share their variables."""
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, create_scope_now_, unique_name_, custom_getter_)
