"""Convolution and pooling layers, for one to three spatial axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.layers.base import InputSpec, Layer, functional
from graphlift.frontend.layers.core import ZEROS, Affine
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.nn import convolution as nn
from graphlift.frontend.ops.nn.pooling import avg_pool, max_pool, pool
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import arguments


class _Windowed(Layer):
    """Slides a window over inputs, which `_slide` always gets with their channels last."""

    rank: int
    padding: str
    data_format: str
    strides: Any

    def _normalize(self, *per_axis: str) -> None:
        for key in per_axis:
            value = getattr(self, key)
            sizes = tuple(map(int, value if np.iterable(value) else [value] * self.rank))
            if len(sizes) != self.rank:
                raise ValueError(f"The `{key}` argument must be a tuple of {self.rank} integers, not {value}")
            setattr(self, key, sizes)
        self.padding, self.data_format = self.padding.lower(), (self.data_format or "channels_last").lower()
        if self.data_format not in ("channels_first", "channels_last"):
            raise ValueError(f"`data_format` must be channels_first or channels_last, not {self.data_format}")
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _slide(self, x: Any) -> Any:
        raise NotImplementedError

    def call(self, inputs: Any) -> Any:
        if self.data_format == "channels_last":
            return self._slide(inputs)
        result = self._slide(transpose(inputs, [0, *range(2, self.rank + 2), 1]))
        return transpose(result, [0, self.rank + 1, *range(1, self.rank + 1)])


class _Conv(_Windowed, Affine):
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
        self.filters, self.kernel_size, self.dilation_rate = int(filters), kernel_size, dilation_rate
        self._normalize("kernel_size", "strides", "dilation_rate")

    def build(self, input_shape: Any) -> None:
        channels = TensorShape(input_shape).as_list()[1 if self.data_format == "channels_first" else -1]
        self.kernel = self._weight("kernel", [*self.kernel_size, *self._kernel_channels(channels)])
        self._add_bias(self.filters)

    def _kernel_channels(self, inputs: int) -> list[int]:
        return [inputs, self.filters]

    def _slide(self, x: Any) -> Any:
        return nn.convolution(
            x, self.kernel, self.padding.upper(), self.strides, self.dilation_rate, f"Conv{self.rank}D"
        )

    def call(self, inputs: Any) -> Any:
        y = super().call(inputs)
        if self.data_format == "channels_last":
            return self._finish(y)
        y = y + reshape(self.bias, [-1] + [1] * self.rank) if self.use_bias else y
        return y if self.activation is None else self.activation(y)


class _ConvTranspose(_Conv):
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
        super().__init__(**arguments(locals(), "kwargs"), **kwargs)
        if max(self.dilation_rate) > 1:
            raise NotImplementedError("A transposed convolution layer takes no dilation_rate.")

    def _kernel_channels(self, inputs: int) -> list[int]:
        return [self.filters, inputs]

    def _slide(self, x: Any) -> Any:
        batch, *sizes, _ = (shape(x)[axis] if n is None else n for axis, n in enumerate(x.shape.as_list()))
        grown = [
            n * stride + (max(window - stride, 0) if self.padding == "valid" else 0)
            for n, stride, window in zip(sizes, self.strides, self.kernel_size)
        ]
        spread = nn.conv2d_transpose if self.rank == 2 else nn.conv3d_transpose
        return spread(
            x, self.kernel, [batch, *grown, self.filters], [1, *self.strides, 1], self.padding.upper()
        )


class _Pooling(_Windowed):
    """Reduces each window to its maximum or its mean."""

    kind: str

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        if strides is None:
            raise ValueError("Argument `strides` must not be None.")
        super().__init__(name=name, **kwargs)
        self.pool_size, self.strides, self.padding, self.data_format = (
            pool_size,
            strides,
            padding,
            data_format,
        )
        self._normalize("pool_size", "strides")

    def _slide(self, x: Any) -> Any:
        reduce = max_pool if self.kind == "MAX" else avg_pool
        if self.rank == 2:
            return reduce(x, [1, *self.pool_size, 1], [1, *self.strides, 1], self.padding.upper())
        return pool(x, self.pool_size, self.kind, self.padding.upper(), strides=self.strides)


def _by_rank(name: str, base: type[Layer], **fields: Any) -> list[Any]:
    fields |= {"__doc__": base.__doc__, "__module__": __name__}
    return [type(name.format(rank), (base,), fields | {"rank": rank}) for rank in (1, 2, 3)]


Conv1D, Conv2D, Conv3D = _by_rank("Conv{}D", _Conv)
MaxPooling1D, MaxPooling2D, MaxPooling3D = _by_rank("MaxPooling{}D", _Pooling, kind="MAX")
AveragePooling1D, AveragePooling2D, AveragePooling3D = _by_rank("AveragePooling{}D", _Pooling, kind="AVG")
conv1d, conv2d, conv3d = map(functional, (Conv1D, Conv2D, Conv3D))
max_pooling1d, max_pooling2d, max_pooling3d = map(functional, (MaxPooling1D, MaxPooling2D, MaxPooling3D))
average_pooling1d, average_pooling2d, average_pooling3d = map(
    functional, (AveragePooling1D, AveragePooling2D, AveragePooling3D)
)
Conv2DTranspose, Conv3DTranspose = _by_rank("Conv{}DTranspose", _ConvTranspose)[1:]
conv2d_transpose, conv3d_transpose = functional(Conv2DTranspose), functional(Conv3DTranspose)
