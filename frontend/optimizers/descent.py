"""Gradient descent, with momentum, and scaled by a running average of squared gradients."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import updates
from graphlift.frontend.ops.state import scatter_sub
from graphlift.frontend.optimizers.fused import FusedOptimizer, Step


class GradientDescentOptimizer(FusedOptimizer):
    """Moves each variable by `-learning_rate * gradient`."""

    _HYPERPARAMETERS = {"_learning_rate": "_learning_rate_tensor"}

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        return Step(updates.gradient_descent, (), [*self._settings_for(var), grad])

    # The step is linear in the gradient, so repeated rows need not be summed first.
    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        return scatter_sub(var, grad.indices, grad.values * self._settings_for(var)[0], self._use_locking)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        # Here alone TensorFlow does not round a Python number to float32 on its way to float64.
        is_number = isinstance(self._learning_rate, float)
        rate: Any = self._learning_rate if is_number else self._settings_for(handle)[0]
        return scatter_sub(handle, indices, grad * rate, self._use_locking)


class MomentumOptimizer(FusedOptimizer):
    """Moves along a decaying sum of the gradients. A sparse step leaves other rows and their sums alone."""

    _HYPERPARAMETERS = {"_learning_rate": "_learning_rate_tensor", "_momentum": "_momentum_tensor"}

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        rate, momentum = self._settings_for(var)
        return Step(
            updates.momentum, ("momentum",), [rate, grad, momentum], {"use_nesterov": self._use_nesterov}
        )


class RMSPropOptimizer(FusedOptimizer):
    """Divides the gradient by the root of its running mean square, or with `centered` its variance."""

    _HYPERPARAMETERS = {
        name: f"{name}_tensor" for name in ("_learning_rate", "_decay", "_momentum", "_epsilon")
    }

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum = learning_rate, decay, momentum
        self._epsilon, self._centered = epsilon, centered

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._filled_slot(var, 1.0, "rms", self._name)
            for name in ("mg", "momentum") if self._centered else ("momentum",):
                self._zeros_slot(var, name, self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        values = [*self._settings_for(var), grad]
        if self._centered:
            return Step(updates.centered_rms_prop, ("mg", "rms", "momentum"), values)
        return Step(updates.rms_prop, ("rms", "momentum"), values)


class AdadeltaOptimizer(FusedOptimizer):
    """Scales the gradient by the ratio of the running sizes of past changes and of past gradients."""

    _HYPERPARAMETERS = {name: f"{name}_t" for name in ("_lr", "_rho", "_epsilon")}

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._rho, self._epsilon = learning_rate, rho, epsilon

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._zeros_slot(var, "accum", self._name)
            self._zeros_slot(var, "accum_update", self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        return Step(updates.adadelta, ("accum", "accum_update"), [*self._settings_for(var), grad])
