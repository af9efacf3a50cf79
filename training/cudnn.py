"""The layers of `contrib.cudnn_rnn`, computed by ordinary ops on any device.

All weights lie in one vector, `opaque_kernel`: for each layer and direction a matrix per gate for the input
and then one per gate for the state; after all those, a bias for each matrix. A Saver also stores them under
the keys of the compatible cells.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import add_to_collection
from graphlift.frontend.layers.base import InputSpec, Layer
from graphlift.frontend.layers.core import Dropout
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import reshape, shape, zeros
from graphlift.frontend.ops.array.slicing import split, unstack
from graphlift.frontend.ops.math.elementwise import sigmoid, tanh
from graphlift.frontend.ops.state import assign
from graphlift.frontend.rnn.base import Step, input_depth
from graphlift.frontend.rnn.bidirectional import reversed_in_time
from graphlift.frontend.rnn.cudnn import GRU_WEIGHTS, gru_step
from graphlift.frontend.rnn.dynamic import run_over_time, transpose_batch_time
from graphlift.frontend.rnn.pieces import affine
from graphlift.frontend.rnn.stepping import as_lengths, as_tensors, shaped_like
from graphlift.frontend.variables.initializers import GlorotUniform, Zeros
from graphlift.training.checkpoints.saver_ops import SaveableObject, SaveSpec


def _packed(matrices: list[Any], biases: list[Any]) -> Any:
    return concat([reshape(part, [-1]) for part in matrices + biases], 0)


class _Canonical(SaveableObject):
    """A layer's weights as those of compatible cells."""

    def __init__(self, layer: _Cudnn) -> None:
        specs = [
            SaveSpec(weight, "", f"{layer.scope_name}/{prefix}/{layer._cell_name}/{name}")
            for prefix, weights in zip(layer._prefixes(), layer._cells())
            for name, weight in zip(layer._weight_names, weights)
        ]
        super().__init__(None, specs, f"{layer.kernel.op.name}_saveable")
        self._layer = layer

    def restore(self, restored_tensors: list[Any], restored_shapes: Any) -> Any:
        weights = [shaped_like(x, spec.tensor) for x, spec in zip(restored_tensors, self.specs)]
        count = len(self._layer._weight_names)
        matrices: list[Any] = []
        biases: list[Any] = []
        for start in range(0, len(weights), count):
            own = self._layer._from_cell(*weights[start : start + count])
            matrices, biases = matrices + own[0], biases + own[1]
        return assign(self._layer.kernel, _packed(matrices, biases))


