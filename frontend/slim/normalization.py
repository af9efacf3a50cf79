"""Slim's batch, layer, instance and group normalization, and its bias layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import wrap_axis
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collections
from graphlift.frontend.layers.core import ZEROS
from graphlift.frontend.layers.normalization import BatchNormalization
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.control.cond import smart_cond
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.ops.nn.normalization import batch_normalization, moments, weighted_moments
from graphlift.frontend.optimizers.moving_averages import assign_moving_average
from graphlift.frontend.slim.arg_scope import add_arg_scope
from graphlift.frontend.slim.outputs import channel_dimension
from graphlift.frontend.slim.variables import (
    collect_variables,
    get_variable_collections,
    model_getter,
    model_variable,
)
from graphlift.frontend.slim.weighted import activated, layer_format
from graphlift.frontend.variables.initializers import Ones
from graphlift.frontend.variables.scope import pure_variable_scope, variable_scope


class _LeavingUpdates(BatchNormalization):
    """Batch normalization that hands the batch's statistics to its caller, and can weight the examples."""

    _order = ("beta", "gamma")
    batch_weights: Any = None
    statistics: Any = None

    def _moments(self, x: Any) -> tuple[Any, Any]:
        if self.batch_weights is None:
            return super()._moments(x)
        weights = reshape(cast(self.batch_weights, x.dtype), [-1] + [1] * (len(x.shape) - 1))
        return weighted_moments(x, self._reduced, weights)

    def _add_updates(self, mean: Any, variance: Any, training: Any) -> None:
        self.statistics = mean, variance

    def moves(self, training: Any, zero_debias: bool) -> Any:
        """The updates of the moving averages."""
        mean, variance = self.statistics

        def move() -> Any:
            moved = (
                assign_moving_average(self.moving_mean, mean, self.momentum, zero_debias),
                assign_moving_average(self.moving_variance, variance, self.momentum, False),
            )
            return tuple(map(convert_to_tensor, moved))

        return smart_cond(training, move, self._moving)


def _of_known_rank(inputs: Any) -> Tensor:
    x = convert_to_tensor(inputs)
    if x.shape.ndims is None:
        raise ValueError(f"Inputs {x.name} has undefined rank.")
    return x


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Tensor:
    """Batch normalization. With `updates_collections=None`, computing the result moves the averages.

    Unlike in `tf.layers`, a matrix is fused by default too, so its moving variance is the unbiased one.
    """
    axis = 1 if layer_format(data_format, "NHWC", "NCHW") == "channels_first" else -1
    roles = "beta", "gamma", "moving_mean", "moving_variance"
    options = {
        f"{role}_{kind}": given[role]
        for kind, given, known in (
            ("initializer", param_initializers, roles),
            ("regularizer", param_regularizers, roles[:2]),
        )
        for role in known
        if role in (given or {})
    }
    with variable_scope(scope, "BatchNorm", [inputs], reuse=reuse) as own:
        x = _of_known_rank(inputs)
        fused = fused in (None, True) and batch_weights is None and not renorm and adjustment is None
        as_image = fused and len(x.shape) == 2
        usual = (
            updates_collections == GraphKeys.UPDATE_OPS
            and batch_weights is None
            and not zero_debias_moving_mean
        )
        if not usual and (renorm or adjustment):
            raise ValueError(
                "renorm and adjustment are not supported with batch_weights, updates_collections or "
                "zero_debias_moving_mean"
            )
        if renorm:
            options |= {"renorm": True, "renorm_clipping": renorm_clipping, "renorm_momentum": renorm_decay}
        with pure_variable_scope(own, custom_getter=model_getter()) as inner:
            layer: Any = (BatchNormalization if usual and not as_image else _LeavingUpdates)(
                -1 if as_image else axis,
                decay,
                epsilon,
                center,
                scale,
                fused=fused,
                trainable=trainable,
                adjustment=adjustment,
                name=own.name,
                _scope=inner,
                **options,
            )
        layer.batch_weights = batch_weights
        y = layer(x[:, None, None] if as_image else x, training=is_training)
        y = reshape(y, shape(x)) if as_image else y
        y.set_shape(x.shape)
        for role in roles:
            collect_variables(variables_collections, role, getattr(layer, role))
        if getattr(layer, "statistics", None):
            moves = layer.moves(is_training, zero_debias_moving_mean)
            if updates_collections is None:
                y = with_dependencies(moves, y)
            for move in moves if updates_collections is not None else ():
                add_to_collections(updates_collections, move)
        return activated(y, activation_fn, outputs_collections, own)


