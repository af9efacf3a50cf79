"""Loss scaling, which keeps small float16 gradients from becoming zero."""

from __future__ import annotations

import abc
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import init_scope
from graphlift.frontend.modules import Trackable
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group, no_op, with_dependencies
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.reductions import reduce_all
from graphlift.frontend.ops.math.special import is_finite as are_finite
from graphlift.frontend.optimizers.optimizer import Optimizer, Pairs
from graphlift.frontend.variables.variable import ResourceVariable, Variable
from graphlift.training.hosts.wrapping import WrappingOptimizer


def _all_finite(grads: Any) -> Tensor:
    given = [g.values if isinstance(g, IndexedSlices) else g for g in nest.flatten(grads) if g is not None]
    return reduce_all(convert_to_tensor([reduce_all(are_finite(g)) for g in given], dtypes.bool))


class LossScale(Trackable, abc.ABC):
    """A factor for the loss."""

    @abc.abstractmethod
    def __call__(self) -> Tensor:
        """The factor now, a float32 scalar."""

    @abc.abstractmethod
    def update(self, grads: Any) -> tuple[Operation | Tensor, Any]:
        """The op that adapts the factor to these unscaled gradients, and whether they should be applied."""

    @abc.abstractmethod
    def get_config(self) -> dict[str, Any]:
        """The arguments of the constructor."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> LossScale:
        """The inverse of `get_config`."""
        return cls(**config)


class FixedLossScale(LossScale):
    """A factor that never changes."""

    def __init__(self, loss_scale_value: float) -> None:
        if not isinstance(loss_scale_value, int | float) or loss_scale_value < 1:
            raise ValueError(
                f"loss_scale_value must be a Python number of at least 1, not {loss_scale_value!r}"
            )
        self._value = float(loss_scale_value)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._value)

    def update(self, grads: Any) -> tuple[Operation, Any]:
        return no_op(), True

    def get_config(self) -> dict[str, Any]:
        return {"loss_scale_value": self._value}

    def __repr__(self) -> str:
        return f"FixedLossScale({self._value})"


class DynamicLossScale(LossScale):
    """Shrinks at a gradient that is not finite, and grows after `increment_period` steps without one."""

    def __init__(
        self, initial_loss_scale: float = 2**15, increment_period: int = 2000, multiplier: float = 2.0
    ) -> None:
        self.initial_loss_scale, self.multiplier = float(initial_loss_scale), float(multiplier)
        self.increment_period = int(increment_period)
        with init_scope():
            self._current_loss_scale, self._num_good_steps = (
                self._track_trackable(ResourceVariable(value, trainable=False, name=name, dtype=dtype), name)
                for name, value, dtype in (
                    ("current_loss_scale", self.initial_loss_scale, dtypes.float32),
                    ("good_steps", 0, dtypes.int64),
                )
            )

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._current_loss_scale)

    def update(self, grads: Any) -> tuple[Tensor, Any]:
        is_finite = _all_finite(grads)
        scale, steps = self(), self._num_good_steps + 1
        is_due, larger = steps >= self.increment_period, scale * self.multiplier
        grown = where(is_due & are_finite(larger), larger, scale)
        updates = [
            self._current_loss_scale.assign(
                where(is_finite, grown, elementwise.maximum(scale / self.multiplier, 1))
            ),
            self._num_good_steps.assign(steps * cast(is_finite & ~is_due, dtypes.int64)),
        ]
        return with_dependencies(updates, is_finite), is_finite

    def get_config(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("initial_loss_scale", "increment_period", "multiplier")
        }

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.get_config().items())
        return f"DynamicLossScale({settings})"


def get(identifier: Any) -> Any:
    """The LossScale for a number, for "dynamic", or for a LossScale; None for None."""
    if isinstance(identifier, int | float):
        return FixedLossScale(identifier)
    if isinstance(identifier, LossScale | None):
        return identifier
    if identifier == "dynamic":
        return DynamicLossScale()
    raise ValueError(f"Could not interpret loss scale identifier: {identifier}")


def _times(value: Any, factor: Tensor) -> Any:
    if isinstance(value, IndexedSlices):
        return IndexedSlices(_times(value.values, factor), value.indices, value.dense_shape)
    return None if value is None else value * cast(factor, value.dtype.base_dtype)


class MixedPrecisionLossScaleOptimizer(WrappingOptimizer, Trackable):
    """Differentiates the scaled loss, and skips each step that `loss_scale` rejects."""

    def __init__(self, opt: Optimizer, loss_scale: Any) -> None:
        super().__init__(opt, getattr(opt, "_use_locking", False), getattr(opt, "_name", "LossScale"))
        self._loss_scale = get(loss_scale)
        if self._loss_scale is None:
            raise ValueError("loss_scale cannot be None")
        self._track_trackable(self._loss_scale, "loss_scale")

    def compute_gradients(self, loss: Any, *args: Any, **kwargs: Any) -> Pairs:
        scale = self._loss_scale()
        scaled = (lambda: _times(loss(), scale)) if callable(loss) else _times(loss, scale)
        pairs = super().compute_gradients(scaled, *args, **kwargs)
        return [(_times(gradient, 1 / scale), variable) for gradient, variable in pairs]

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        pairs = list(grads_and_vars)
        update, is_sound = self._loss_scale.update([gradient for gradient, _ in pairs])

        def apply() -> Operation:
            return group(self._optimizer.apply_gradients(pairs, global_step, f"{name or self._name}-wrapped"))

        step = apply() if is_sound is True else cond(is_sound, apply, no_op)
        return group(step, update, name=name or self._name)


class LossScaleManager(LossScale):
    """A LossScale under the interface of `contrib.mixed_precision`, which a subclass gives."""

    @abc.abstractmethod
    def get_loss_scale(self) -> Any:
        """The factor now."""

    @abc.abstractmethod
    def update_loss_scale(self, finite_grads: Tensor) -> Any:
        """The op that adapts the factor to whether a step's gradients were all finite."""

    def __call__(self) -> Tensor:
        return convert_to_tensor(self.get_loss_scale())

    def update(self, grads: Any) -> tuple[Operation | Tensor, Any]:
        is_finite = _all_finite(grads)
        return self.update_loss_scale(is_finite), is_finite

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError("A LossScaleManager has no config.")