class _Cudnn(Layer):
    """Stacked recurrences in one or both directions, with dropout between the layers while training."""

    _gates: int
    _states: int
    _cell_name: str
    _weight_names: tuple[str, ...]
    _to_cell: Any
    _from_cell: Any
    _step: Any

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        if input_mode != "linear_input":
            raise NotImplementedError(
                f"Only the input_mode 'linear_input' is implemented, not {input_mode!r}."
            )
        if direction not in ("unidirectional", "bidirectional"):
            raise ValueError(f"Invalid direction: {direction}, expecting unidirectional or bidirectional")
        self.num_layers, self.num_units, self.input_mode = num_layers, num_units, input_mode
        self.direction, self.num_dirs = direction, 2 if direction == "bidirectional" else 1
        self._dropout, self._seed, self.input_spec = dropout, seed, InputSpec(ndim=3)
        self._starts = kernel_initializer or GlorotUniform(seed), bias_initializer or Zeros()

    def _prefixes(self) -> list[str]:
        if self.num_dirs == 1:
            return [f"rnn/multi_rnn_cell/cell_{level}" for level in range(self.num_layers)]
        stem = "stack_bidirectional_rnn/cell_{}/bidirectional_rnn/{}"
        return [stem.format(level, way) for level in range(self.num_layers) for way in ("fw", "bw")]

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        units, self.input_size = self.num_units, input_depth(input_shape)
        depths = [self.input_size] * self.num_dirs + [units * self.num_dirs] * self.num_dirs * (
            self.num_layers - 1
        )
        self.canonical_weight_shapes = [
            [units, n] for d in depths for n in (d, units) for _ in range(self._gates)
        ]
        self.canonical_bias_shapes = [[units] for _ in self.canonical_weight_shapes]
        shapes = self.canonical_weight_shapes, self.canonical_bias_shapes

        def start(*_: Any, **__: Any) -> Any:
            return _packed(
                *([draw(s, dtype=self.dtype) for s in each] for draw, each in zip(self._starts, shapes))
            )

        self.kernel = self.add_weight(
            "opaque_kernel", [sum(map(math.prod, shapes[0] + shapes[1]))], initializer=start
        )
        self.saveable, self.built = _Canonical(self), True
        saved = self.kernel.graph.get_collection(GraphKeys.SAVEABLE_OBJECTS)
        if all(other.name != self.saveable.name for other in saved):
            add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self.saveable)

    def _cells(self) -> list[Any]:
        """The weights of the compatible cell for each layer and direction."""
        shapes, each = self.canonical_weight_shapes, 2 * self._gates
        parts = split(self.kernel, [math.prod(sizes) for sizes in shapes + self.canonical_bias_shapes])
        matrices, biases = (
            [transpose(reshape(x, sizes)) for x, sizes in zip(parts, shapes)],
            parts[len(shapes) :],
        )
        return [
            self._to_cell(matrices[i : i + each], biases[i : i + each]) for i in range(0, len(shapes), each)
        ]

    def _merged(self, matrices: list[Any], biases: list[Any], gates: list[int]) -> list[Any]:
        """One kernel and one bias for these gates, in this order."""
        kernels = [concat([matrices[gate], matrices[gate + self._gates]], 0) for gate in gates]
        return [concat(kernels, 1), concat([biases[gate] + biases[gate + self._gates] for gate in gates], 0)]

    def _parted(self, kernel: Any, bias: Any, count: int) -> tuple[list[Any], list[Any], list[Any]]:
        """Each gate's matrix for the input, its matrix for the state, and half its bias."""
        of_input, of_state = (split(transpose(x), count) for x in split(kernel, [-1, self.num_units]))
        return of_input, of_state, split(bias / 2, count)

    def state_shape(self, batch_size: Any) -> tuple[Any, ...]:
        """The shape of each part of the state."""
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * self._states

    def call(
        self,
        inputs: Any,
        initial_state: Any = None,
        sequence_lengths: Any = None,
        time_major: bool = True,
        training: Any = True,
    ) -> Step:
        if initial_state is not None and not isinstance(initial_state, tuple):
            raise TypeError(f"Invalid initial_state type: {type(initial_state)}, expecting tuple.")

        def swapped(x: Any) -> Any:
            return x if time_major else transpose_batch_time(x)

        x, lengths, lasts = swapped(inputs), as_lengths(sequence_lengths), []
        if initial_state is None:
            parts = [zeros(sizes, x.dtype) for sizes in self.state_shape(x.shape[1].value or shape(x)[1])]
        else:
            parts = [swapped(part) for part in as_tensors(initial_state)]
        starts = zip(*(unstack(part, self.num_layers * self.num_dirs) for part in parts))
        cells = iter(self._cells())
        for level in range(self.num_layers):
            x, ways = (
                Dropout(self._dropout, seed=self._seed)(x, training) if level and self._dropout else x,
                [],
            )
            for backward in range(self.num_dirs):
                step, steps = (
                    functools.partial(self._step, next(cells)),
                    reversed_in_time(x, lengths) if backward else x,
                )
                outputs, last = run_over_time(step, steps, next(starts), self.num_units, x.dtype, lengths)
                ways.append(reversed_in_time(outputs, lengths) if backward else outputs)
                lasts.append(last)
            x = concat(ways, 2)
        return swapped(x), tuple(swapped(stack(part)) for part in zip(*lasts))


class CudnnLSTM(_Cudnn):
    """LSTMs, whose state is (h, c). The gates of `opaque_kernel` are input, forget, candidate, output."""

    _gates, _states, _cell_name, _weight_names = 4, 2, "cudnn_compatible_lstm_cell", ("kernel", "bias")

    def _to_cell(self, matrices: list[Any], biases: list[Any]) -> list[Any]:
        return self._merged(matrices, biases, [0, 2, 1, 3])

    def _from_cell(self, kernel: Any, bias: Any) -> tuple[list[Any], list[Any]]:
        of_input, of_state, halves = ([x[i] for i in (0, 2, 1, 3)] for x in self._parted(kernel, bias, 4))
        return of_input + of_state, halves * 2

    def _step(self, weights: Any, inputs: Any, state: Any) -> Step:
        i, candidate, f, o = split(affine([inputs, state[0]], *weights), 4, 1)
        c = sigmoid(f) * state[1] + sigmoid(i) * tanh(candidate)
        h = sigmoid(o) * tanh(c)
        return h, (h, c)


class CudnnGRU(_Cudnn):
    """GRUs, whose state is (h,). The gates of `opaque_kernel` are reset, update, candidate."""

    _gates, _states, _cell_name, _weight_names = 3, 1, "cudnn_compatible_gru_cell", GRU_WEIGHTS

    def _to_cell(self, matrices: list[Any], biases: list[Any]) -> list[Any]:
        return [*self._merged(matrices, biases, [0, 1]), matrices[2], matrices[5], biases[2], biases[5]]

    def _from_cell(self, kernel: Any, bias: Any, *candidate: Any) -> tuple[list[Any], list[Any]]:
        of_input, of_state, halves = self._parted(kernel, bias, 2)
        matrices = [*of_input, transpose(candidate[0]), *of_state, transpose(candidate[1])]
        return matrices, [*halves, candidate[2], *halves, candidate[3]]

    def _step(self, weights: Any, inputs: Any, state: Any) -> Step:
        h = gru_step(weights, inputs, state[0])
        return h, (h,)
