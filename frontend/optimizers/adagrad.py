"""Adagrad, and the optimizers that add L1 and L2 penalties to it or to gradient descent."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import updates
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.optimizers.fused import FusedOptimizer, Step

_PENALIZED = {
    name: f"{name}_tensor"
    for name in ("_learning_rate", "_l1_regularization_strength", "_l2_regularization_strength")
}


def _positive(name: str, value: float) -> float:
    if value <= 0:
        raise ValueError(f"{name} must be positive: {value}")
    return value


def _not_negative(name: str, value: float) -> float:
    if value < 0:
        raise ValueError(f"{name} {value:f} needs to be positive or zero")
    return value


class AdagradOptimizer(FusedOptimizer):
    """Divides the gradient by the root of the sum of all squared gradients so far."""

    _HYPERPARAMETERS = {"_learning_rate": "_learning_rate_tensor"}
    _UPDATE = updates.adagrad

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = _positive("initial_accumulator_value", initial_accumulator_value)

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        return Step(self._UPDATE, ("accumulator",), [*self._settings_for(var), grad])


class ProximalAdagradOptimizer(AdagradOptimizer):
    """Adagrad, after whose step the penalties pull the variable towards zero."""

    _HYPERPARAMETERS = _PENALIZED
    _UPDATE = updates.proximal_adagrad

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        super().__init__(learning_rate, initial_accumulator_value, use_locking, name)
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength


class ProximalGradientDescentOptimizer(FusedOptimizer):
    """Gradient descent, after whose step the penalties pull the variable towards zero."""

    _HYPERPARAMETERS = _PENALIZED

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        return Step(updates.proximal_gradient_descent, (), [*self._settings_for(var), grad])


class AdagradDAOptimizer(FusedOptimizer):
    """Dual averaging: sets each variable from the sums of its gradients and of their squares."""

    _HYPERPARAMETERS = _PENALIZED

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._global_step = learning_rate, global_step
        self._initial_gradient_squared_accumulator_value = _positive(
            "initial_gradient_squared_accumulator_value", initial_gradient_squared_accumulator_value
        )
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _create_slots(self, var_list: list[Any]) -> None:
        start = self._initial_gradient_squared_accumulator_value
        for var in var_list:
            self._zeros_slot(var, "gradient_accumulator", self._name)
            self._filled_slot(var, start, "gradient_squared_accumulator", self._name)

    def _prepare(self) -> None:
        super()._prepare()
        self._global_step_on_worker = identity(self._global_step) + 1

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        slots = "gradient_accumulator", "gradient_squared_accumulator"
        return Step(updates.adagrad_da, slots, [grad, *self._settings_for(var), self._global_step_on_worker])


class FtrlOptimizer(FusedOptimizer):
    """Follow the regularized leader. Shrinkage acts on the gradient, the other penalties on the variable."""

    _HYPERPARAMETERS = _PENALIZED | {
        name: f"{name}_tensor" for name in ("_l2_shrinkage_regularization_strength", "_learning_rate_power")
    }

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        super().__init__(use_locking, name)
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power {learning_rate_power:f} needs to be negative or zero")
        self._learning_rate, self._learning_rate_power = learning_rate, learning_rate_power
        self._initial_accumulator_value = _not_negative(
            "initial_accumulator_value", initial_accumulator_value
        )
        self._l1_regularization_strength = _not_negative(
            "l1_regularization_strength", l1_regularization_strength
        )
        self._l2_regularization_strength = _not_negative(
            "l2_regularization_strength", l2_regularization_strength
        )
        self._l2_shrinkage_regularization_strength = _not_negative(
            "l2_shrinkage_regularization_strength", l2_shrinkage_regularization_strength
        )
        self._accum_name, self._linear_name = accum_name, linear_name

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accum", self._accum_name or self._name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        rate, l1, l2, shrinkage, power = self._settings_for(var)
        if self._l2_shrinkage_regularization_strength > 0:
            return Step(updates.ftrl_v2, ("accum", "linear"), [grad, rate, l1, l2, shrinkage, power])
        return Step(updates.ftrl, ("accum", "linear"), [grad, rate, l1, l2, power])
