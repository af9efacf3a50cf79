"""Recognises the counters of a While op, and the comparisons that limit them."""

from __future__ import annotations

from typing import NamedTuple

from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.nodes import Operation, Tensor

# For a counter on the left: which way it must move to end the loop, and whether it may equal the limit.
_COMPARISONS = {
    "Less": (1, False),
    "LessEqual": (1, True),
    "Greater": (-1, False),
    "GreaterEqual": (-1, True),
}


class Limit(NamedTuple):
    """The loop goes on only while the counter at `position` has not passed `bound`."""

    position: int
    bound: Tensor
    inclusive: bool


def origin(tensor: Tensor) -> Tensor:
    """The tensor of a region that `tensor` is a copy of."""
    while tensor.op.type == "Identity" and tensor.op.region is not None:
        tensor = tensor.op.inputs[0]
    return tensor


def counter_steps(op: Operation) -> dict[int, int]:
    """What each turn adds to each integer loop variable that only counts, by its position."""
    body, steps = op.attrs["body"], {}
    for position, (parameter, result) in enumerate(zip(body.parameters, body.results)):
        update = origin(result).op
        # A narrower counter may well wrap around before it reaches its limit.
        if parameter.dtype in INDEX and update.type in ("Add", "AddV2", "Sub"):
            x, y = map(origin, update.inputs)
            x, y = (y, x) if y is parameter and update.type != "Sub" else (x, y)
            if x is parameter and y.op.type == "Const" and y.static.shape == () and y.op.attrs["value"]:
                steps[position] = int(y.op.attrs["value"]) * (-1 if update.type == "Sub" else 1)
    return steps


def limits(op: Operation) -> tuple[list[Limit], list[Tensor]]:
    """The terms of the condition that limit a counter, and the other terms that must hold too."""
    condition, steps = op.attrs["cond"], counter_steps(op)
    positions = {condition.parameters[position]: position for position in steps}
    found, others, pending = [], [], [condition.results[0]]
    while pending:
        term = origin(pending.pop())
        if term.op.type == "LogicalAnd":
            pending += term.op.inputs
            continue
        if term.op.type in _COMPARISONS:
            (left, right), (direction, inclusive) = map(origin, term.op.inputs), _COMPARISONS[term.op.type]
            if left not in positions:
                left, right, direction = right, left, -direction
            if left in positions and steps[positions[left]] * direction > 0:
                found.append(Limit(positions[left], right, inclusive))
                continue
        others.append(term)
    return found, others
