"""The cells that compute what cuDNN's recurrent networks do, and that load their checkpoints."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.elementwise import sigmoid
from graphlift.frontend.rnn.base import Step, input_depth
from graphlift.frontend.rnn.lstm import LSTMBlockCell
from graphlift.frontend.rnn.pieces import affine
from graphlift.frontend.rnn.simple import GRUCell
from graphlift.frontend.variables.initializers import Ones, Zeros


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    """An LSTM with no `forget_bias`."""

    def __init__(self, num_units: int, reuse: Any = None) -> None:
        super().__init__(num_units, forget_bias=0.0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(GRUCell):
    """A GRU that resets the projection of its state, and not the state itself."""

    def __init__(self, num_units: int, reuse: Any = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, reuse=reuse, kernel_initializer=kernel_initializer)

    def build(self, inputs_shape: Any) -> None:
        units, depth, start = self._num_units, input_depth(inputs_shape), self._kernel_initializer
        self._gate_kernel = self.add_variable("gates/kernel", [depth + units, 2 * units], initializer=start)
        self._gate_bias = self.add_variable("gates/bias", [2 * units], initializer=Ones())
        rows = {"candidate/input_projection": depth, "candidate/hidden_projection": units}
        kernels = [
            self.add_variable(f"{key}/kernel", [n, units], initializer=start) for key, n in rows.items()
        ]
        biases = [self.add_variable(f"{key}/bias", [units], initializer=Zeros()) for key in rows]
        self._of_input, self._of_state = zip(kernels, biases)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        reset, keep = split(sigmoid(affine([inputs, state], self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = self._activation(affine(inputs, *self._of_input) + reset * affine(state, *self._of_state))
        output = keep * state + (1 - keep) * candidate
        return output, output
