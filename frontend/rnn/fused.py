"""Cells that take a whole time-major sequence in one call, as a tensor or as a list of steps."""

from __future__ import annotations

import abc
from typing import Any

from graphlift.frontend.layers.base import InputSpec, Layer
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.rnn.base import LSTMStateTuple, Step, zero_state_tensors
from graphlift.frontend.rnn.bidirectional import reversed_in_time, reversed_steps
from graphlift.frontend.rnn.dynamic import best_effort_input_batch_size, dynamic_rnn, run_over_time
from graphlift.frontend.rnn.lstm import BlockLSTMStep
from graphlift.frontend.rnn.static import static_rnn
from graphlift.frontend.rnn.stepping import as_lengths, as_tensors


class FusedRNNCell(abc.ABC):
    """A recurrence over a whole sequence."""

    @abc.abstractmethod
    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> Step:
        """The outputs, in the form of the inputs, and the last state."""


class FusedRNNCellAdaptor(FusedRNNCell):
    """An ordinary cell with its driver."""

    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> Step:
        is_list = isinstance(inputs, list)
        if self._use_dynamic_rnn:
            whole = stack(inputs) if is_list else inputs
            outputs, state = dynamic_rnn(
                self._cell, whole, sequence_length, initial_state, dtype, time_major=True, scope=scope
            )
            return unstack(outputs) if is_list else outputs, state
        steps = inputs if is_list else unstack(inputs)
        outputs, state = static_rnn(self._cell, steps, initial_state, dtype, sequence_length, scope)
        return outputs if is_list else stack(outputs), state


class TimeReversedFusedRNN(FusedRNNCell):
    """A fused cell that runs from each row's end to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> Step:
        flip: Any = reversed_steps if isinstance(inputs, list) else reversed_in_time
        outputs, state = self._cell(
            flip(inputs, sequence_length),
            initial_state=initial_state,
            dtype=dtype,
            sequence_length=sequence_length,
            scope=scope,
        )
        return flip(outputs, sequence_length), state


class LSTMBlockFusedCell(BlockLSTMStep, Layer):
    """`LSTMBlockCell` over a tensor of [time, batch, depth]."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: Any = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str | None = "lstm_fused_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype)
        self._configure(num_units, forget_bias, cell_clip, use_peephole)
        self.input_spec = InputSpec(ndim=3)

    @property
    def num_units(self) -> int:
        return self._num_units

    def call(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> Step:
        if initial_state is None:
            if dtype is None:
                raise ValueError("Either initial_state or dtype needs to be specified")
            initial_state = zero_state_tensors(self.state_size, best_effort_input_batch_size([inputs]), dtype)
        if len(initial_state) != 2:
            raise ValueError("Expecting initial_state to be a tuple with length 2 or None")
        state = as_tensors(LSTMStateTuple(*initial_state))
        return run_over_time(self._step, inputs, state, self._num_units, dtype, as_lengths(sequence_length))
