"""FusedOptimizer: the base of the optimizers whose step on a variable is one op of `ops.updates`."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.updates import Update
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.frontend.optimizers.slots import filled_like
from graphlift.frontend.variables.initializers import Constant


class Step(NamedTuple):
    """An op, with the slots that it takes and its other operands and attributes, in order, after them."""

    update: Update
    slots: tuple[str, ...]
    values: list[Any]
    attrs: dict[str, bool] = {}


class FusedOptimizer(Optimizer):
    """Derives the dense and sparse hooks, for both kinds of variable, from `_describe_step`."""

    _HYPERPARAMETERS: ClassVar[dict[str, str]] = {}
    """The attribute that holds each setting, and the one in which `_prepare` leaves its tensor.
    Users' subclasses read both, so they have TensorFlow's names."""

    def _describe_step(self, grad: Tensor, var: Any) -> Step:
        raise NotImplementedError

    def _prepare(self) -> None:
        for source, target in self._HYPERPARAMETERS.items():
            name = "learning_rate" if source == "_lr" else source.lstrip("_")
            setattr(self, target, convert_to_tensor(self._call_if_callable(getattr(self, source)), name=name))

    def _settings_for(self, var: Any) -> list[Tensor]:
        """The hyperparameters, in their order, in the dtype of `var`."""
        return [cast(getattr(self, name), var.dtype.base_dtype) for name in self._HYPERPARAMETERS.values()]

    def _filled_slot(self, var: Any, value: float, slot_name: str, op_name: str) -> None:
        dtype = var.dtype.base_dtype
        initializer = filled_like(var, Constant(value), dtype)
        self._get_or_make_slot_with_initializer(var, initializer, var.shape, dtype, slot_name, op_name)

    def _build_step(self, grad: Tensor, var: Any, indices: Tensor | None = None) -> Any:
        update, slots, values, attrs = self._describe_step(grad, var)
        operands = [var, *(self.get_slot(var, name) for name in slots), *values]
        if indices is None:
            result = update.dense(*operands, use_locking=self._use_locking, **attrs)
        else:
            result = update.summed(*operands, indices, use_locking=self._use_locking, **attrs)
        return getattr(result, "op", result)

    def _sums_repeats(self) -> bool:
        """Whether the sparse hooks are all ours. One that a user wrote counts on distinct indices."""
        hooks = "_apply_sparse", "_resource_apply_sparse", "_apply_sparse_shared"
        foreign = [cls for cls in type(self).__mro__ if not cls.__module__.startswith(f"{__package__}.")]
        return not any(name in vars(owner) for owner in (self, *foreign) for name in hooks)

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._build_step(grad, var)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._build_step(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._build_step(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._build_step(grad, handle, indices)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        apply = self._apply_sparse if self._sums_repeats() else super()._apply_sparse_duplicate_indices
        return apply(grad, var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        if self._sums_repeats():
            return self._resource_apply_sparse(grad, handle, indices)
        return super()._resource_apply_sparse_duplicate_indices(grad, handle, indices)
