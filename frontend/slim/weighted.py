"""Slim's dense and convolution layers: weights, then a bias or a normalizer, then an activation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.layers import convolutional
from graphlift.frontend.layers.core import ZEROS, Dense
from graphlift.frontend.ops.array.padding import tile
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.ops.nn.convolution import depthwise_conv2d
from graphlift.frontend.signatures import with_signature
from graphlift.frontend.slim.arg_scope import add_arg_scope
from graphlift.frontend.slim.outputs import collect_named_outputs
from graphlift.frontend.slim.variables import collect_variables, model_getter
from graphlift.frontend.variables.initializers import xavier_initializer
from graphlift.frontend.variables.scope import variable_scope

_COMMON = {
    "activation_fn": activations.relu,
    "normalizer_fn": None,
    "normalizer_params": None,
    "weights_initializer": xavier_initializer(),
    "pointwise_initializer": None,
    "weights_regularizer": None,
    "biases_initializer": ZEROS,
    "biases_regularizer": None,
    "reuse": None,
    "variables_collections": None,
    "outputs_collections": None,
    "trainable": True,
    "scope": None,
}
_GETTER = model_getter(
    kernel="weights",
    bias="biases",
    depthwise_kernel="depthwise_weights",
    pointwise_kernel="pointwise_weights",
)


def layer_format(data_format: str | None, *allowed: str | None) -> str:
    """An op's `data_format`, one of those `allowed`, as `tf.layers` spells it."""
    if data_format not in allowed:
        raise ValueError(f"Invalid data_format {data_format!r}: it has to be one of {allowed}.")
    return "channels_first" if (data_format or "").startswith("NC") else "channels_last"


def activated(outputs: Tensor, activation_fn: Any, outputs_collections: Any, scope: Any) -> Tensor:
    """The last steps of most layers: the activation, if any, and joining the collections."""
    outputs = outputs if activation_fn is None else activation_fn(outputs)
    return collect_named_outputs(outputs_collections, scope.name, outputs)


def _weighted(default_scope: str, separable: bool = False) -> Callable[[Any], Callable[..., Tensor]]:
    """Make a slim layer, which also takes `_COMMON`, of a function that picks a Layer and its sizes."""
    common = {key: value for key, value in _COMMON.items() if separable or key != "pointwise_initializer"}
    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD

    def decorate(choose: Callable[..., Any]) -> Callable[..., Tensor]:
        own = inspect.signature(choose).parameters

        def apply(given: dict[str, Any]) -> Tensor:
            normalizer, first = given["normalizer_fn"], given["weights_initializer"]
            starts = {"kernel": first}
            if separable:
                second = given["pointwise_initializer"]
                starts = {"depthwise": first, "pointwise": first if second is None else second}
            with variable_scope(
                given["scope"], default_scope, [given["inputs"]], custom_getter=_GETTER, reuse=given["reuse"]
            ) as scope:
                x = given["inputs"] = convert_to_tensor(given["inputs"])
                layer = choose(**{key: given[key] for key in own})(
                    use_bias=not normalizer and given["biases_initializer"] is not None,
                    bias_initializer=given["biases_initializer"],
                    bias_regularizer=given["biases_regularizer"],
                    trainable=given["trainable"],
                    name=scope.name,
                    _scope=scope,
                    **{f"{role}_initializer": start for role, start in starts.items()},
                    **{f"{role}_regularizer": given["weights_regularizer"] for role in starts},
                )
                y = layer(x)
                kernels = [
                    getattr(layer, key, None) for key in ("kernel", "depthwise_kernel", "pointwise_kernel")
                ]
                collect_variables(given["variables_collections"], "weights", *kernels)
                collect_variables(given["variables_collections"], "biases", layer.bias)
                y = normalizer(y, **given["normalizer_params"] or {}) if normalizer else y
                return activated(y, given["activation_fn"], given["outputs_collections"], scope)

        parameters = [
            *(p for p in own.values() if p.kind is plain),
            *(inspect.Parameter(key, plain, default=value) for key, value in common.items()),
            *(p.replace(kind=plain) for p in own.values() if p.kind is not plain),
        ]
        return add_arg_scope(with_signature(choose, parameters, apply))

    return decorate


