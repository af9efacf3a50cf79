"""Drivers that unroll a cell over a list of steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.scopes import control_dependencies
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.math.reductions import reduce_any
from graphlift.frontend.rnn.base import Step, assert_like_rnncell
from graphlift.frontend.rnn.stepping import as_lengths, as_tensors, common_size, first_state, masked_step
from graphlift.frontend.variables.scope import variable_scope


def check_steps(inputs: Any) -> None:
    """Raise unless `inputs` is a list of at least one step."""
    if not nest.is_sequence(inputs):
        raise TypeError("inputs must be a sequence")
    if not inputs:
        raise ValueError("inputs must not be empty")


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Step:
    """The list of a cell's outputs for a list of inputs, and its last state.

    Past a row's `sequence_length`, its outputs are zeros and its state stays as it is.
    """
    assert_like_rnncell("cell", cell)
    check_steps(inputs)
    with variable_scope(scope or "rnn") as shared:
        steps = [as_tensors(step) for step in inputs]
        state = first_state(cell, initial_state, common_size(nest.flatten(steps[0]), 0, "Batch_size"), dtype)
        lengths, outputs = as_lengths(sequence_length), []
        for time, step in enumerate(steps):
            result = cell(step, state)
            if lengths is not None:
                active = lengths > time
                result = masked_step(result, state, active, reduce_any(active))
            output, state = result
            outputs.append(output)
            shared.reuse_variables()
    return outputs, state


def static_state_saving_rnn(
    cell: Any,
    inputs: Sequence[Any],
    state_saver: Any,
    state_name: Any,
    sequence_length: Any = None,
    scope: Any = None,
) -> Step:
    """`static_rnn` from `state_saver.state(name)`. Running the last output or the state saves that state."""
    names, sizes = nest.flatten(state_name), cell.state_size
    if nest.is_sequence(state_name) != nest.is_sequence(sizes) or len(names) != len(nest.flatten(sizes)):
        raise ValueError(f"state_name must have one name for each state size: {state_name} vs. {sizes}")
    start = nest.pack_sequence_as(sizes, [state_saver.state(name) for name in names])
    outputs, state = static_rnn(cell, inputs, start, sequence_length=sequence_length, scope=scope)
    with control_dependencies([state_saver.save_state(*pair) for pair in zip(names, nest.flatten(state))]):
        outputs[-1], state = nest.map_structure(identity, (outputs[-1], state))
    return outputs, state
