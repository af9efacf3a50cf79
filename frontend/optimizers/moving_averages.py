"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.state import assign_add, assign_sub
from graphlift.frontend.optimizers import slots
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import get_variable, get_variable_scope, variable_scope
from graphlift.frontend.variables.variable import Variable, VariableAggregation


def _zeros(name: str, shape: Any, like: Any, collections: Any = None) -> Variable:
    return get_variable(name, shape, like.dtype.base_dtype, Zeros(), trainable=False, collections=collections)


def _unused(name: str) -> str:
    """`name` with the first suffix that is free in the variable scope, unless that scope shares variables."""
    scope = get_variable_scope()
    taken = (
        set() if scope.reuse else {var.op.name for var in scopes.get_collection(GraphKeys.GLOBAL_VARIABLES)}
    )
    candidates = (f"{name}_{i}" if i else name for i in itertools.count())
    return next(candidate for candidate in candidates if f"{scope.name}/{candidate}" not in taken)


def _debiased(variable: Any, value: TensorLike, rate: Tensor) -> Tensor:
    """Advance a hidden average that starts at zero, and divide it by the weight that it has gathered."""
    with variable_scope(variable.op.name), scopes.colocate_with(variable):
        biased = _zeros(_unused("biased"), variable.shape, variable)
        steps = _zeros(_unused("local_step"), [], variable)
        average = assign_sub(biased, (biased - value) * rate)
        return average / (1.0 - (1.0 - rate) ** assign_add(steps, 1))


def assign_moving_average(
    variable: Any, value: TensorLike, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Any:
    """Move `variable` to `decay * variable + (1 - decay) * value`, and return its new value.

    With `zero_debias`, it is instead set to an average of the values alone, in which its start has no weight.
    """
    if replica := scopes.get_default_graph().scopes.replica:
        move = functools.partial(
            assign_moving_average, variable, decay=decay, zero_debias=zero_debias, name=name
        )
        return replica.update(move, variable, value, VariableAggregation.MEAN)
    with scopes.name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        rate = cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype.base_dtype)
        with scopes.colocate_with(variable):
            change = variable - _debiased(variable, value, rate) if zero_debias else (variable - value) * rate
            return assign_sub(variable, change, name=scope)


def weighted_moving_average(
    value: Tensor,
    decay: Any,
    weight: Tensor,
    truediv: bool = True,
    collections: Any = None,
    name: str | None = None,
) -> Tensor:
    """The moving average of `value * weight` over that of `weight`. Computing it advances both."""
    with variable_scope(name, "WeightedMovingAvg", [value, weight, decay]) as scope:
        total = _zeros("value_x_weight", value.shape, value, collections)
        weights = _zeros("weight", weight.shape, weight, collections)
        return (elementwise.truediv if truediv else elementwise.div)(
            assign_moving_average(total, value * weight, decay, zero_debias=False),
            assign_moving_average(weights, weight, decay, zero_debias=False),
            name=scope.name,
        )


class ExponentialMovingAverage:
    """Keeps a shadow variable for each of some variables or tensors.

    A variable's shadow starts at its initial value. A tensor's starts at zero, for which `zero_debias`
    corrects. Given `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias, self._name = decay, num_updates, zero_debias, name
        self._averages: dict[Any, Variable] = {}

    @property
    def name(self) -> str:
        return self._name

    def _create_shadow(self, var: Any) -> Variable:
        if not isinstance(var, Variable):
            return slots.create_zeros_slot(var, self.name, colocate_with_primary=False)
        scopes.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
        return slots.create_slot(var, var.initialized_value(), self.name)

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """The op that advances the averages of `var_list`, by default the trainable variables."""
        var_list = (
            scopes.get_collection(GraphKeys.TRAINABLE_VARIABLES) if var_list is None else list(var_list)
        )
        debiased = set()
        for var in var_list:
            if var.dtype.base_dtype not in dtypes.FLOAT:
                raise TypeError(f"The variables must be half, float, or double: {var.name}")
            if var not in self._averages:
                with scopes.init_scope():
                    self._averages[var] = self._create_shadow(var)
                if self._zero_debias and not isinstance(var, Variable):
                    debiased.add(var)
        with scopes.name_scope(self.name) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                count = cast(self._num_updates, dtypes.float32, name="num_updates")
                decay = elementwise.minimum(decay, (1.0 + count) / (10.0 + count))
            updates = [assign_moving_average(self._averages[v], v, decay, v in debiased) for v in var_list]
            return group(*updates, name=scope)

    def average(self, var: Any) -> Variable | None:
        """The shadow of `var`, if it has one."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        """The name that the shadow of `var` has, or would get."""
        if var in self._averages:
            return self._averages[var].op.name
        return scopes.get_default_graph().unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(self, moving_avg_variables: Iterable[Any] | None = None) -> dict[str, Any]:
        """A Saver's map that loads these variables from their shadows, and all others from themselves.

        By default they are the trainable variables and those that have been averaged.
        """
        if moving_avg_variables is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES
            moving_avg_variables = [var for key in keys for var in scopes.get_collection(key)]
        averaged = {var: self.average_name(var) for var in moving_avg_variables}
        others = {
            v.op.name: v for v in scopes.get_collection(GraphKeys.GLOBAL_VARIABLES) if v not in averaged
        }
        return others | {name: var for var, name in averaged.items()}