class FixedLossScaleManager(LossScaleManager):
    """A factor that never changes. Unlike FixedLossScale, it skips a step that is not finite."""

    def __init__(self, loss_scale: float) -> None:
        self._loss_scale = FixedLossScale(loss_scale)()

    def get_loss_scale(self) -> Tensor:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Tensor) -> Operation:
        return no_op()


class ExponentialUpdateLossScaleManager(LossScaleManager):
    """Grows after so many finite steps in a row, and shrinks after so many others since its last change."""

    def __init__(
        self,
        init_loss_scale: float,
        incr_every_n_steps: int,
        decr_every_n_nan_or_inf: int = 2,
        incr_ratio: float = 2,
        decr_ratio: float = 0.8,
    ) -> None:
        self._periods, self._ratios = (incr_every_n_steps, decr_every_n_nan_or_inf), (incr_ratio, decr_ratio)
        create: Any = Variable
        self._loss_scale = create(init_loss_scale, False, name="loss_scale", dtype=dtypes.float32)
        self._num_good_steps, self._num_bad_steps = (
            create(0, False, name=f"{kind}_steps") for kind in ("good", "bad")
        )

    def get_loss_scale(self) -> Any:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Tensor) -> Operation:
        is_finite, scale = convert_to_tensor(finite_grads), self()
        good = (self._num_good_steps + 1) * cast(is_finite, dtypes.int32)
        bad = self._num_bad_steps + cast(~is_finite, dtypes.int32)
        is_due = where(is_finite, good >= self._periods[0], bad >= self._periods[1])
        larger, smaller = scale * self._ratios[0], elementwise.maximum(scale * self._ratios[1], 1)
        changed = where(is_finite, where(are_finite(larger), larger, scale), smaller)
        return group(
            self._loss_scale.assign(where(is_due, changed, scale)),
            self._num_good_steps.assign(where(is_due, 0, good)),
            self._num_bad_steps.assign(where(is_due, 0, bad)),
        )


class LossScaleOptimizer(MixedPrecisionLossScaleOptimizer):
    """The same, for a LossScaleManager."""

    def __init__(self, opt: Optimizer, loss_scale_manager: LossScaleManager) -> None:
        super().__init__(opt, loss_scale_manager)


def enable_mixed_precision_graph_rewrite(opt: Optimizer, loss_scale: Any = "dynamic") -> Optimizer:
    """`opt` with loss scaling. No op changes its precision: `graphlift run --mixed-precision` does that."""
    if isinstance(opt, MixedPrecisionLossScaleOptimizer):
        raise ValueError('"opt" must not already be an instance of a MixedPrecisionLossScaleOptimizer.')
    return MixedPrecisionLossScaleOptimizer(opt, loss_scale)


def disable_mixed_precision_graph_rewrite() -> None:
    """There is no rewrite to undo. As in TensorFlow, an optimizer that scales the loss goes on doing so."""
