"""Dropout on what goes into a cell, what comes out of it, and its state."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.ops.math.elementwise import floor
from graphlift.frontend.ops.nn.activations import dropout
from graphlift.frontend.ops.random import random_uniform
from graphlift.frontend.rnn.base import LSTMStateTuple, Step, batched
from graphlift.frontend.rnn.wrappers import Wrapper


def _all_but_memory(state: Any) -> Any:
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, TensorArray)


def _probability(name: str, given: Any) -> Any:
    """A float if the probability is known while building, and otherwise a tensor."""
    tensor = convert_to_tensor(given)
    known = constant_value(tensor)
    if known is not None and not 0 <= known <= 1:
        raise ValueError(f"Parameter {name} must be between 0 and 1: {known}")
    return tensor if known is None else float(known)


def _drops(keep_prob: Any) -> bool:
    return not isinstance(keep_prob, float) or keep_prob < 1


class DropoutWrapper(Wrapper):
    """Drops out a cell's input, output and state.

    With `variational_recurrent`, one mask per run serves all steps and all rows; that needs `dtype`, and
    `input_size` if inputs are dropped. `dropout_state_filter_visitor` says of each part of the state whether
    to drop it; by default all but an LSTM's memory.
    """

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(cell)
        self._dropout_state_filter = dropout_state_filter_visitor or _all_but_memory
        if not callable(self._dropout_state_filter):
            raise TypeError("dropout_state_filter_visitor must be callable")
        with name_scope("DropoutWrapperInit"):
            self._input_keep_prob = _probability("input_keep_prob", input_keep_prob)
            self._state_keep_prob = _probability("state_keep_prob", state_keep_prob)
            self._output_keep_prob = _probability("output_keep_prob", output_keep_prob)
        self._seed, self._variational_recurrent = seed, variational_recurrent
        self._noise: dict[str, list[Tensor]] = {}
        if not variational_recurrent:
            return
        if dtype is None:
            raise ValueError("When variational_recurrent=True, dtype must be provided")
        sizes = {"state": cell.state_size, "output": cell.output_size}
        if _drops(self._input_keep_prob):
            if input_size is None:
                raise ValueError(
                    "When variational_recurrent=True and input_keep_prob < 1.0 or is unknown, "
                    "input_size must be provided"
                )
            sizes["input"] = input_size
        for role, nested in sizes.items():
            self._noise[role] = [
                random_uniform(batched(1, size), dtype=dtype, seed=self._seed_for(role, index))
                for index, size in enumerate(nest.flatten(nested))
            ]

    @property
    def wrapped_cell(self) -> Any:
        return self._cell

    def _seed_for(self, role: str, index: int) -> int | None:
        """Each mask has a seed of its own, or masks of one shape would be equal."""
        return None if self._seed is None else zlib.crc32(f"{self._seed} {role} {index}".encode()) >> 1

    def _dropped(
        self, role: str, values: Any, keep_prob: Any, chooses: Callable[[Any], Any] | None = None
    ) -> Any:
        if not _drops(keep_prob):
            return values
        flat = nest.flatten(values)
        chosen = [True] * len(flat)
        if chooses is not None:
            flags = nest.get_traverse_shallow_structure(chooses, values)
            parts = zip(nest.flatten(flags), nest.flatten_up_to(flags, values))
            chosen = [flag for flag, part in parts for _ in nest.flatten(part)]
        for index, value in enumerate(flat):
            if chosen[index] and self._variational_recurrent:
                flat[index] = value / keep_prob * floor(keep_prob + self._noise[role][index])
            elif chosen[index]:
                flat[index] = dropout(value, rate=1 - keep_prob, seed=self._seed_for(role, index))
        return nest.pack_sequence_as(values, flat)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        output, state = self._cell(self._dropped("input", inputs, self._input_keep_prob), state, scope=scope)
        state = self._dropped("state", state, self._state_keep_prob, self._dropout_state_filter)
        return self._dropped("output", output, self._output_keep_prob), state
