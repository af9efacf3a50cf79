"""Cells with an LSTM's state and other arithmetic: normalized, coupled, searched for, and convolutional."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.math.elementwise import add, multiply, sigmoid, tanh
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.nn.activations import dropout, relu
from graphlift.frontend.ops.nn.convolution import convolution
from graphlift.frontend.rnn.base import Activation, LayerRNNCell, LSTMStateTuple, RNNCell, Step, input_depth
from graphlift.frontend.rnn.lstm import MemoryAndOutput, clipped
from graphlift.frontend.rnn.pieces import affine, normalized
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import RandomUniform, Zeros
from graphlift.frontend.variables.scope import get_variable


class _NormalizingCell(MemoryAndOutput, RNNCell):
    _layer_norm: bool
    _norm_gain: float
    _norm_shift: float

    def _norm(self, x: Tensor, scope: str) -> Tensor:
        return normalized(x, scope, self._norm_gain, self._norm_shift) if self._layer_norm else x

    def _gates(self, totals: Tensor, *scopes: str) -> list[Tensor]:
        return [self._norm(part, scope) for part, scope in zip(split(totals, len(scopes), 1), scopes)]


class LayerNormBasicLSTMCell(_NormalizingCell):
    """An LSTM that normalizes each gate and its memory, and can drop out its candidate.

    `input_size` is a hint: the size is read from the input.
    """

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Activation = tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def call(self, inputs: Any, state: Any) -> Step:
        c, h = state
        depth, width = input_depth(inputs.shape) + self._num_units, 4 * self._num_units
        kernel = get_variable("kernel", [depth, width], inputs.dtype)
        bias = None if self._layer_norm else get_variable("bias", [width], inputs.dtype)
        totals = affine([inputs, h], kernel, bias)
        i, candidate, f, o = self._gates(totals, "input", "transform", "forget", "output")
        candidate = dropout(self._activation(candidate), self._keep_prob, seed=self._seed)
        c = self._norm(sigmoid(f + self._forget_bias) * c + sigmoid(i) * candidate, "state")
        h = sigmoid(o) * self._activation(c)
        return h, LSTMStateTuple(c, h)


def _sharded_matrix(name: str, rows: int, columns: int, dtype: Any, shards: int) -> Any:
    """A matrix kept as the variables `name_0`, `name_1` and so on, each with some of its rows."""
    if shards > rows:
        raise ValueError(f"Too many shards: shape={[rows, columns]}, num_shards={shards}")
    each, longer = divmod(rows, shards)
    return concat(
        [get_variable(f"{name}_{i}", [each + (i < longer), columns], dtype) for i in range(shards)], 0
    )


class CoupledInputForgetGateLSTMCell(_NormalizingCell):
    """An LSTM whose input gate is one minus its forget gate.

    As in TensorFlow, `initializer` has no effect: the weights take the variable scope's.
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = tanh,
        reuse: Any = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._use_peepholes, self._forget_bias, self._activation = use_peepholes, forget_bias, activation
        self._num_units, self._num_unit_shards = num_units, num_unit_shards
        self._num_proj, self._num_proj_shards, self._proj_clip = num_proj, num_proj_shards, proj_clip
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._state_is_tuple = state_is_tuple

    def call(self, inputs: Any, state: Any) -> Step:
        c, h = self._unpacked(state)
        units, dtype, depth = self._num_units, inputs.dtype, input_depth(inputs.shape) + self.output_size
        kernel = _sharded_matrix("W", depth, 3 * units, dtype, self._num_unit_shards)
        bias = get_variable("B", [3 * units], dtype, Zeros())  # Checkpoints hold it even where it is unused.
        totals = affine([inputs, h], kernel, None if self._layer_norm else bias)
        candidate, f, o = self._gates(totals, "transform", "forget", "output")
        if self._use_peepholes:
            to_forget, to_output = (get_variable(f"W_{gate}_diag", [units], dtype) for gate in "FO")
            f += to_forget * c
        keep = sigmoid(f + self._forget_bias)
        c = self._norm(keep * c + (1 - keep) * self._activation(candidate), "state")
        h = sigmoid(o + to_output * c if self._use_peepholes else o) * self._activation(c)
        if self._num_proj:
            projection = _sharded_matrix("W_P", units, self._num_proj, dtype, self._num_proj_shards)
            h = clipped(matmul(h, projection), self._proj_clip)
        return h, self._packed(c, h)


# The tree of Zoph and Le (2017). Each node combines two values, and then applies its activation.
_NAS_LEAVES = (
    (add, sigmoid),
    (add, relu),
    (add, sigmoid),
    (multiply, relu),
    (add, tanh),
    (add, sigmoid),
    (add, tanh),
    (add, sigmoid),
)
_NAS_BRANCHES = ((multiply, tanh), (add, tanh), (multiply, tanh), (add, sigmoid))


