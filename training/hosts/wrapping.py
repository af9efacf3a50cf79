"""The base of the optimizers that change the gradients of another."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.optimizers.optimizer import Optimizer, Pairs


class WrappingOptimizer(Optimizer):
    """Leaves all to `optimizer`, which also holds the slots."""

    def __init__(self, optimizer: Optimizer, use_locking: bool, name: str) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ValueError(f"The optimizer must be a tf.train.Optimizer, but is {optimizer!r}")
        super().__init__(use_locking, name)
        self._optimizer = self._opt = optimizer

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Pairs:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        return self._optimizer.apply_gradients(grads_and_vars, global_step, name)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Any]:
        return self._optimizer.variables()
