"""Adam and its variants."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import updates
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.state import scatter_add
from graphlift.frontend.optimizers.fused import FusedOptimizer, Step


class AdamOptimizer(FusedOptimizer):
    """Moves by the running mean of the gradient over the root of its running mean square, both unbiased.

    A sparse step still decays the moments of every row, and moves every row.
    """

    _HYPERPARAMETERS = {name: f"{name}_t" for name in ("_lr", "_beta1", "_beta2", "_epsilon")}
    _UPDATE = updates.adam
    _NESTEROV = False
    _beta1_t: Tensor
    _beta2_t: Tensor

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        graph = scopes.get_default_graph()
        return self._get_non_slot_variable("beta1_power", graph), self._get_non_slot_variable(
            "beta2_power", graph
        )

    def _create_slots(self, var_list: list[Any]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        powers = [cast(power, var.dtype.base_dtype) for power in self._get_beta_accumulators()]
        values = [*powers, *self._settings_for(var), grad]
        return Step(self._UPDATE, ("m", "v"), values, {"use_nesterov": self._NESTEROV})

    def _apply_sparse_shared(self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Any) -> Any:
        """The sparse step for both kinds of variable. `scatter_add` is for subclasses that override it."""
        return self._build_step(grad, var, indices)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._apply_sparse_shared(grad.values, var, grad.indices, scatter_add)

    def _resource_scatter_add(self, x: Any, i: Tensor, v: Tensor) -> Any:
        return scatter_add(x, i, v)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._apply_sparse_shared(grad, handle, indices, self._resource_scatter_add)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        powers = self._get_beta_accumulators()
        with scopes.control_dependencies(update_ops), scopes.colocate_with(powers[0]):
            advances = [
                power.assign(power * beta, use_locking=self._use_locking)
                for power, beta in zip(powers, (self._beta1_t, self._beta2_t))
            ]
        return group(*update_ops, *advances, name=name_scope)


class LazyAdamOptimizer(AdamOptimizer):
    """Adam whose sparse step changes only the rows that have a gradient, moments included."""

    _UPDATE = updates.lazy_adam


class NadamOptimizer(AdamOptimizer):
    """Adam with Nesterov's momentum."""

    _NESTEROV = True
