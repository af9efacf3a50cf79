"""Batch normalization."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import wrap_axis
from graphlift.frontend.layers.base import InputSpec, Layer, functional
from graphlift.frontend.layers.by_name import resolved
from graphlift.frontend.layers.core import ZEROS
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import ones_like, reshape, shape, size, zeros_like
from graphlift.frontend.ops.basic import cast, stop_gradient
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.control.cond import smart_cond, smart_constant_value
from graphlift.frontend.ops.math.elementwise import maximum, minimum, sqrt
from graphlift.frontend.ops.math.reductions import reduce_mean
from graphlift.frontend.ops.nn import normalization
from graphlift.frontend.ops.state import assign, assign_sub
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import Ones
from graphlift.frontend.variables.scope import arguments
from graphlift.frontend.variables.variable import VariableAggregation

_ONES = Ones()


def _while_training(training: Any, value: Any, otherwise: Callable[[Any], Any]) -> Any:
    """`value`, or else `otherwise(value)`. Both are small, so selecting costs less than branching."""
    known = smart_constant_value(training)
    if known is None:
        return where_v2(training, value, otherwise(value))
    return value if known else otherwise(value)


class BatchNormalization(Layer):
    """Normalizes by the batch's statistics in training, else by moving averages that UPDATE_OPS keep.

    With `virtual_batch_size`, each group of that many examples has statistics of its own. With `renorm`, the
    result in training is corrected towards that of the moving averages. `adjustment` maps the input's shape
    to a scale and an offset, which apply in training only, before gamma and beta.
    """

    axis: Any
    momentum: Any
    epsilon: float
    center: bool
    scale: bool
    moving_mean_initializer: Any
    moving_variance_initializer: Any
    renorm: bool
    renorm_momentum: float
    virtual_batch_size: int | None
    adjustment: Any
    _order = ("gamma", "beta")
    _bessels_correction_test_only = True
    """Programs turn this off to have the fused form keep the same moving variance as the other."""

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
        vars(self).update(resolved(arguments(locals(), "kwargs")))
        super().__init__(trainable, name, **kwargs)
        if not isinstance(axis, int | list | tuple):
            raise TypeError(f"axis must be int or list, type given: {type(axis)}")
        self.axis, self.fused, self.renorm_clipping = axis, fused, renorm_clipping or {}
        if renorm and set(self.renorm_clipping) - {"rmax", "rmin", "dmax"}:
            raise ValueError(f"renorm_clipping {renorm_clipping} contains keys not in rmax, rmin, dmax")

    def _check_axes(self) -> None:
        if len(set(self.axis)) < len(self.axis):
            raise ValueError(f"Duplicate axis: {self.axis}")
        if self.virtual_batch_size is None:
            return
        if self.virtual_batch_size <= 0:
            raise ValueError("virtual_batch_size must be a positive integer that divides the batch size")
        if 0 in self.axis or self.adjustment is not None:
            raise ValueError("When using virtual_batch_size, there can be no axis 0 and no adjustment")

    def build(self, input_shape: Any) -> None:
        input_shape = TensorShape(input_shape)
        rank, grouped = len(input_shape), self.virtual_batch_size is not None
        self.axis = [wrap_axis(axis, rank) for axis in nest.flatten(self.axis)]
        self._check_axes()
        plain = not (self.renorm or grouped or self.adjustment)
        self.fused = self.fused in (None, True) and plain and rank == 4 and self.axis in ([1], [3])
        kept = {axis: self._channels(input_shape, axis) for axis in self.axis}
        self.input_spec = InputSpec(ndim=rank, axes=kept)
        self._spread = [1] * grouped + [kept.get(axis, 1) for axis in range(rank)]
        self._sizes = list(kept.values()) if len(kept) == 1 and not grouped else self._spread
        self._reduced = [0] * grouped + [axis + grouped for axis in range(grouped, rank) if axis not in kept]
        self._real = "float32" if self.dtype in (None, "float16", "bfloat16") else self.dtype
        wanted = {"gamma": self.scale, "beta": self.center}
        made = {key: self._weight(key, self._sizes, dtype=self._real) for key in self._order if wanted[key]}
        self.gamma, self.beta = made.get("gamma"), made.get("beta")
        self.moving_mean = self._statistic("moving_mean", self.moving_mean_initializer)
        self.moving_variance = self._statistic("moving_variance", self.moving_variance_initializer)
        if self.renorm:
            self.moving_stddev = self._statistic("moving_stddev", self._initial_stddev)
            self.renorm_mean = self._statistic("renorm_mean", self.moving_mean_initializer)
            self.renorm_stddev = self._statistic("renorm_stddev", self._initial_stddev)
        self.built = True

    def _initial_stddev(self, *args: Any, **kwargs: Any) -> Any:
        return sqrt(self.moving_variance_initializer(*args, **kwargs))

    def _statistic(self, name: str, initializer: Any) -> Any:
        """A variable that is never cut into parts, since it is assigned as a whole."""
        self._set_scope()
        partitioner, self._scope.partitioner = self._scope.partitioner, None
        try:
            return self.add_weight(
                name,
                self._sizes,
                self._real,
                initializer,
                trainable=False,
                aggregation=VariableAggregation.MEAN,
            )
        finally:
            self._scope.partitioner = partitioner

    def _moving(self) -> tuple[Any, Any]:
        return convert_to_tensor(self.moving_mean), convert_to_tensor(self.moving_variance)

    def _moments(self, x: Any) -> tuple[Any, Any]:
        return normalization.moments(x, self._reduced, keep_dims=len(self._sizes) > 1)

    def _fused(self, x: Any, training: bool) -> tuple[Any, ...]:
        """The result, and the statistics towards which the moving ones go."""
        gamma = self.gamma if self.scale else _ONES(self._sizes, self._real)
        beta = self.beta if self.center else ZEROS(self._sizes, self._real)
        mean, variance = (None, None) if training else self._moving()
        layout = "NCHW" if self.axis == [1] else "NHWC"
        y, *found = normalization.fused_batch_norm(
            x, gamma, beta, mean, variance, self.epsilon, layout, training
        )
        if training and not self._bessels_correction_test_only:
            found[1] *= 1 - 1 / cast(size(x) // self._sizes[0], self._real)
        return y, *(found if training else (mean, variance))

    def _correction(self, mean: Any, variance: Any) -> tuple[Any, Any]:
        """Renormalization's scale and offset, which count as constants."""
        stddev = maximum(self.renorm_stddev, self.epsilon**0.5)
        r, d = sqrt(variance + self.epsilon) / stddev, (mean - self.renorm_mean) / stddev
        rmin, rmax, dmax = map(self.renorm_clipping.get, ("rmin", "rmax", "dmax"))
        r = r if rmin is None else maximum(r, rmin)
        r = r if rmax is None else minimum(r, rmax)
        d = d if dmax is None else minimum(maximum(d, -dmax), dmax)
        return stop_gradient(r), stop_gradient(d)

    def _unfused(self, inputs: Any, training: Any) -> tuple[Any, ...]:
        """As `_fused`, for any axes and options."""
        x, grouped = inputs, self.virtual_batch_size is not None
        if grouped:
            x = reshape(x, concat([[self.virtual_batch_size, -1], shape(x)[1:]], 0))

        def spread(p: Any) -> Any:
            return p if p is None or grouped or self.axis == [len(x.shape) - 1] else reshape(p, self._spread)

        mean, variance = smart_cond(training, lambda: self._moments(cast(x, self._real)), self._moving)
        scale, offset = spread(self.gamma), spread(self.beta)
        corrections = [self.adjustment(shape(x))] if self.adjustment else []
        if self.renorm:
            corrections.append(map(spread, self._correction(mean, variance)))
        for r, d in corrections:
            r, d = _while_training(training, r, ones_like), _while_training(training, d, zeros_like)
            r, d = (r, d) if scale is None else (r * scale, d * scale)
            scale, offset = r, d if offset is None else d + offset
        y = normalization.batch_normalization(x, spread(mean), spread(variance), offset, scale, self.epsilon)
        if not grouped:
            return y, mean, variance
        y = reshape(y, shape(inputs))
        y.set_shape(inputs.shape)
        return y, *(reduce_mean(statistic, 1, keepdims=True) for statistic in (mean, variance))

    def _add_updates(self, mean: Any, variance: Any, training: Any) -> None:
        def move(variable: Any, value: Any, momentum: Any) -> Any:
            step = (variable - value) * cast(1.0 - momentum, self._real)
            return assign_sub(variable, _while_training(training, step, zeros_like), name="AssignMovingAvg")

        if not self.renorm:
            self.add_update(move(self.moving_mean, mean, self.momentum))
            self.add_update(move(self.moving_variance, variance, self.momentum))
            return
        stddev = sqrt(variance + self.epsilon)
        mean = with_dependencies([move(self.renorm_mean, mean, self.renorm_momentum)], mean)
        stddev = with_dependencies([move(self.renorm_stddev, stddev, self.renorm_momentum)], stddev)
        self.add_update(move(self.moving_mean, mean, self.momentum))
        moved = convert_to_tensor(move(self.moving_stddev, stddev, self.momentum))
        variance = maximum(moved * moved - self.epsilon, 0.0)
        kept = _while_training(training, variance, lambda _: self.moving_variance)
        self.add_update(assign(self.moving_variance, kept))

    def call(self, inputs: Any, training: Any = False) -> Any:
        x, training = convert_to_tensor(inputs), False if training is None else training
        if self.fused:
            y, *found = smart_cond(training, lambda: self._fused(x, True), lambda: self._fused(x, False))
        else:
            y, *found = self._unfused(x, training)
        if smart_constant_value(training) is not False:
            self._add_updates(found[0], found[1], training)
        return y

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape)


batch_normalization = functional(BatchNormalization, training_before="trainable")
