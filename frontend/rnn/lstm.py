"""The standard LSTM under its three interfaces. Gates are in the order input, candidate, forget, output."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.layers.base import InputSpec
from graphlift.frontend.layers.by_name import get_activation, get_initializer
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.basic import stop_gradient
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.math.elementwise import sigmoid, tanh
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.rnn.base import LayerRNNCell, LSTMStateTuple, Step, check_floating, input_depth
from graphlift.frontend.rnn.pieces import affine
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.partitioned import fixed_size_partitioner


def clipped(x: Tensor, limit: Any) -> Tensor:
    """`x` within plus or minus `limit`, if there is one."""
    return x if limit is None else clip_by_value(x, -limit, limit)


class MemoryAndOutput:
    """The state of a cell that carries `c` and `h`: a pair, or the two side by side in one matrix."""

    _num_units: int
    _num_proj: int | None = None
    _state_is_tuple = True

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self._num_proj or self._num_units)
        return sizes if self._state_is_tuple else sum(sizes)

    def _unpacked(self, state: Any) -> Any:
        if self._state_is_tuple:
            return state
        return split(state, [self._num_units, self._num_proj or self._num_units], 1)

    def _packed(self, c: Tensor, h: Tensor) -> Any:
        return LSTMStateTuple(c, h) if self._state_is_tuple else concat([c, h], 1)


class LSTMStep(MemoryAndOutput):
    """The variables and the arithmetic of an LSTM, for a Layer to inherit. Each option is off by default."""

    add_variable: Any
    dtype: Any
    _forget_bias: Any
    _activation: Any = staticmethod(tanh)
    _use_peepholes = False
    _peephole_order = "fio"
    _initializer: Any = None
    _cell_clip: Any = None
    _proj_clip: Any = None
    _num_unit_shards: int | None = None
    _num_proj_shards: int | None = None

    def _add_weights(self, name: str, shape: list[int], shards: int | None = None) -> Any:
        partitioner = None if shards is None else fixed_size_partitioner(shards)
        return self.add_variable(name, shape, initializer=self._initializer, partitioner=partitioner)

    def build(self, inputs_shape: Any) -> None:
        check_floating(self.dtype)
        units = self._num_units
        depth = input_depth(inputs_shape) + (self._num_proj or units)
        self._kernel = self._add_weights("kernel", [depth, 4 * units], self._num_unit_shards)
        self._bias = self.add_variable("bias", [4 * units], initializer=Zeros())
        for gate in self._peephole_order if self._use_peepholes else "":
            setattr(self, f"_w_{gate}_diag", self._add_weights(f"w_{gate}_diag", [units]))
        if self._num_proj:
            shape = [units, self._num_proj]
            self._proj_kernel = self._add_weights("projection/kernel", shape, self._num_proj_shards)
        self.built = True

    def _gate(self, gate: str, total: Tensor, c: Tensor) -> Tensor:
        return sigmoid(total + getattr(self, f"_w_{gate}_diag") * c if self._use_peepholes else total)

    def _clip_memory(self, c: Tensor) -> Tensor:
        return clipped(c, self._cell_clip)

    def _step(self, inputs: Any, state: Any) -> Step:
        c, h = self._unpacked(state)
        i, candidate, f, o = split(affine([inputs, h], self._kernel, self._bias), 4, 1)
        kept = self._gate("f", f + self._forget_bias, c) * c
        c = self._clip_memory(kept + self._gate("i", i, c) * self._activation(candidate))
        h = self._gate("o", o, c) * self._activation(c)
        if self._num_proj:
            h = clipped(matmul(h, self._proj_kernel), self._proj_clip)
        return h, self._packed(c, h)


class BasicLSTMCell(LSTMStep, LayerRNNCell):
    """An LSTM without options. `forget_bias` is added at each step, and is not in the variable `bias`."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self.input_spec = InputSpec(ndim=2)
        self._num_units, self._forget_bias, self._state_is_tuple = num_units, forget_bias, state_is_tuple
        self._activation = get_activation(activation or tanh)

    def call(self, inputs: Any, state: Any) -> Step:
        return self._step(inputs, state)


class LSTMCell(LSTMStep, LayerRNNCell):
    """An LSTM with optional peepholes, clipping, a projection of its output, and sharded kernels."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self.input_spec = InputSpec(ndim=2)
        self._num_units, self._num_proj, self._use_peepholes = num_units, num_proj, use_peepholes
        self._cell_clip, self._proj_clip, self._forget_bias = cell_clip, proj_clip, forget_bias
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._initializer, self._state_is_tuple = get_initializer(initializer), state_is_tuple
        self._activation = get_activation(activation or tanh)

    def call(self, inputs: Any, state: Any) -> Step:
        return self._step(inputs, state)


class BlockLSTMStep(LSTMStep):
    """The LSTM of the "block" classes, whose gradient takes no notice of `cell_clip`."""

    _peephole_order = "ifo"

    def _configure(self, num_units: int, forget_bias: float, cell_clip: Any, use_peephole: bool) -> None:
        self._num_units, self._forget_bias, self._use_peepholes = num_units, forget_bias, use_peephole
        self._cell_clip = cell_clip if cell_clip is not None and cell_clip > 0 else None

    def _clip_memory(self, c: Tensor) -> Tensor:
        if self._cell_clip is None:
            return c
        return stop_gradient(clipped(c, self._cell_clip)) + (c - stop_gradient(c))


class LSTMBlockCell(BlockLSTMStep, LayerRNNCell):
    """An LSTM with the variables of `LSTMCell`. A `cell_clip` that is not positive clips nothing."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: Any = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str | None = "lstm_cell",
    ) -> None:
        super().__init__(_reuse=reuse, dtype=dtype, name=name)
        self.input_spec = InputSpec(ndim=2)
        self._configure(num_units, forget_bias, cell_clip, use_peephole)

    def call(self, inputs: Any, state: Any) -> Step:
        return self._step(inputs, state)
