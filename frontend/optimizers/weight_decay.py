"""Weight decay that is applied to the variables directly, and not through the gradient."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.state import assign_sub, scatter_update
from graphlift.frontend.optimizers.adam import AdamOptimizer
from graphlift.frontend.optimizers.descent import MomentumOptimizer
from graphlift.frontend.optimizers.optimizer import Optimizer


class DecoupledWeightDecayExtension(Optimizer):
    """Listed before an optimizer among a class's bases, it takes `weight_decay * var` off before each step.

    A sparse step decays only the rows that have a gradient.
    """

    def __init__(self, weight_decay: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight_decay = weight_decay

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
        decay_var_list: Any = None,
    ) -> Operation:
        """`Optimizer.minimize`. Given `decay_var_list`, only those variables decay."""
        pairs = self.compute_gradients(
            loss, var_list, gate_gradients, aggregation_method, colocate_gradients_with_ops, grad_loss
        )
        chosen = {"decay_var_list": decay_var_list} if decay_var_list else {}
        return self.apply_gradients(pairs, global_step=global_step, name=name, **chosen)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        global_step: Any = None,
        name: str | None = None,
        decay_var_list: Any = None,
    ) -> Operation:
        """`Optimizer.apply_gradients`. Given `decay_var_list`, only those variables decay."""
        self._decay_var_list = set(decay_var_list or ())
        return super().apply_gradients(grads_and_vars, global_step=global_step, name=name)

    def _prepare(self) -> None:
        self._weight_decay_tensor = convert_to_tensor(
            self._call_if_callable(self._weight_decay), name="weight_decay"
        )
        super()._prepare()

    def _after_decay(self, var: Any, indices: Tensor | None = None) -> Any:
        if self._decay_var_list and var not in self._decay_var_list:
            return scopes.control_dependencies([])
        # Unlike the other settings, a Python number is not rounded to float32 on its way to float64.
        is_number = isinstance(self._weight_decay, float)
        fraction: Any = self._weight_decay if is_number else cast(self._weight_decay_tensor, var.dtype)
        if indices is None:
            return scopes.control_dependencies([assign_sub(var, fraction * var)])
        rows = gather(var, indices)  # Repeats of an index all write the same row, so it decays once.
        return scopes.control_dependencies([scatter_update(var, indices, rows - fraction * rows)])

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        with self._after_decay(var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        with self._after_decay(handle):
            return super()._resource_apply_dense(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        with self._after_decay(var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        with self._after_decay(handle, indices):
            return super()._resource_apply_sparse(grad, handle, indices)


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> type:
    """A subclass of `base_optimizer` whose constructor takes `weight_decay` first."""

    class OptimizerWithDecoupledWeightDecay(DecoupledWeightDecayExtension, base_optimizer):
        def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
            base_optimizer.__init__(self, *args, **kwargs)
            self._weight_decay = weight_decay

    return OptimizerWithDecoupledWeightDecay


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):
    """Adam with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        AdamOptimizer.__init__(self, learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._weight_decay = weight_decay


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):
    """Momentum with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        MomentumOptimizer.__init__(self, learning_rate, momentum, use_locking, name, use_nesterov)
        self._weight_decay = weight_decay
