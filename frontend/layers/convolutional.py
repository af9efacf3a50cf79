"""Convolution layers: plain, transposed and separable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.layers.arguments import deconv_output_length
from graphlift.frontend.layers.base import InputSpec, functional
from graphlift.frontend.layers.core import ZEROS, Affine
from graphlift.frontend.layers.windowed import Windowed, of_rank
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.shaping import expand_dims, shape, squeeze
from graphlift.frontend.ops.nn import convolution as nn
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import arguments


class _Filtering(Windowed, Affine):
    """A convolution, a bias and an activation."""

    filters: int
    kernel_size: Any
    dilation_rate: Any = 1

    def _configure(self, given: dict[str, Any]) -> None:
        super()._configure(given)
        self.filters = int(self.filters)
        self._normalize("kernel_size", "strides", "dilation_rate", causal=self.rank == 1)

    def _spans(self) -> Sequence[int]:
        return [(size - 1) * rate + 1 for size, rate in zip(self.kernel_size, self.dilation_rate)]

    def _add_kernels(self, channels: int) -> None:
        raise NotImplementedError

    def _convolve(self, x: Any, padding: str) -> Any:
        raise NotImplementedError

    def build(self, input_shape: Any) -> None:
        channels = self._channels(TensorShape(input_shape), self._channel_axis)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={self._channel_axis: channels})
        self._add_kernels(channels)
        self._add_bias(self.filters)

    def call(self, inputs: Any) -> Any:
        x = convert_to_tensor(inputs)
        if self.padding == "causal":
            x = pad(x, self._joined([0, 0], [[self._spans()[0] - 1, 0]], [0, 0]))
        y = self._convolve(x, "SAME" if self.padding == "same" else "VALID")
        return self._finish(y, self._layout(2))


class _Conv(_Filtering):
    """Convolves with `filters` learned kernels, adds a bias and applies `activation`."""

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(arguments(locals()))

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._weight("kernel", [*self.kernel_size, channels, self.filters])

    def _convolve(self, x: Any, padding: str) -> Any:
        name, layout = f"Conv{self.rank}D", self._layout(self.rank)
        return nn.convolution(x, self.kernel, padding, self.strides, self.dilation_rate, name, layout)


class _ConvTranspose(_Filtering):
    """Spreads each input over a window by the transpose of a convolution, so that strides enlarge."""

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(arguments(locals()))

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._weight("kernel", [*self.kernel_size, self.filters, channels])

    def _output_length(self, length: Any, span: int, stride: int) -> Any:
        return deconv_output_length(length, span, self.padding, stride)

    def _convolve(self, x: Any, padding: str) -> Any:
        sizes = [shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape.as_list())]
        spread = nn.conv2d_transpose if self.rank == 2 else nn.conv3d_transpose
        strides = self._joined(1, self.strides, 1)
        return spread(x, self.kernel, self._output_sizes(sizes), strides, padding, self._layout(self.rank))


class _SeparableConv(_Filtering):
    """Convolves each channel by itself with `depth_multiplier` kernels, and mixes them into `filters`."""

    depth_multiplier: int

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(arguments(locals()))

    def _add_kernels(self, channels: int) -> None:
        depthwise = [*self.kernel_size, channels, self.depth_multiplier]
        pointwise = [1] * self.rank + [channels * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._weight("depthwise", depthwise, "depthwise_kernel")
        self.pointwise_kernel = self._weight("pointwise", pointwise, "pointwise_kernel")

    def _convolve(self, x: Any, padding: str) -> Any:
        each, mix, layout = self.depthwise_kernel, self.pointwise_kernel, self._layout(2)
        if self.rank == 2:
            strides = self._joined(1, self.strides, 1)
            return nn.separable_conv2d(x, each, mix, strides, padding, self.dilation_rate, None, layout)
        axis, each, mix = 2 if self._channel_axis == 1 else 1, expand_dims(each, 0), expand_dims(mix, 0)
        strides, rates = self._joined(1, self.strides * 2, 1), (1, *self.dilation_rate)
        row = nn.separable_conv2d(expand_dims(x, axis), each, mix, strides, padding, rates, None, layout)
        return squeeze(row, axis)


Conv1D, Conv2D, Conv3D = (of_rank(rank, "Conv{}D", _Conv) for rank in (1, 2, 3))
Conv2DTranspose, Conv3DTranspose = (of_rank(rank, "Conv{}DTranspose", _ConvTranspose) for rank in (2, 3))
SeparableConv1D, SeparableConv2D = (of_rank(rank, "SeparableConv{}D", _SeparableConv) for rank in (1, 2))
conv1d, conv2d, conv3d = map(functional, (Conv1D, Conv2D, Conv3D))
conv2d_transpose, conv3d_transpose = map(functional, (Conv2DTranspose, Conv3DTranspose))
separable_conv1d, separable_conv2d = map(functional, (SeparableConv1D, SeparableConv2D))
