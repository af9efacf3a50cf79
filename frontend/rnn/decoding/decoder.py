"""The interface of a decoder, the usual one, the loop that runs them, and the loss of what they emit."""

from __future__ import annotations

import abc
import contextlib
from typing import Any, NamedTuple

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import constant, constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import fill, reshape, shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.ops.control.tensor_array import SequentialArray
from graphlift.frontend.ops.math.elementwise import (
    div_no_nan,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
)
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_sum
from graphlift.frontend.ops.nn.losses import sparse_softmax_cross_entropy_with_logits
from graphlift.frontend.rnn.base import assert_like_rnncell, static_size
from graphlift.frontend.rnn.decoding.helpers import Helper, most_steps
from graphlift.frontend.rnn.dynamic import transpose_batch_time
from graphlift.frontend.rnn.stepping import as_tensors, common_size, has_rows, shaped_like
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import variable_scope

_MOST_RESERVED_STEPS = 256
"""Room for all of `maximum_iterations` keeps a loop compiled, but a generous limit would waste memory."""


class Decoder(abc.ABC):
    """What `dynamic_decode` runs. A subclass also gives `batch_size`, `output_size` and `output_dtype`."""

    batch_size: Any
    output_size: Any
    output_dtype: Any
    tracks_own_finished = False
    """Whether `step` says which rows have finished so far, and not only which do at that step."""

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        """Which rows have finished before the start, the first input, and the first state."""

    @abc.abstractmethod
    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        """The outputs, the next state, the next input, and which rows have finished."""

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The outputs and the state to return, from the time-major outputs of all steps."""
        raise NotImplementedError


class CellDecoder(Decoder):
    """A decoder that passes a cell's output through an optional layer."""

    def __init__(self, cell: Any, output_layer: Any) -> None:
        assert_like_rnncell("cell", cell)
        if output_layer is not None and not isinstance(output_layer, Layer):
            raise TypeError(f"output_layer must be a Layer, received: {type(output_layer)}")
        self._cell, self._output_layer = cell, output_layer

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        sizes = nest.map_structure(lambda s: TensorShape([None]).concatenate(s), self._cell.output_size)
        return nest.map_structure(lambda s: s[1:], self._output_layer.compute_output_shape(sizes))


class BasicDecoderOutput(NamedTuple):
    """What a BasicDecoder emits."""

    rnn_output: Any
    sample_id: Any


