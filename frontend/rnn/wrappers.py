"""Cells made of other cells: stacks, and wrappers that change what goes into or comes out of one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, reshape
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.elementwise import sigmoid
from graphlift.frontend.ops.nn.embedding import embedding_lookup
from graphlift.frontend.rnn.base import Activation, RNNCell, Step, assert_like_rnncell, input_depth
from graphlift.frontend.rnn.pieces import AttentionHead, affine, linear, side_by_side
from graphlift.frontend.variables.initializers import Constant, RandomUniform
from graphlift.frontend.variables.scope import get_variable, get_variable_scope, variable_scope


class MultiRNNCell(RNNCell):
    """A stack of cells, in which each one's output is the next one's input."""

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("Must specify at least one cell for MultiRNNCell.")
        if not nest.is_sequence(cells):
            raise TypeError(f"cells must be a list or tuple, but saw: {cells}.")
        self._cells, self._state_is_tuple = cells, state_is_tuple
        if not state_is_tuple and any(map(nest.is_sequence, self._sizes())):
            raise ValueError(
                "Some cells return tuples of states, but the flag state_is_tuple is not set. "
                f"State sizes are: {self._sizes()}"
            )

    def _sizes(self) -> tuple[Any, ...]:
        return tuple(cell.state_size for cell in self._cells)

    @property
    def state_size(self) -> Any:
        return self._sizes() if self._state_is_tuple else sum(self._sizes())

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """The zero state of each cell."""
        with scopes.name_scope(f"{type(self).__name__}ZeroState"):
            if not self._state_is_tuple:
                return super().zero_state(batch_size, dtype)
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Any, state: Any) -> Step:
        if not self._state_is_tuple:
            state = split(state, list(self._sizes()), 1)
        elif not nest.is_sequence(state):
            raise ValueError(
                f"Expected state to be a tuple of length {len(self._cells)}, but received: {state}"
            )
        states = []
        for level, cell in enumerate(self._cells):
            with variable_scope(f"cell_{level}"):
                inputs, after = cell(inputs, state[level])
            states.append(after)
        return inputs, tuple(states) if self._state_is_tuple else side_by_side(states)


class Wrapper(RNNCell):
    """A cell that has the sizes and the zero state of the one that it wraps."""

    def __init__(self, cell: Any, reuse: Any = None) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        self.cell = self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """The wrapped cell's zero state."""
        with scopes.name_scope(f"{type(self).__name__}ZeroState"):
            return self._cell.zero_state(batch_size, dtype)


def _merge_alike(merge: Callable[[Tensor, Tensor], Tensor], inputs: Any, outputs: Any) -> Any:
    for before, after in zip(nest.flatten(inputs), nest.flatten(outputs)):
        before.shape.assert_is_compatible_with(after.shape)
    return nest.map_structure(merge, inputs, outputs)


class ResidualWrapper(Wrapper):
    """Adds a cell's input to its output, or combines the two with `residual_fn(inputs, outputs)`."""

    def __init__(self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None) -> None:
        super().__init__(cell)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        outputs, state = self._cell(inputs, state, scope=scope)
        if self._residual_fn is not None:
            return self._residual_fn(inputs, outputs), state
        return _merge_alike(lambda before, after: before + after, inputs, outputs), state


class HighwayWrapper(Wrapper):
    """Mixes a cell's input into its output, by gates that depend on the input."""

    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias_init = couple_carry_transform_gates, carry_bias_init

    def _mix(self, before: Tensor, after: Tensor) -> Tensor:
        def gate(name: str, start: float) -> Tensor:
            depth = input_depth(before.shape)
            kernel = get_variable(f"{name}_w", [depth, depth])
            return sigmoid(affine(before, kernel, get_variable(f"{name}_b", [depth], None, Constant(start))))

        carry = gate("carry", self._carry_bias_init)
        transform = 1 - carry if self._coupled else gate("transform", -self._carry_bias_init)
        return carry * before + transform * after

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        outputs, state = self._cell(inputs, state, scope=scope)
        return _merge_alike(self._mix, inputs, outputs), state