@_weighted("fully_connected")
def fully_connected(inputs: Any, num_outputs: int) -> Any:
    """A matrix product over the last axis."""
    if not hasattr(num_outputs, "__index__"):
        raise ValueError(f"num_outputs type should be an integer, got {type(num_outputs)}.")
    return functools.partial(Dense, num_outputs)


@_weighted("Conv")
def convolution(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    *,
    conv_dims: int | None = None,
) -> Any:
    """A convolution over one, two or three axes, by the rank of `inputs`."""
    layout = layer_format(data_format, None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW")
    rank = inputs.shape.ndims
    if conv_dims is not None and rank != conv_dims + 2:
        raise ValueError(f"Convolution expects input with rank {conv_dims + 2}, got {rank}")
    if rank not in (3, 4, 5):
        raise ValueError(f"Convolution not supported for input with rank {rank}")
    layer = getattr(convolutional, f"Conv{rank - 2}D")
    return functools.partial(layer, num_outputs, kernel_size, stride, padding, layout, rate)


def _convolution_over(count: int) -> Callable[..., Tensor]:
    choose = inspect.unwrap(convolution)
    parameters = [p for p in inspect.signature(choose).parameters.values() if p.name != "conv_dims"]
    fixed = with_signature(choose, parameters, lambda given: choose(**given, conv_dims=count))
    fixed.__name__ = f"convolution{count}d"  # `repeat` and `stack` name scopes after it.
    return _weighted("Conv")(fixed)


def _transposed_over(count: int, layer: Any, usual: str, other: str) -> Callable[..., Tensor]:
    def choose(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str = usual,
    ) -> Any:
        """The transpose of a convolution, whose strides enlarge."""
        layout = layer_format(data_format, usual, other)
        return functools.partial(layer, num_outputs, kernel_size, stride, padding, layout)

    choose.__name__ = f"convolution{count}d_transpose"
    return _weighted(f"Conv{count}d_transpose")(choose)


class _Depthwise(convolutional.SeparableConv2D):
    """The first half of a separable convolution."""

    def _add_kernels(self, channels: int) -> None:
        self.filters = channels * self.depth_multiplier
        sizes = [*self.kernel_size, channels, self.depth_multiplier]
        self.depthwise_kernel = self._weight("depthwise", sizes, "depthwise_weights")

    def _convolve(self, x: Any, padding: str) -> Any:
        strides = self._joined(1, self.strides, 1)
        return depthwise_conv2d(
            x, self.depthwise_kernel, strides, padding, self.dilation_rate, None, self._layout(2)
        )


class _InPlane(convolutional.Conv2D):
    """One kernel for each channel alike."""

    def _add_kernels(self, channels: int) -> None:
        self.filters, self.kernel = channels, self._weight("kernel", [*self.kernel_size, 1, 1])

    def _convolve(self, x: Any, padding: str) -> Any:
        return depthwise_conv2d(x, tile(self.kernel, [1, 1, self.filters, 1]), [1, *self.strides, 1], padding)


@_weighted("SeparableConv2d", separable=True)
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
) -> Any:
    """Convolves each channel by itself, and then, unless `num_outputs` is None, mixes the channels."""
    layer = _Depthwise if num_outputs is None else convolutional.SeparableConv2D
    layout = layer_format(data_format, "NHWC", "NCHW")
    sizes = num_outputs or 0, kernel_size, stride, padding, layout, rate, int(depth_multiplier)
    return functools.partial(layer, *sizes)


@_weighted("ConvInPlane")
def convolution2d_in_plane(inputs: Any, kernel_size: Any, stride: Any = 1, padding: str = "SAME") -> Any:
    """Convolves each channel with the same kernel."""
    return functools.partial(_InPlane, 0, kernel_size, stride, padding)


convolution1d, convolution2d, convolution3d = map(_convolution_over, (1, 2, 3))
convolution2d_transpose = _transposed_over(2, convolutional.Conv2DTranspose, "NHWC", "NCHW")
convolution3d_transpose = _transposed_over(3, convolutional.Conv3DTranspose, "NDHWC", "NCDHW")
relu, relu6, elu, linear = (
    functools.partial(fully_connected, activation_fn=function)
    for function in (activations.relu, activations.relu6, activations.elu, None)
)
