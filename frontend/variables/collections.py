"""The graph's lists of variables, and the ops that initialize or inspect many at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_collection, name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.selection import boolean_mask
from graphlift.frontend.ops.array.shaping import Rank
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.math.elementwise import logical_not
from graphlift.frontend.ops.state import is_variable_initialized


def _listing(key: str) -> Callable[..., list[Any]]:
    def variables(scope: str | None = None) -> list[Any]:
        return get_collection(key, scope)

    variables.__doc__ = f"The collection `{key}`; with `scope`, those whose names start with that pattern."
    return variables


global_variables = _listing(GraphKeys.GLOBAL_VARIABLES)
local_variables = _listing(GraphKeys.LOCAL_VARIABLES)
model_variables = _listing(GraphKeys.MODEL_VARIABLES)
trainable_variables = _listing(GraphKeys.TRAINABLE_VARIABLES)
moving_average_variables = _listing(GraphKeys.MOVING_AVERAGE_VARIABLES)


def variables_initializer(var_list: Sequence[Any], name: str = "init") -> Operation:
    """An op that gives each variable its initial value."""
    return group(*[variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """An op that initializes the global variables that exist now."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that initializes the local variables that exist now."""
    return variables_initializer(local_variables())


def assert_variables_initialized(var_list: Sequence[Any] | None = None) -> Tensor | None:
    """A tensor that fails with FailedPreconditionError if a variable has no value; None if there are none."""
    var_list = global_variables() + local_variables() if var_list is None else var_list
    return stack([Rank(variable) for variable in var_list]) if var_list else None


def report_uninitialized_variables(
    var_list: Sequence[Any] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of the variables that have no value, by default among the global and local ones."""
    var_list = global_variables() + local_variables() if var_list is None else var_list
    with name_scope(name):
        if not var_list:
            return constant([], dtypes.string)
        missing = logical_not(stack([is_variable_initialized(variable) for variable in var_list]))
        return boolean_mask(constant([variable.op.name for variable in var_list]), missing)