class DeviceWrapper(Wrapper):
    """Builds a cell's ops under `tf.device(device)`."""

    def __init__(self, cell: Any, device: Any) -> None:
        super().__init__(cell)
        self._device = device

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """The wrapped cell's zero state, on the device."""
        with scopes.device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        with scopes.device(self._device):
            return self._cell(inputs, state, scope=scope)


def _projected(x: Tensor, size: int, activation: Activation | None) -> Tensor:
    projected = linear(x, size, True)
    return activation(projected) if activation else projected


class OutputProjectionWrapper(Wrapper):
    """Puts a dense layer after a cell."""

    def __init__(
        self, cell: Any, output_size: int, activation: Activation | None = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        if output_size < 1:
            raise ValueError(f"Parameter output_size must be > 0: {output_size}.")
        self._output_size, self._activation = output_size, activation

    @property
    def output_size(self) -> Any:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> Step:
        output, state = self._cell(inputs, state)
        return _projected(output, self._output_size, self._activation), state


class InputProjectionWrapper(Wrapper):
    """Puts a dense layer before a cell. `input_size` is a hint: the size is read from the input."""

    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Activation | None = None,
        input_size: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._num_proj, self._activation = num_proj, activation

    def call(self, inputs: Any, state: Any) -> Step:
        return self._cell(_projected(inputs, self._num_proj, self._activation), state)


class EmbeddingWrapper(Wrapper):
    """Gives a cell the embeddings of integer inputs. By default they start with a variance of 1."""

    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._table_shape, self._initializer = [embedding_classes, embedding_size], initializer
        if min(self._table_shape) <= 0:
            raise ValueError(f"Both embedding_classes and embedding_size must be > 0: {self._table_shape}.")

    def call(self, inputs: Any, state: Any) -> Step:
        start = self._initializer or get_variable_scope().initializer
        start = start or RandomUniform(-math.sqrt(3), math.sqrt(3))
        table = get_variable("embedding", self._table_shape, nest.flatten(state)[0].dtype, start)
        return self._cell(embedding_lookup(table, reshape(inputs, [-1])), state)


class AttentionCellWrapper(RNNCell):
    """Lets a cell attend to its last `attn_length` outputs.

    The state is the cell's own, what attention last read, and those outputs in one row.
    """

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        if nest.is_sequence(cell.state_size) and not state_is_tuple:
            raise ValueError("Cell returns tuple of states, but the flag state_is_tuple is not set.")
        if attn_length <= 0:
            raise ValueError(f"attn_length should be greater than zero, got {attn_length}")
        self._cell, self._input_size, self._state_is_tuple = cell, input_size, state_is_tuple
        self._attn_length, self._attn_size = attn_length, attn_size or cell.output_size
        self._attn_vec_size = attn_vec_size or self._attn_size

    def _sizes(self) -> tuple[Any, ...]:
        return self._cell.state_size, self._attn_size, self._attn_size * self._attn_length

    @property
    def state_size(self) -> Any:
        return self._sizes() if self._state_is_tuple else sum(self._sizes())

    @property
    def output_size(self) -> Any:
        return self._attn_size

    def call(self, inputs: Any, state: Any) -> Step:
        inner, context, window = state if self._state_is_tuple else split(state, list(self._sizes()), 1)
        window = reshape(window, [-1, self._attn_length, self._attn_size])
        mixed = linear([inputs, context], self._input_size or input_depth(inputs.shape), True)
        output, inner = self._cell(mixed, inner)
        with variable_scope("attention"):
            context = AttentionHead(window, self._attn_vec_size, "attn_w", "attn_v").read(inner)
        with variable_scope("attn_output_projection"):
            output = linear([output, context], self._attn_size, True)
        window = concat([window[:, 1:], expand_dims(output, 1)], 1)
        state = inner, context, reshape(window, [-1, self._attn_length * self._attn_size])
        return output, state if self._state_is_tuple else side_by_side(state)


class CompiledWrapper(Wrapper):
    """The cell itself, since every cell is compiled. `compile_stateful` is a hint."""

    def __init__(self, cell: Any, compile_stateful: bool = False) -> None:
        super().__init__(cell)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        return self._cell(inputs, state, scope=scope)
