"""Keras's recurrent cells. Each has a kernel for the input and another for the last output."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.regions import is_within
from graphlift.frontend.keras import activations, backend
from graphlift.frontend.keras.layer import Layer, accepts
from graphlift.frontend.keras.state import in_train_phase
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import ones, ones_like, shape
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.rnn.base import Step, input_depth, zero_state_tensors
from graphlift.frontend.variables.scope import arguments


def start_of(cell: Any, inputs: Any = None, batch_size: Any = None, dtype: Any = None) -> Any:
    """Zeros for a cell's state, with the batch size and the dtype of `inputs` if that is given."""
    if inputs is not None:
        batch_size, dtype = shape(inputs)[0], inputs.dtype
    if batch_size is None or dtype is None:
        raise ValueError("batch_size and dtype cannot be None while constructing initial state")
    return zero_state_tensors(cell.state_size, batch_size, dtype)


def build_cell(cell: Any, input_shape: Any) -> None:
    """Make a Keras cell's weights in the current name scope. Any other cell makes its own when called."""
    if isinstance(cell, Layer) and not cell.built:
        cell.build(input_shape)
        cell.built = True


def run_cell(cell: Any, inputs: Any, states: Any, **offered: Any) -> Step:
    """One step of any cell, from and to a sequence of states. The cell gets the options that it names."""
    if not isinstance(cell, Layer):
        output, after = cell(inputs, nest.pack_sequence_as(cell.state_size, nest.flatten(states)))
    else:
        options = {
            key: value for key, value in offered.items() if value is not None and accepts(cell.call, key)
        }
        output, after = cell.call(inputs, states, **options)
    return output, nest.pack_sequence_as(states, nest.flatten(after))


class AbstractRNNCell(Layer):
    """The base of a cell. A subclass gives `state_size`, `output_size` and `call(inputs, states)`."""

    get_initial_state = start_of


class _Gated(AbstractRNNCell):
    """With `implementation` 1 each gate has dropout masks of its own; with 2 the gates share them."""

    units: int
    activation: Any
    recurrent_activation: Any
    use_bias: bool
    dropout: float
    recurrent_dropout: float
    bias_initializer: Any
    bias: Any
    output_size: Any
    implementation = 1
    _gates = 1
    _axis = 1
    """The one along which the gates lie side by side."""

    def _keep(self, given: dict[str, Any]) -> None:
        super()._keep(given)
        self.activation, self.output_size = activations.get(self.activation), self.units
        self.state_size: Any = self.units
        self._masks: dict[str, Any] = {}

    def reset_dropout_mask(self) -> None:
        """Draw new masks at the next step. Until then, all steps share theirs."""
        self._masks = {}

    reset_recurrent_dropout_mask = reset_dropout_mask

    def _add_bias(self) -> Any:
        return self._weight("bias", [self._gates * self.units])

    def build(self, input_shape: Any) -> None:
        width = self._gates * self.units
        self.kernel = self._weight("kernel", [input_depth(input_shape), width])
        self.recurrent_kernel = self._weight("recurrent", [self.units, width], "recurrent_kernel")
        self.bias, self.built = self._add_bias() if self.use_bias else None, True

    def _dropped(self, x: Any, role: str, training: Any) -> list[Any]:
        """`x` as each gate sees it; just one entry if they all see the same."""
        if not 0 < (rate := getattr(self, role)) < 1:
            return [x]
        masks = self._masks.get(role)
        if masks is None or not is_within(x.graph.scopes.region, masks[0].op.region):
            whole, count = ones_like(x), self._gates if self.implementation == 1 else 1
            masks = [
                in_train_phase(lambda: backend.dropout(whole, rate), whole, training) for _ in range(count)
            ]
        self._masks[role] = masks
        return [x * mask for mask in masks]

    def _product(self, x: Any, kernel: Any) -> Any:
        return matmul(x, kernel)

    def _products(self, seen: list[Any], kernel: Any, bias: Any = None, product: Any = None) -> Any:
        parts = zip(seen, split(kernel, len(seen), -1) if len(seen) > 1 else [kernel])
        total = concat([(product or self._product)(x, part) for x, part in parts], self._axis)
        return total if bias is None else total + bias

    def _totals(self, inputs: Any, h: Any, training: Any) -> Any:
        recurrent = self._products(self._dropped(h, "recurrent_dropout", training), self.recurrent_kernel)
        return self._products(self._dropped(inputs, "dropout", training), self.kernel, self.bias) + recurrent


