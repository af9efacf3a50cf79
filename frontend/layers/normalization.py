"""Batch normalization."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.shapes import wrap_axis
from graphlift.frontend.layers.base import Layer, functional
from graphlift.frontend.layers.core import ZEROS
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.cond import smart_cond, smart_constant_value
from graphlift.frontend.ops.nn import normalization
from graphlift.frontend.ops.state import assign_sub
from graphlift.frontend.variables.initializers import Ones
from graphlift.frontend.variables.scope import arguments

_ONES = Ones()


class BatchNormalization(Layer):
    """Normalizes by the batch's statistics in training, else by moving averages that UPDATE_OPS keep."""

    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = ZEROS,
        gamma_initializer: Any = _ONES,
        moving_mean_initializer: Any = ZEROS,
        moving_variance_initializer: Any = _ONES,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: Any = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        vars(self).update(arguments(locals(), "kwargs"))
        if renorm or virtual_batch_size or adjustment:
            raise NotImplementedError("BatchNormalization has no renorm, virtual_batch_size or adjustment.")
        super().__init__(trainable, name, **kwargs)
        self.axis, self.momentum, self.epsilon, self.center, self.scale, self.fused = (
            axis,
            momentum,
            epsilon,
            center,
            scale,
            fused,
        )

    def build(self, input_shape: Any) -> None:
        sizes = input_shape.as_list()
        self.axis = [wrap_axis(axis, len(sizes)) for axis in nest.flatten(self.axis)]
        self.fused = self.fused is not False and len(sizes) == 4 and self.axis in ([1], [3])
        self._spread = [size if axis in self.axis else 1 for axis, size in enumerate(sizes)]
        self._sizes = [sizes[self.axis[0]]] if len(self.axis) == 1 else self._spread
        self._real = "float32" if self.dtype in ("float16", "bfloat16") else self.dtype

        def weight(role: str, trainable: bool) -> Any:
            options = {
                key: getattr(self, f"{role}_{key}", None)
                for key in ("initializer", "regularizer", "constraint")
            }
            return self.add_weight(role, self._sizes, self._real, trainable=trainable, **options)

        self.gamma = weight("gamma", True) if self.scale else None
        self.beta = weight("beta", True) if self.center else None
        self.moving_mean, self.moving_variance = (
            weight("moving_mean", False),
            weight("moving_variance", False),
        )
        self.built = True

    def _normalized(self, x: Any, training: bool) -> tuple[Any, ...]:
        """The result, and the statistics towards which the moving ones go."""
        mean, variance = convert_to_tensor(self.moving_mean), convert_to_tensor(self.moving_variance)
        if self.fused:
            gamma = self.gamma if self.scale else _ONES(self._sizes, self._real)
            beta = self.beta if self.center else ZEROS(self._sizes, self._real)
            given = (None, None) if training else (mean, variance)
            layout = "NCHW" if self.axis == [1] else "NHWC"
            y, *found = normalization.fused_batch_norm(x, gamma, beta, *given, self.epsilon, layout, training)
            return (y, *found) if training else (y, mean, variance)
        wide = cast(x, self._real)
        if training:
            others = [axis for axis in range(len(self._spread)) if axis not in self.axis]
            mean, variance = (reshape(m, self._sizes) for m in normalization.moments(wide, others))
        spread = [
            None if p is None else reshape(p, self._spread) for p in (mean, variance, self.beta, self.gamma)
        ]
        return cast(normalization.batch_normalization(wide, *spread, self.epsilon), x.dtype), mean, variance

    def call(self, inputs: Any, training: Any = False) -> Any:
        x, training = convert_to_tensor(inputs), False if training is None else training
        y, *found = smart_cond(
            training, lambda: self._normalized(x, True), lambda: self._normalized(x, False)
        )
        if smart_constant_value(training) is not False:
            rate = cast(1.0 - self.momentum, self._real)
            for moving, value in zip((self.moving_mean, self.moving_variance), found):
                self.add_update(assign_sub(moving, (moving - value) * rate, name="AssignMovingAvg"))
        return y


batch_normalization = functional(BatchNormalization, training_before="trainable")
