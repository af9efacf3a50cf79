"""Cells whose state is one vector: the plain recurrence, the GRU and their relatives."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.layers.base import InputSpec
from graphlift.frontend.layers.by_name import get_activation, get_initializer
from graphlift.frontend.ops.array.padding import tile
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.elementwise import sigmoid, tanh
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.nn.activations import bias_add
from graphlift.frontend.rnn.base import (
    Activation,
    LayerRNNCell,
    OneVector,
    RNNCell,
    Step,
    check_floating,
    input_depth,
)
from graphlift.frontend.rnn.pieces import affine, linear
from graphlift.frontend.variables.initializers import Ones, RandomUniform, Zeros


class _VectorCell(OneVector, LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self.input_spec = InputSpec(ndim=2)
        self._num_units, self._activation = num_units, get_activation(activation or tanh)

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        if self._activation is tanh:  # Another activation may take integers.
            check_floating(self.dtype)
        return super().add_variable(*args, **kwargs)


class BasicRNNCell(_VectorCell):
    """output = state = activation([input, state] @ kernel + bias)."""

    def build(self, inputs_shape: Any) -> None:
        units = self._num_units
        self._kernel = self.add_variable("kernel", [input_depth(inputs_shape) + units, units])
        self._bias = self.add_variable("bias", [units], initializer=Zeros())
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        output = self._activation(affine([inputs, state], self._kernel, self._bias))
        return output, output


class GRUCell(_VectorCell):
    """A gated recurrent unit. The gates are reset, then update, and their bias starts at 1."""

    _variable_names = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = get_initializer(kernel_initializer)
        self._bias_initializer = get_initializer(bias_initializer)

    def build(self, inputs_shape: Any) -> None:
        units, depth = self._num_units, input_depth(inputs_shape) + self._num_units
        shapes = [depth, 2 * units], [2 * units], [depth, units], [units]
        kernel, bias = self._kernel_initializer, self._bias_initializer
        starts = kernel, bias or Ones(), kernel, bias or Zeros()
        self._gate_kernel, self._gate_bias, self._candidate_kernel, self._candidate_bias = (
            self.add_variable(name, shape, initializer=start)
            for name, shape, start in zip(self._variable_names, shapes, starts)
        )
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        reset, keep = split(sigmoid(affine([inputs, state], self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = affine([inputs, reset * state], self._candidate_kernel, self._candidate_bias)
        output = keep * state + (1 - keep) * self._activation(candidate)
        return output, output


class GRUBlockCellV2(GRUCell):
    """`GRUCell`. `cell_size` is the older name of `num_units`."""

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str | None = "gru_cell",
    ) -> None:
        sizes = [size for size in (num_units, cell_size) if size is not None]
        if len(sizes) != 1:
            raise ValueError("Exactly one of num_units or cell_size must be provided.")
        super().__init__(sizes[0], reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    """`GRUCell` under other variable names."""

    _variable_names = ("w_ru", "b_ru", "w_c", "b_c")


class IndRNNCell(_VectorCell):
    """A recurrence in which each unit sees only its own last value."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)

    def build(self, inputs_shape: Any) -> None:
        units = self._num_units
        self._kernel_w = self.add_variable("kernel_w", [input_depth(inputs_shape), units])
        self._kernel_u = self.add_variable("kernel_u", [1, units], initializer=RandomUniform(-1, 1))
        self._bias = self.add_variable("bias", [units], initializer=Zeros())
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        output = self._activation(affine(inputs, self._kernel_w, self._bias) + state * self._kernel_u)
        return output, output


class SRUCell(_VectorCell):
    """A simple recurrent unit, whose gates depend on the input alone."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, **kwargs)

    def build(self, inputs_shape: Any) -> None:
        self._kernel = self.add_variable("kernel", [input_depth(inputs_shape), 4 * self._num_units])
        self._bias = self.add_variable("bias", [2 * self._num_units], initializer=Zeros())
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        units = self._num_units
        candidate, gates, bypass = split(matmul(inputs, self._kernel), [units, 2 * units, units], 1)
        keep, show = split(sigmoid(bias_add(gates, self._bias)), 2, 1)
        memory = keep * state + (1 - keep) * candidate
        return show * self._activation(memory) + (1 - show) * bypass, memory


class UGRNNCell(OneVector, RNNCell):
    """A recurrence with one gate, which chooses between the last state and a new one."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Activation = tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._initializer = num_units, initializer
        self._forget_bias, self._activation = forget_bias, activation

    def call(self, inputs: Any, state: Any) -> Step:
        both = linear([inputs, state], 2 * self._num_units, True, kernel_initializer=self._initializer)
        gate, candidate = split(both, 2, 1)
        keep = sigmoid(gate + self._forget_bias)
        output = keep * state + (1 - keep) * self._activation(candidate)
        return output, output


class IndyGRUCell(GRUCell):
    """A GRU in which each unit sees only its own last value."""

    def build(self, inputs_shape: Any) -> None:
        depth, self._parts = input_depth(inputs_shape), []
        for role, kernel, count, bias in (
            ("gates", "kernel_w", 2, Ones()),
            ("candidate", "kernel", 1, Zeros()),
        ):
            width = count * self._num_units
            self._parts += [
                self.add_variable(f"{role}/{kernel}", [depth, width], initializer=self._kernel_initializer),
                self.add_variable(f"{role}/kernel_u", [1, width], initializer=RandomUniform(-1, 1)),
                self.add_variable(f"{role}/bias", [width], initializer=self._bias_initializer or bias),
            ]
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        gate_w, gate_u, gate_bias, w, u, bias = self._parts
        reset, keep = split(sigmoid(affine(inputs, gate_w, gate_bias) + tile(state, [1, 2]) * gate_u), 2, 1)
        output = keep * state + (1 - keep) * self._activation(affine(inputs, w, bias) + reset * state * u)
        return output, output