def _offset_and_gain(
    x: Tensor, axes: Sequence[int], wanted: tuple[bool, bool], starts: Any, collections: Any, trainable: bool
) -> list[Any]:
    """The variables `beta` and `gamma`, with the sizes of these axes of `x`; None for one not wanted."""
    sizes = [x.shape.as_list()[axis] for axis in axes]
    if None in sizes:
        raise ValueError(f"Inputs {x.name} has undefined channels dimension: its shape is {x.shape}.")
    return [
        model_variable(
            name,
            sizes,
            x.dtype.base_dtype,
            initializer=(starts or {}).get(name, start),
            collections=get_variable_collections(collections, name),
            trainable=trainable,
        )
        if is_wanted
        else None
        for is_wanted, name, start in zip(wanted, ("beta", "gamma"), (ZEROS, Ones()))
    ]


def _standardized(
    x: Tensor, axes: Sequence[int], pair: list[Any], epsilon: float, spread: Any = None
) -> Tensor:
    offset, gain = (p if p is None or spread is None else reshape(p, spread) for p in pair)
    mean, variance = moments(x, list(axes), keep_dims=True)
    y = batch_normalization(x, mean, variance, offset, gain, epsilon)
    y.set_shape(x.shape)
    return y


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Tensor:
    """Normalizes over the axes from `begin_norm_axis`. Beta and gamma span those from `begin_params_axis`."""
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as own:
        x = _of_known_rank(inputs)
        axes = range(len(x.shape))
        if max(begin_norm_axis, begin_params_axis) >= len(axes):
            raise ValueError(
                f"begin_params_axis ({begin_params_axis}) and begin_norm_axis ({begin_norm_axis}) "
                f"must be < rank(inputs) ({len(axes)})"
            )
        pair = _offset_and_gain(
            x, axes[begin_params_axis:], (center, scale), None, variables_collections, trainable
        )
        y = _standardized(
            x, axes[begin_norm_axis:], pair, 1e-3 if x.dtype.base_dtype.name == "float16" else 1e-12
        )
        return activated(y, activation_fn, outputs_collections, own)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Normalizes each channel of each example over its positions."""
    first = layer_format(data_format, "NHWC", "NCHW") == "channels_first"
    with variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as own:
        x = _of_known_rank(inputs)
        axes = list(range(1, len(x.shape)))
        channels = axes.pop(0 if first else -1)
        pair = _offset_and_gain(
            x, [channels], (center, scale), param_initializers, variables_collections, trainable
        )
        y = _standardized(x, axes, pair, epsilon, [-1] + [1] * len(axes) if first else None)
        return activated(y, activation_fn, outputs_collections, own)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalizes each group of channels over `reduction_axes`. `mean_close_to_zero` is a hint."""
    with variable_scope(scope, "GroupNorm", [inputs], reuse=reuse) as own:
        x = _of_known_rank(inputs)
        sizes = x.shape.as_list()
        split, *axes = (wrap_axis(axis, len(sizes)) for axis in (channels_axis, *reduction_axes))
        if split in axes:
            raise ValueError("reduction_axis must be mutually exclusive with channels_axis")
        if sizes[split] is not None and sizes[split] % groups:
            raise ValueError(f"{sizes[split]} channels is not commensurate with {groups} groups.")
        pair = _offset_and_gain(
            x, [split], (center, scale), param_initializers, variables_collections, trainable
        )
        sizes = [shape(x)[axis] if size is None else size for axis, size in enumerate(sizes)]
        parts, after = [groups, sizes[split] // groups], sizes[split + 1 :]
        axes = [split + 1, *(axis + (axis > split) for axis in axes)]
        y = _standardized(
            reshape(x, sizes[:split] + parts + after), axes, pair, epsilon, parts + [1] * len(after)
        )
        return activated(reshape(y, sizes), activation_fn, outputs_collections, own)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Adds a learned number to each channel."""
    layout = layer_format(data_format, "NHWC", "NCHW")
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as own:
        x = convert_to_tensor(inputs)
        biases = model_variable(
            "biases",
            [channel_dimension(x.shape, layout)],
            x.dtype.base_dtype,
            initializer=initializer,
            regularizer=regularizer,
            collections=get_variable_collections(variables_collections, "biases"),
            trainable=trainable,
        )
        return activated(
            activations.bias_add(x, biases, data_format), activation_fn, outputs_collections, own
        )
