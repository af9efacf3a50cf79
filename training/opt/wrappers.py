"""Optimizers that do something more to the variables after another optimizer's step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import control_dependencies, get_collection
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.math.clipping import clip_by_global_norm, clip_by_norm
from graphlift.frontend.optimizers.moving_averages import ExponentialMovingAverage
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.checkpoints.saver_ops import op_list_to_dict
from graphlift.training.hosts.wrapping import WrappingOptimizer


class MovingAverageOptimizer(WrappingOptimizer):
    """Keeps a moving average of each variable that `opt` updates.

    With `sequential_update` the average takes in the value after the step, and otherwise the one before.
    """

    def __init__(
        self,
        opt: Optimizer,
        average_decay: Any = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt, False, "MovingAverageOptimizer")
        self._ema = ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[Any, Any] = {}

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        pairs = list(grads_and_vars)
        step = self._opt.apply_gradients(pairs, global_step, name)
        moved = [var for gradient, var in pairs if gradient is not None]
        with control_dependencies([step] if self._sequential_update else []):
            averaging = self._ema.apply(moved)
        for var in moved:
            self._partners |= {var: self._ema.average(var), self._ema.average(var): var}
        return group(step, averaging, name="train_with_avg")

    def swapping_saver(self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any) -> Saver:
        """A Saver that stores each average under its variable's key, and the variable under the average's."""
        if not self._partners:
            raise RuntimeError("Must call apply_gradients or minimize before creating the swapping_saver")
        var_list = get_collection(GraphKeys.GLOBAL_VARIABLES) if var_list is None else var_list
        keyed = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list)
        listed = {var for entry in keyed.values() for var in (entry if isinstance(entry, list) else [entry])}

        def partner(entry: Any) -> Any:
            if isinstance(entry, list):
                return [partner(part) for part in entry]
            if (other := self._partners.get(entry, entry)) not in listed:
                raise ValueError(f"Variable to swap {other.op.name} is not part of variables to save.")
            return other

        return Saver({key: partner(entry) for key, entry in keyed.items()}, name=name, **kwargs)


class VariableClippingOptimizer(WrappingOptimizer):
    """After each step, limits the norm of each variable in `vars_to_clip_dims` along the axes given there.

    `colocate_clip_ops_with_vars` is a hint.
    """

    def __init__(
        self,
        opt: Optimizer,
        vars_to_clip_dims: Any,
        max_norm: Any,
        use_locking: bool = False,
        colocate_clip_ops_with_vars: bool = False,
        name: str = "VariableClipping",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._axes, self._max_norm = dict(vars_to_clip_dims), max_norm

    def _clipped(self, gradient: Any, var: Any) -> Any:
        axes = list(self._axes[var])
        if not isinstance(gradient, IndexedSlices) or 0 in axes:
            return state.assign(var, clip_by_norm(var.read_value(), self._max_norm, axes))
        # As in TensorFlow, a row that the gradient names twice loses its excess twice.
        rows = gather(var, gradient.indices)
        return state.scatter_sub(var, gradient.indices, rows - clip_by_norm(rows, self._max_norm, axes))

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        pairs = list(grads_and_vars)
        step = self._opt.apply_gradients(pairs, global_step)
        with control_dependencies([step]):
            clips = [self._clipped(g, var) for g, var in pairs if g is not None and var in self._axes]
        return group(step, *clips, name=name or self._name)


def clip_gradients_by_global_norm(gradients_variables: Any, clip_norm: Any = 20.0) -> tuple[list[Any], Any]:
    """(gradient, variable) pairs whose gradients together have at most `clip_norm`, and their norm before."""
    gradients, variables = zip(*gradients_variables)
    clipped, norm = clip_by_global_norm(gradients, clip_norm)
    return list(zip(clipped, variables)), norm
