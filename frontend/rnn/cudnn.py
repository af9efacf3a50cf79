"""The cells that compute what cuDNN's recurrent networks do, and that load their checkpoints."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.elementwise import sigmoid, tanh
from graphlift.frontend.rnn.base import Step, input_depth
from graphlift.frontend.rnn.lstm import LSTMBlockCell
from graphlift.frontend.rnn.pieces import affine
from graphlift.frontend.rnn.simple import GRUCell
from graphlift.frontend.variables.initializers import Ones, Zeros

GRU_WEIGHTS = (
    "gates/kernel",
    "gates/bias",
    "candidate/input_projection/kernel",
    "candidate/hidden_projection/kernel",
    "candidate/input_projection/bias",
    "candidate/hidden_projection/bias",
)


def gru_step(weights: Any, inputs: Any, state: Any) -> Any:
    """The next state of cuDNN's GRU, with `weights` in the order of `GRU_WEIGHTS`."""
    reset, keep = split(sigmoid(affine([inputs, state], *weights[:2])), 2, 1)
    candidate = tanh(affine(inputs, *weights[2::2]) + reset * affine(state, *weights[3::2]))
    return keep * state + (1 - keep) * candidate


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
        shapes = [depth + units, 2 * units], [2 * units], [depth, units], [units, units], [units], [units]
        starts = start, Ones(), start, start, Zeros(), Zeros()
        self._parts = [
            self.add_variable(name, shape, initializer=first)
            for name, shape, first in zip(GRU_WEIGHTS, shapes, starts)
        ]
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        output = gru_step(self._parts, inputs, state)
        return output, output
