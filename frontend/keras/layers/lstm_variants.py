"""The convolutional LSTM, and the recurrent layers whose weights are laid out for cuDNN."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.keras import backend, windows
from graphlift.frontend.keras.layers import cells
from graphlift.frontend.keras.layers.recurrent import ready_made
from graphlift.frontend.keras.state import image_data_format
from graphlift.frontend.layers.arguments import conv_output_length
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, reshape, zeros_like
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import arguments


class ConvLSTM2DCell(cells.LSTMCell):
    """An LSTM whose inputs and states are images, and whose products are convolutions."""

    filters: int
    kernel_size: Any
    strides: Any
    padding: str
    data_format: Any
    dilation_rate: Any

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Any = (1, 1),
        activation: Any = "tanh",
        recurrent_activation: Any = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._keep(arguments(locals()) | {"units": filters})
        self.data_format = checked_data_format(data_format or image_data_format())
        self.padding, self._axis = padding.lower(), 1 if self.data_format == "channels_first" else 3
        for name in "kernel_size", "strides", "dilation_rate":
            setattr(self, name, tuple(np.broadcast_to(getattr(self, name), 2).tolist()))

    def build(self, input_shape: Any) -> None:
        sizes = TensorShape(input_shape).with_rank(4)
        depth, width = self._channels(sizes, self._axis), 4 * self.filters
        self.kernel = self._weight("kernel", [*self.kernel_size, depth, width])
        self.recurrent_kernel = self._weight(
            "recurrent", [*self.kernel_size, self.filters, width], "recurrent_kernel"
        )
        self.bias, self.built = self._add_bias() if self.use_bias else None, True
        lengths = [n for axis, n in enumerate(sizes.as_list()) if axis not in (0, self._axis)]
        each = zip(lengths, self.kernel_size, self.strides, self.dilation_rate)
        image = [conv_output_length(n, size, self.padding, stride, rate) for n, size, stride, rate in each]
        image.insert(self._axis - 1, self.filters)
        self.output_size = TensorShape(image)
        self.state_size = [self.output_size] * 2

    def _product(self, x: Any, kernel: Any) -> Any:
        return windows.conv2d(x, kernel, self.strides, self.padding, self.data_format, self.dilation_rate)

    def _totals(self, inputs: Any, h: Any, training: Any) -> Any:
        def recurrent(x: Any, kernel: Any) -> Any:
            return windows.conv2d(x, kernel, 1, "same", self.data_format)

        seen = self._dropped(h, "recurrent_dropout", training)
        total = self._products(self._dropped(inputs, "dropout", training), self.kernel)
        total = total if self.bias is None else backend.bias_add(total, self.bias, self.data_format)
        return total + self._products(seen, self.recurrent_kernel, product=recurrent)


class ConvLSTM2D(ready_made("ConvLSTM2D", ConvLSTM2DCell)):  # type: ignore[misc]
    """A `ConvLSTM2DCell` over sequences of images."""

    def get_initial_state(self, inputs: Any) -> list[Any]:
        """Zeros, of a size that may be known only in the run."""
        cell = self.cell
        frame = inputs[0] if self.time_major else inputs[:, 0]
        start = zeros_like(cell._product(frame, cell.kernel[..., : cell.filters]))
        return [start, start]


class _Cudnn:
    """Sigmoid gates and two biases. cuDNN reads the entries of each gate's kernel as `[units, inputs]`."""

    units: int
    _gates: int

    def __init__(
        self: Any,
        units: int,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        fixed = {
            "activation": "tanh",
            "recurrent_activation": "sigmoid",
            "use_bias": True,
            "reset_after": True,
        }
        self._keep(arguments(locals(), "fixed") | fixed | {"dropout": 0.0, "recurrent_dropout": 0.0})
        self.state_size = [units, units] if self._gates == 4 else units

    def _products(self, seen: list[Any], kernel: Any, bias: Any = None, product: Any = None) -> Any:
        rows = concat([reshape(part, [self.units, -1]) for part in split(kernel, self._gates, 1)], 0)
        return matmul(seen[0], rows, transpose_b=True) + bias

    def _biases(self: Any) -> Any:
        return split(self.bias, 2)

    def _add_bias(self: Any) -> Any:
        def remembering(_: Any, dtype: Any) -> Any:
            before, after = (self.bias_initializer([gates * self.units], dtype=dtype) for gates in (5, 2))
            return concat([before, ones([self.units], dtype), after], 0)

        start = remembering if self.unit_forget_bias else self.bias_initializer
        return self._weight("bias", [2 * self._gates * self.units], initializer=start)


class CuDNNLSTMCell(_Cudnn, cells.LSTMCell):
    def _totals(self, inputs: Any, h: Any, training: Any) -> Any:
        first, second = self._biases()
        return self._products([inputs], self.kernel, first) + self._products(
            [h], self.recurrent_kernel, second
        )


class CuDNNGRUCell(_Cudnn, cells.GRUCell):
    pass


CuDNNLSTM = ready_made("CuDNNLSTM", CuDNNLSTMCell)
CuDNNGRU = ready_made("CuDNNGRU", CuDNNGRUCell, unit_forget_bias=False)
