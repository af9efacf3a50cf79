"""The update rules of `contrib.opt`, which are built from ordinary ops."""

from __future__ import annotations

import math
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies, get_default_graph
from graphlift.frontend.ops import state, updates
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import ones_like, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.linalg.measures import norm
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.optimizers.adam import AdamOptimizer, LazyAdamOptimizer
from graphlift.frontend.optimizers.descent import MomentumOptimizer
from graphlift.frontend.optimizers.optimizer import Optimizer


class _Composed(Optimizer):
    """Derives the four hooks from `_step`, which gets `indices` for a sparse gradient."""

    def _step(self, grad: Tensor, var: Any, indices: Tensor | None = None) -> Any:
        raise NotImplementedError

    def _like(self, var: Any, *settings: Any) -> list[Tensor]:
        return [cast(self._call_if_callable(setting), var.dtype.base_dtype) for setting in settings]

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._step(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._step(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._step(grad, handle, indices)

    _resource_apply_dense = _apply_dense  # type: ignore[assignment]


class AdaMaxOptimizer(_Composed):
    """Adam with a decaying maximum in place of the root mean square. A sparse step changes only its rows."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon

    def _get_beta_accumulators(self) -> Any:
        return self._get_non_slot_variable("beta1_power", get_default_graph())

    def _create_slots(self, var_list: list[Any]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", min(var_list, key=lambda var: var.name))
        for var in var_list:
            for slot in "mv":
                self._zeros_slot(var, slot, self._name)

    def _step(self, grad: Tensor, var: Any, indices: Tensor | None = None) -> Any:
        settings = self._lr, self._beta1, self._beta2, self._epsilon, self._get_beta_accumulators()
        rate, beta1, beta2, epsilon, power = self._like(var, *settings)
        targets = var, self.get_slot(var, "m"), self.get_slot(var, "v")
        x, m, v = (convert_to_tensor(t) if indices is None else gather(t, indices) for t in targets)
        m, v = m + (grad - m) * (1 - beta1), elementwise.maximum(beta2 * v, elementwise.abs(grad))
        return group(
            [
                state.assign(target, value)
                if indices is None
                else state.scatter_update(target, indices, value)
                for target, value in zip(targets, (x - rate / (1 - power) * (m / (v + epsilon)), m, v))
            ]
        )

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        power = self._get_beta_accumulators()
        with control_dependencies(update_ops):
            return group(power.assign(power * self._beta1), name=name_scope)


class _BySign(_Composed):
    """Scales each entry of the gradient by whether its sign is that of its moving average."""

    def __init__(
        self, learning_rate: Any, beta: Any, sign_decay_fn: Any, use_locking: bool, name: str
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta, self._sign_decay_fn = learning_rate, beta, sign_decay_fn

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None
    ) -> Operation:
        """`Optimizer.apply_gradients`. `sign_decay_fn(global_step)` weighs the agreement of the signs."""
        self._sign_decay = 1.0 if self._sign_decay_fn is None else self._sign_decay_fn(global_step)
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            self._zeros_slot(var, "m", self._name)

    def _factor(self, agreement: Tensor) -> Tensor:
        raise NotImplementedError

    def _step(self, grad: Tensor, var: Any, indices: Tensor | None = None) -> Any:
        grad = grad if indices is None else convert_to_tensor(IndexedSlices(grad, indices, shape(var)))
        rate, beta, decay = self._like(var, self._lr, self._beta, self._sign_decay)
        slot: Any = self.get_slot(var, "m")
        mean = slot * beta + grad * (1 - beta)
        factor = self._factor(decay * elementwise.sign(grad) * elementwise.sign(mean))
        return group(state.assign(slot, mean), state.assign_sub(var, rate * factor * grad))


class AddSignOptimizer(_BySign):
    """Moves by the gradient times `alpha` plus or minus 1."""

    def __init__(
        self,
        learning_rate: Any = 0.1,
        alpha: Any = 1.0,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, beta, sign_decay_fn, use_locking, name)
        self._alpha = alpha

    def _factor(self, agreement: Tensor) -> Tensor:
        return cast(self._alpha, agreement.dtype) + agreement


class PowerSignOptimizer(_BySign):
    """Moves by the gradient times or over `base`."""

    def __init__(
        self,
        learning_rate: Any = 0.1,
        base: float = math.e,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        super().__init__(learning_rate, beta, sign_decay_fn, use_locking, name)
        self._logbase = math.log(base)

    def _factor(self, agreement: Tensor) -> Tensor:
        return elementwise.exp(self._logbase * agreement)


class LARSOptimizer(MomentumOptimizer):
    """Momentum in which each variable's rate follows the ratio of its norm to its gradient's.

    Variables whose names contain an entry of `skip_list`, and sparse steps, get neither that nor decay.
    """

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any = 0.9,
        weight_decay: Any = 0.0001,
        eeta: Any = 0.001,
        epsilon: Any = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Any = None,
        use_nesterov: bool = False,
    ) -> None:
        if momentum < 0 or weight_decay < 0:
            raise ValueError(f"momentum and weight_decay should be positive: {momentum}, {weight_decay}")
        super().__init__(learning_rate, momentum, False, name, use_nesterov)
        self._weight_decay, self._eeta, self._epsilon, self._skip_list = (
            weight_decay,
            eeta,
            epsilon,
            skip_list,
        )

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        rate, momentum = self._settings_for(var)
        if not any(part in var.name for part in self._skip_list or ()):
            size, slope = norm(var), norm(grad)
            trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
            rate *= where(elementwise.minimum(size, slope) > 0, trust, ones_like(trust))
            grad += self._weight_decay * var
        slot = self.get_slot(var, "momentum")
        step = updates.momentum.dense(
            var, slot, ones_like(rate), rate * grad, momentum, use_nesterov=self._use_nesterov
        )
        return getattr(step, "op", step)

    _resource_apply_dense = _apply_dense  # type: ignore[assignment]


class AdamGSOptimizer(AdamOptimizer):
    """Adam that takes the number of steps so far from `global_step`, and keeps no powers of its own."""

    def __init__(self, global_step: Any = 0, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._global_step = global_step

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        steps = cast(self._global_step, dtypes.float32) + 1
        return self._beta1_t**steps, self._beta2_t**steps

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            for slot in "mv":
                self._zeros_slot(var, slot, self._name)

    _finish = Optimizer._finish


class LazyAdamGSOptimizer(AdamGSOptimizer, LazyAdamOptimizer):
    """`AdamGSOptimizer` whose sparse step changes only the rows that have a gradient."""
