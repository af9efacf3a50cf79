"""Changes, in place, what existing ops consume and wait for."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.editor.selection import make_list_of_op, make_list_of_t
from graphlift.frontend.graph import rewiring
from graphlift.frontend.graph.nodes import Operation, Tensor


def _reroute(pairs: list[tuple[Tensor, Tensor]], can_modify: Any, cannot_modify: Any) -> int:
    allowed = None if can_modify is None else set(make_list_of_op(can_modify))
    barred = set(make_list_of_op(cannot_modify or ()))
    changes = [
        (op, index, new)
        for new, old in pairs
        for op in dict.fromkeys(old.consumers())
        if new is not old and op not in barred and (allowed is None or op in allowed)
        for index, x in enumerate(op.inputs)
        if x is old
    ]
    rewiring.replace_inputs(changes)
    return len(changes)


def _pairs(ts0: Any, ts1: Any) -> list[tuple[Tensor, Tensor]]:
    first, second = make_list_of_t(ts0), make_list_of_t(ts1)
    if len(first) != len(second):
        raise ValueError(f"ts0 and ts1 have different sizes: {len(first)} != {len(second)}")
    return list(zip(first, second))


def reroute_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    """Give the consumers of each of `ts1` its counterpart in `ts0`. Returns how many inputs changed."""
    return _reroute(_pairs(ts0, ts1), can_modify, cannot_modify)


def swap_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    """`reroute_ts` in both directions at once."""
    pairs = _pairs(ts0, ts1)
    return _reroute(pairs + [(y, x) for x, y in pairs], can_modify, cannot_modify)


def add_control_inputs(op: Operation, cops: Any) -> None:
    """Let `op` wait for more ops."""
    cops = make_list_of_op(cops, allow_graph=False)
    if known := [other.name for other in cops if other in op.control_inputs]:
        raise ValueError(f"{known[0]} is already a control_input of {op.name}")
    op._add_control_inputs(cops)


def remove_control_inputs(op: Operation, cops: Any) -> None:
    """Let `op` no longer wait for some ops."""
    cops = make_list_of_op(cops, allow_graph=False)
    if unknown := [other.name for other in cops if other not in op.control_inputs]:
        raise ValueError(f"{unknown[0]} is not a control_input of {op.name}")
    op.control_inputs = [other for other in op.control_inputs if other not in cops]