class SimpleRNNCell(_Gated):
    """output = activation(input @ kernel + bias + last output @ recurrent_kernel)."""

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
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
        self._keep(arguments(locals()))

    def call(self, inputs: Any, states: Any, training: Any = None) -> Step:
        h = self.activation(self._totals(inputs, nest.flatten(states)[0], training))
        return h, [h] if nest.is_sequence(states) else h


class GRUCell(_Gated):
    """Gates in the order update, reset, candidate. `reset_after` resets the product, and not its operand."""

    _gates = 3
    reset_after: bool

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        recurrent_activation: Any = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        reset_after: bool = False,
        **kwargs: Any,
    ) -> None:
        self._keep(arguments(locals()))

    def _add_bias(self) -> Any:
        return self._weight("bias", [2] * self.reset_after + [3 * self.units])

    def _biases(self) -> Any:
        return (self.bias[0], self.bias[1]) if self.use_bias and self.reset_after else (self.bias, None)

    def call(self, inputs: Any, states: Any, training: Any = None) -> Step:
        h, two = nest.flatten(states)[0], 2 * self.units
        first, second = self._biases()
        fed = self._products(self._dropped(inputs, "dropout", training), self.kernel, first)
        seen = self._dropped(h, "recurrent_dropout", training)
        if self.reset_after:
            fed_back = self._products(seen, self.recurrent_kernel, second)
        else:
            fed_back = self._products(seen[:2], self.recurrent_kernel[:, :two])
        keep, reset = split(self.recurrent_activation(fed[:, :two] + fed_back[:, :two]), 2, 1)
        recalled = (
            reset * fed_back[:, two:]
            if self.reset_after
            else matmul(reset * seen[-1], self.recurrent_kernel[:, two:])
        )
        # With shared masks, the output that is kept has been through dropout too.
        h = keep * (h if self.implementation == 1 else seen[0]) + (1 - keep) * self.activation(
            fed[:, two:] + recalled
        )
        return h, [h] if nest.is_sequence(states) else h


class LSTMCell(_Gated):
    """Gates in the order input, forget, candidate, output. The state is [output, memory]."""

    _gates = 4
    unit_forget_bias: bool

    def __init__(
        self,
        units: int,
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
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        self._keep(arguments(locals()))
        self.state_size = [units, units]

    def _add_bias(self) -> Any:
        def remembering(_: Any, dtype: Any) -> Any:
            before, after = (self.bias_initializer([gates * self.units], dtype=dtype) for gates in (1, 2))
            return concat([before, ones([self.units], dtype), after], 0)

        start = remembering if self.unit_forget_bias else self.bias_initializer
        return self._weight("bias", [4 * self.units], initializer=start)

    def call(self, inputs: Any, states: Any, training: Any = None) -> Step:
        (h, c), gate = states, self.recurrent_activation
        i, f, candidate, o = split(self._totals(inputs, h, training), 4, self._axis)
        c = gate(f) * c + gate(i) * self.activation(candidate)
        h = gate(o) * self.activation(c)
        return h, nest.pack_sequence_as(states, [h, c])


def output_size_of(cell: Any) -> Any:
    """A cell's `output_size`, which by default is the size of its first state."""
    return (
        nest.flatten(cell.state_size)[0] if getattr(cell, "output_size", None) is None else cell.output_size
    )


class StackedRNNCells(AbstractRNNCell):
    """Cells of which each one's output is the next one's input."""

    def __init__(self, cells: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells = list(cells)

    state_size = property(lambda self: tuple(cell.state_size for cell in self.cells))
    output_size = property(lambda self: output_size_of(self.cells[-1]))

    def build(self, input_shape: Any) -> None:
        for cell in self.cells:
            build_cell(cell, input_shape)
            input_shape = [None, output_size_of(cell)]
        self.built = True

    def call(self, inputs: Any, states: Any, constants: Any = None, training: Any = None) -> Step:
        after = []
        for cell, own in zip(self.cells, nest.pack_sequence_as(self.state_size, nest.flatten(states))):
            inputs, own = run_cell(cell, inputs, nest.flatten(own), constants=constants, training=training)
            after += own
        return inputs, nest.pack_sequence_as(states, after)