class BasicDecoder(CellDecoder):
    """Runs a cell on the inputs that a helper chooses."""

    def __init__(self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None) -> None:
        super().__init__(cell, output_layer)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, received: {type(helper)}")
        self._helper, self._initial_state = helper, initial_state

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        dtype = nest.flatten(self._initial_state)[0].dtype
        found = nest.map_structure(lambda _: dtype, self._rnn_output_size())
        return BasicDecoderOutput(found, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        with name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            outputs = outputs if self._output_layer is None else self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def _room(decoder: Decoder, maximum_iterations: Tensor | None) -> Any:
    """A number of steps that will do and that follows from shapes, so that the loop compiles; or None."""
    if type(decoder) is BasicDecoder and (steps := most_steps(decoder._helper)) is not None:
        return steps
    limit = constant_value(maximum_iterations)
    return int(limit) if limit is not None and 0 < limit <= _MOST_RESERVED_STEPS else None


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Tensor]:
    """Step a decoder until all rows have finished: its outputs, its last state, and each row's length.

    With `impute_finished`, a finished row emits zeros and keeps its state. `parallel_iterations` and
    `swap_memory` are hints.
    """
    if not isinstance(decoder, Decoder):
        raise TypeError(f"Expected decoder to be type Decoder, but saw: {type(decoder)}")
    with variable_scope(scope, "decoder"):
        if maximum_iterations is not None:
            maximum_iterations = convert_to_tensor(maximum_iterations, dtypes.int32, "maximum_iterations")
            if maximum_iterations.shape.ndims != 0:
                raise ValueError("maximum_iterations must be a scalar")
        finished, inputs, state = decoder.initialize()
        finished, inputs, state = convert_to_tensor(finished), as_tensors(inputs), as_tensors(state)
        structure, room = decoder.output_size, _room(decoder, maximum_iterations)
        rows = static_size(decoder.batch_size)
        kinds = zip(nest.flatten(structure), nest.flatten(decoder.output_dtype), strict=True)
        sinks = [
            SequentialArray(
                dtype,
                0 if room is None else room,
                room is None,
                element_shape=rows.concatenate(static_size(size)),
            )
            for size, dtype in kinds
        ]

        def goes_on(time: Tensor, done: Tensor, *_: Any) -> Tensor:
            unfinished = logical_not(reduce_all(done))
            return unfinished if room is None else logical_and(time < room, unfinished)

        def advance(time: Tensor, done: Tensor, lengths: Tensor, inputs: Any, before: Any, sinks: Any) -> Any:
            outputs, after, following, ends = decoder.step(time, inputs, before)
            nest.assert_same_structure(structure, outputs)
            emitted, after = nest.flatten(outputs), as_tensors(after)
            if impute_finished:
                emitted = [where(done, zeros_like(part), part) for part in emitted]
                after = nest.map_structure(
                    lambda x, old: where(done, old, x) if has_rows(x) else x, after, before
                )
            carried = (
                ends if decoder.tracks_own_finished else logical_or(ends, done),
                where(done, lengths, fill(shape(lengths), time + 1)),
                as_tensors(following),
                after,
            )
            carried = nest.map_structure(shaped_like, carried, (done, lengths, inputs, before))
            return time + 1, *carried, [sink.write(time, part) for sink, part in zip(sinks, emitted)]

        start = constant(0), finished, zeros_like(finished, dtypes.int32), inputs, state, sinks
        steps, _, lengths, _, state, sinks = while_loop(
            goes_on, advance, start, maximum_iterations=maximum_iterations
        )
        stacked = [sink.stack() if room is None else sink.stack()[:steps] for sink in sinks]
        outputs = nest.pack_sequence_as(structure, stacked)
        with contextlib.suppress(NotImplementedError):
            outputs, state = decoder.finalize(outputs, state, lengths)
        return (
            outputs if output_time_major else nest.map_structure(transpose_batch_time, outputs),
            state,
            lengths,
        )


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    """The weighted cross-entropy of logits of [batch, time, classes], reduced along the axes asked for.

    An average divides by the total weight, and a "sum" by the number of weights that are not zero.
    """
    averaged, summed = (average_across_batch, average_across_timesteps), (sum_over_batch, sum_over_timesteps)
    if any(averaged) and any(summed):
        raise ValueError(
            "average_across_timesteps and average_across_batch cannot be set to True at same time as "
            "sum_over_timesteps or sum_over_batch."
        )
    with name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits, targets, weights = map(convert_to_tensor, (logits, targets, weights))
        if len(logits.shape) != 3:
            raise ValueError("Logits must be a [batch_size x sequence_length x logits] tensor")
        for role, x in (("Targets", targets), ("Weights", weights)):
            if len(x.shape) != 2:
                raise ValueError(f"{role} must be a [batch_size x sequence_length] tensor")
        loss = softmax_loss_function or sparse_softmax_cross_entropy_with_logits
        flat = reshape(logits, [-1, common_size([logits], 2, "Depth")])
        each = loss(labels=reshape(targets, [-1]), logits=flat) * reshape(weights, [-1])
        axes = [axis for axis in (0, 1) if averaged[axis] or summed[axis]]
        each = reshape(each, shape(weights if len(axes) == 2 else logits)[:2])
        if not axes:
            return each
        counts = weights if any(averaged) else cast(not_equal(weights, 0), each.dtype)
        return div_no_nan(reduce_sum(each, axes), reduce_sum(counts, axes))