def _tree_level(nodes: Sequence[Any], lefts: Sequence[Tensor], rights: Sequence[Tensor]) -> list[Tensor]:
    return [activation(combine(x, y)) for (combine, activation), x, y in zip(nodes, lefts, rights)]


class NASCell(MemoryAndOutput, LayerRNNCell):
    """The cell that neural architecture search found for language modelling."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    def build(self, inputs_shape: Any) -> None:
        width = len(_NAS_LEAVES) * self._num_units
        self.recurrent_kernel = self.add_variable("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_variable("kernel", [input_depth(inputs_shape), width])
        self.bias = self.add_variable("bias", [width], initializer=Zeros()) if self._use_bias else None
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self.projection_weights = self.add_variable("projection_weights", shape)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        c, h = state
        sides = matmul(inputs, self.kernel), affine(h, self.recurrent_kernel, self.bias)
        leaves = _tree_level(_NAS_LEAVES, *(split(side, len(_NAS_LEAVES), 1) for side in sides))
        update, gate, *shown = _tree_level(_NAS_BRANCHES, leaves[::2], leaves[1::2])
        c = tanh(update + c) * gate
        h = tanh(c * tanh(add(*shown)))
        if self._num_proj:
            h = matmul(h, self.projection_weights)
        return h, LSTMStateTuple(c, h)


class ConvLSTMCell(RNNCell):
    """An LSTM over feature maps of `input_shape`, channels last, whose gates are convolutions.

    As in TensorFlow, `initializers` has no effect: the kernel takes the variable scope's.
    """

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str | None = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        *self._space, channels = input_shape
        if conv_ndims != len(self._space):
            raise ValueError(f"Invalid input_shape {input_shape} for conv_ndims={conv_ndims}.")
        self._output_channels, self._kernel_shape, self._use_bias = output_channels, kernel_shape, use_bias
        self._skip_connection, self._forget_bias = skip_connection, forget_bias
        self._total_output_channels = output_channels + (channels if skip_connection else 0)

    @property
    def output_size(self) -> Any:
        return TensorShape([*self._space, self._total_output_channels])

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(*[TensorShape([*self._space, self._output_channels])] * 2)

    def call(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        c, h = state
        both, width = concat([inputs, h], -1), 4 * self._output_channels
        kernel = get_variable("kernel", [*self._kernel_shape, input_depth(both.shape), width], both.dtype)
        totals = convolution(both, kernel, "SAME")
        if self._use_bias:
            totals += get_variable("biases", [width], both.dtype, Zeros())
        i, candidate, f, o = split(totals, 4, -1)
        c = sigmoid(f + self._forget_bias) * c + sigmoid(i) * tanh(candidate)
        h = sigmoid(o) * tanh(c)
        if self._skip_connection:
            h = concat([h, inputs], -1)
        return h, LSTMStateTuple(c, h)


def _conv_lstm_of_rank(rank: int) -> type:
    def __init__(self: ConvLSTMCell, name: str = f"conv_{rank}d_lstm_cell", **kwargs: Any) -> None:
        ConvLSTMCell.__init__(self, conv_ndims=rank, name=name, **kwargs)

    members = {"__init__": __init__, "__doc__": f"A {rank}-D `ConvLSTMCell`.", "__module__": __name__}
    return type(f"Conv{rank}DLSTMCell", (ConvLSTMCell,), members)


Conv1DLSTMCell, Conv2DLSTMCell, Conv3DLSTMCell = map(_conv_lstm_of_rank, (1, 2, 3))


class IndyLSTMCell(MemoryAndOutput, LayerRNNCell):
    """An LSTM in which each unit sees only its own last output."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation or tanh
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer or Zeros()

    def build(self, inputs_shape: Any) -> None:
        depth, width = input_depth(inputs_shape), 4 * self._num_units
        self._kernel_w = self.add_variable("kernel_w", [depth, width], initializer=self._kernel_initializer)
        self._kernel_u = self.add_variable("kernel_u", [1, width], initializer=RandomUniform(-1, 1))
        self._bias = self.add_variable("bias", [width], initializer=self._bias_initializer)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Step:
        c, h = state
        i, candidate, f, o = split(
            affine(inputs, self._kernel_w, self._bias) + concat([h] * 4, 1) * self._kernel_u, 4, 1
        )
        c = c * sigmoid(f + self._forget_bias) + sigmoid(i) * self._activation(candidate)
        h = self._activation(c) * sigmoid(o)
        return h, LSTMStateTuple(c, h)
