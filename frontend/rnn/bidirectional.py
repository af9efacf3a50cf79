"""Drivers that run one cell forward and another backward, and stacks of such pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.ordering import reverse, reverse_sequence
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.rnn.base import Step, assert_like_rnncell
from graphlift.frontend.rnn.dynamic import dynamic_rnn
from graphlift.frontend.rnn.static import check_steps, static_rnn
from graphlift.frontend.variables.scope import variable_scope


def reversed_in_time(values: Any, lengths: Any, time_axis: int = 0) -> Any:
    """Each tensor of a nest backward along `time_axis`, which is 0 or 1, within each row's length."""
    if lengths is None:
        return nest.map_structure(lambda x: reverse(x, [time_axis]), values)
    return nest.map_structure(lambda x: reverse_sequence(x, lengths, time_axis, 1 - time_axis), values)


def reversed_steps(steps: Sequence[Any], lengths: Any) -> list[Any]:
    """A list of steps backward, within each row's length."""
    if lengths is None:
        return list(steps)[::-1]
    columns = zip(*map(nest.flatten, steps))
    flipped = [unstack(reversed_in_time(stack(column), lengths), len(steps)) for column in columns]
    return [nest.pack_sequence_as(steps[0], parts) for parts in zip(*flipped)]


def _both_ways(
    drive: Callable[..., Step], flip: Callable[[Any], Any], cells: Any, inputs: Any, starts: Any, scope: Any
) -> tuple[Any, Any]:
    """The forward and the backward outputs, both in the order of the inputs, and the two last states."""
    assert_like_rnncell("cell_fw", cells[0])
    assert_like_rnncell("cell_bw", cells[1])
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as forward:
            outputs_fw, state_fw = drive(cells[0], inputs, initial_state=starts[0], scope=forward)
        with variable_scope("bw") as backward:
            outputs_bw, state_bw = drive(cells[1], flip(inputs), initial_state=starts[1], scope=backward)
    return (outputs_fw, flip(outputs_bw)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """`static_rnn` both ways: the two outputs of each step joined, and the two last states."""
    check_steps(inputs)
    outputs, states = _both_ways(
        partial(static_rnn, dtype=dtype, sequence_length=sequence_length),
        lambda steps: reversed_steps(steps, sequence_length),
        (cell_fw, cell_bw),
        inputs,
        (initial_state_fw, initial_state_bw),
        scope,
    )
    return nest.map_structure(lambda *pair: concat(pair, 1), *outputs), *states


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """`dynamic_rnn` both ways: the pair of outputs, and the pair of last states. The hints are the same."""
    return _both_ways(
        partial(dynamic_rnn, sequence_length=sequence_length, dtype=dtype, time_major=time_major),
        lambda values: reversed_in_time(values, sequence_length, 0 if time_major else 1),
        (cell_fw, cell_bw),
        inputs,
        (initial_state_fw, initial_state_bw),
        scope,
    )


def _stacked(
    level: Callable[..., Any], inputs: Any, scope: Any, cells: tuple[Any, Any], starts: tuple[Any, Any]
) -> tuple[Any, Any, Any]:
    for way, own_cells, own_starts in zip(("fw", "bw"), cells, starts):
        if not own_cells or not isinstance(own_cells, list):
            raise ValueError(f"cells_{way} must be a list of at least one cell.")
        if own_starts is not None and (not isinstance(own_starts, list) or len(own_starts) != len(own_cells)):
            raise ValueError(f"initial_states_{way} must be a list of state tensors (one per layer).")
    if len(cells[0]) != len(cells[1]):
        raise ValueError("Forward and Backward cells must have the same depth.")
    ends = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, pair in enumerate(zip(*cells)):
            with variable_scope(f"cell_{index}") as own:
                inputs, *states = level(pair, inputs, [start and start[index] for start in starts], own)
            ends.append(states)
    ends_fw, ends_bw = zip(*ends)
    return inputs, ends_fw, ends_bw


def stack_bidirectional_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Sequence[Any],
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Levels of `static_bidirectional_rnn`: the top one's outputs, and each one's last states."""

    def level(pair: Any, steps: Any, starts: Any, own: Any) -> Any:
        return static_bidirectional_rnn(
            pair[0], pair[1], steps, starts[0], starts[1], dtype, sequence_length, own
        )

    return _stacked(level, inputs, scope, (cells_fw, cells_bw), (initial_states_fw, initial_states_bw))


def stack_bidirectional_dynamic_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    """Levels of `bidirectional_dynamic_rnn`: the top one's joined outputs, and each one's last states."""

    def level(pair: Any, values: Any, starts: Any, _: Any) -> Any:
        outputs, states = bidirectional_dynamic_rnn(
            pair[0], pair[1], values, sequence_length, starts[0], starts[1], dtype, time_major=time_major
        )
        return concat(outputs, 2), *states

    return _stacked(level, inputs, scope, (cells_fw, cells_bw), (initial_states_fw, initial_states_bw))
