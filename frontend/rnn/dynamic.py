"""Drivers that run a cell in a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import constant, convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import rank, zeros_like
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.ops.control.tensor_array import SequentialArray, TensorArray
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import logical_and, logical_not, logical_or, maximum
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_max
from graphlift.frontend.rnn.base import Step, assert_like_rnncell, static_size
from graphlift.frontend.rnn.stepping import (
    as_lengths,
    as_tensors,
    common_size,
    first_state,
    has_rows,
    masked_step,
)
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import variable_scope


def transpose_batch_time(x: Tensor) -> Tensor:
    """`x` with its first two axes exchanged, if it has two."""
    ndims = x.shape.ndims
    if ndims is None:
        return transpose(x, concat([[1, 0], sequences.range(2, rank(x))], 0))
    return x if ndims < 2 else transpose(x, [1, 0, *range(2, ndims)])


def best_effort_input_batch_size(flat_input: list[Tensor]) -> Any:
    """The batch size of time-major inputs: a number if it is known, or else a tensor."""
    if any(x.shape.ndims in (0, 1) for x in flat_input):
        raise ValueError(f"Expected input tensors to have rank at least 2: {flat_input}")
    return common_size(flat_input, 1, "Batch_size")


def _output_dtype(dtype: Any, state: Any) -> Any:
    found = {dtypes.as_dtype(dtype)} if dtype else {part.dtype.base_dtype for part in nest.flatten(state)}
    if len(found) != 1:
        raise ValueError(f"Unable to infer a single dtype from a state with {found}. Give `dtype`.")
    return found.pop()


def _known(size: Any) -> int | None:
    return None if is_tensor(size) else size


def run_over_time(
    step: Callable[[Any, Any], Step], inputs: Any, state: Any, output_size: Any, dtype: Any, lengths: Any
) -> Step:
    """The stacked outputs and the last state of `step` over time-major `inputs`.

    The loop covers the whole time axis whatever the `lengths`, since a trip count that follows from shapes
    compiles to one scan.
    """
    flat = nest.flatten(inputs)
    count, rows = common_size(flat, 0, "Time steps"), _known(best_effort_input_batch_size(flat))
    sources = [TensorArray(x.dtype.base_dtype, count, element_shape=x.shape[1:]).unstack(x) for x in flat]
    shapes = [TensorShape([rows]).concatenate(static_size(size)) for size in nest.flatten(output_size)]
    sinks = [SequentialArray(_output_dtype(dtype, state), count, element_shape=shape) for shape in shapes]
    longest = None if lengths is None else maximum(reduce_max(lengths), 1)
    # A TensorArray in the state cannot be masked, and would show the steps after the longest row's end.
    stops_early = longest is not None and any(isinstance(part, TensorArray) for part in nest.flatten(state))

    def goes_on(time: Tensor, *_: Any) -> Tensor:
        return logical_and(time < count, time < longest) if stops_early else time < count

    def advance(time: Tensor, sinks: list[TensorArray], before: Any) -> tuple[Any, ...]:
        given = [source.read(time) for source in sources]
        if lengths is not None:  # TensorFlow never reads past the longest row, where there may be NaN or -1.
            given = [where(time < longest, x, zeros_like(x)) for x in given]
        result = step(nest.pack_sequence_as(inputs, given), before)
        if lengths is not None:
            result = masked_step(result, before, time < lengths, time < longest)
        output, after = result
        nest.assert_same_structure(output_size, output, check_types=False)
        return time + 1, [sink.write(time, part) for sink, part in zip(sinks, nest.flatten(output))], after

    _, sinks, state = while_loop(goes_on, advance, (constant(0, name="time"), sinks, state))
    outputs = [sink.stack() for sink in sinks]
    for output, shape in zip(outputs, shapes):
        output.set_shape(TensorShape([_known(count)]).concatenate(shape))
    return nest.pack_sequence_as(output_size, outputs), state


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> Step:
    """A cell's outputs over `inputs` of [batch, time, ...], or [time, batch, ...], and its last state.

    Past a row's `sequence_length`, its outputs are zeros and its state stays as it is.
    `parallel_iterations` and `swap_memory` are hints.
    """
    assert_like_rnncell("cell", cell)

    def swapped(values: Any) -> Any:
        return values if time_major else nest.map_structure(transpose_batch_time, values)

    with variable_scope(scope or "rnn"):
        inputs, lengths = swapped(as_tensors(inputs)), as_lengths(sequence_length)
        for x in nest.flatten(inputs):
            if not x.shape.with_rank_at_least(3)[2:].is_fully_defined():
                raise ValueError(
                    f"Input size (depth of inputs) must be accessible via shape inference, but saw {x.shape}."
                )
        state = first_state(cell, initial_state, best_effort_input_batch_size(nest.flatten(inputs)), dtype)
        outputs, state = run_over_time(cell, inputs, state, cell.output_size, dtype, lengths)
        return swapped(outputs), state


def raw_rnn(
    cell: Any,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Run a cell until every row has finished: TensorArrays of what was emitted, the state, the loop state.

    `loop_fn(time, output, state, loop_state)` returns (finished, input, state, emit, loop_state). Its first
    call has None for all but the time, and its `emit` then describes one row, or is None for the cell's
    output. `parallel_iterations` and `swap_memory` are hints.
    """
    assert_like_rnncell("cell", cell)
    if not callable(loop_fn):
        raise TypeError("loop_fn must be a callable")
    with variable_scope(scope or "rnn"):
        start = constant(0)
        finished, inputs, state, sample, loop_state = loop_fn(start, None, None, None)
        inputs, state = as_tensors(inputs), as_tensors(state)
        nest.assert_same_structure(state, cell.state_size)
        rows = TensorShape([_known(common_size(nest.flatten(inputs), 0, "Batch_size"))])
        if sample is None:
            sample, dtype = cell.output_size, nest.flatten(state)[0].dtype
            kinds = [(dtype, static_size(size)) for size in nest.flatten(sample)]
        else:
            kinds = [(part.dtype, part.shape) for part in nest.flatten(sample)]
        sinks = [
            TensorArray(dtype, 0, dynamic_size=True, element_shape=rows.concatenate(shape))
            for dtype, shape in kinds
        ]

        def advance(time: Tensor, done: Tensor, inputs: Any, sinks: Any, before: Any, carried: Any) -> Any:
            def unless_done(old: Any, new: Any) -> Any:
                return where(done, old, new) if has_rows(new) else new

            ends, inputs, after, emit, passed = loop_fn(time + 1, *cell(inputs, before), carried)
            nest.assert_same_structure(sample, emit)
            emitted = [unless_done(zeros_like(part), part) for part in nest.flatten(emit)]
            sinks = [sink.write(time, part) for sink, part in zip(sinks, emitted)]
            after = nest.map_structure(unless_done, before, as_tensors(after))
            return (
                time + 1,
                logical_or(done, ends),
                inputs,
                sinks,
                after,
                carried if passed is None else passed,
            )

        carried = constant(0) if loop_state is None else loop_state
        *_, sinks, state, carried = while_loop(
            lambda time, done, *_: logical_not(reduce_all(done)),
            advance,
            (start, convert_to_tensor(finished), inputs, sinks, state, carried),
        )
        return nest.pack_sequence_as(sample, sinks), state, None if loop_state is None else carried
