"""The ops behind loops: While, and Replay, which runs a body once for each turn that a While took.

Both carry values from turn to turn, and may record tapes: a tape holds one value of a body's tensor for each
turn. Gradients add tapes as further outputs. The gradient of either op is a Replay, so any order works.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.gradients.backprop import backpropagate, ops_between, zero_gradient
from graphlift.frontend.gradients.regions import mirror, no_rows
from graphlift.frontend.gradients.vjp import value_dtype
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region, is_within
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.state import ReadVariableOp


def carried(op: Operation) -> int:
    """How many values a loop carries. They are its first inputs, parameters, results and outputs."""
    return len(op.attrs["T"])


def _output_shapes(initial: list[Operand], *_: Any, body: Region) -> list[Shape]:
    kept = [parameter.static.shape for parameter in body.parameters[: len(initial)]]
    return kept + [None] * (len(body.results) - len(initial))


def _needs(op: Operation, tensor: Tensor | None) -> list[Any]:
    count, body = carried(op), op.attrs["body"]
    if tensor is None:
        return op.attrs["cond"].results if op.type == "While" else [op.inputs[len(body.parameters)]]
    if tensor.op is op:
        position = tensor.value_index
        return [body.results[position], *op.inputs[position : position + (position < count)]]
    position = tensor.op.region.parameters.index(tensor)  # type: ignore[union-attr]
    return [op.outputs[position] if position < count else op.inputs[position]]


def _reopen(op: Operation) -> None:
    body = op.attrs["body"]

    @functools.cache
    def record(tensor: Tensor) -> Tensor:
        body.results.append(tensor)
        op.attrs["Tout"] += (tensor.dtype.base_dtype,)
        return op.add_output(Operand(tensor.dtype.base_dtype, None))

    body.export = record


def _active(op: Operation, seeded: list[int], sources: list[Tensor], stops: set[Tensor]) -> list[int]:
    """The carried values that lie on a path from `sources` to a seeded output, over any number of turns."""
    body, count = op.attrs["body"], carried(op)
    pairs = list(zip(body.parameters[:count], body.results))
    sources, results = list(sources), list(body.results)
    while True:
        _, reached = ops_between(results, sources, stops)
        more = [parameter for parameter, result in pairs if result in reached and parameter not in reached]
        if not more:
            break
        sources += more
    needed, seen, pending = set(seeded), set(), [results[i] for i in seeded]
    positions = {parameter: i for i, (parameter, _) in enumerate(pairs)}
    while pending:
        tensor = pending.pop()
        if tensor not in seen and tensor in reached:
            seen.add(tensor)
            if tensor in positions:
                needed.add(positions[tensor])
                pending.append(results[positions[tensor]])
            elif tensor.op.region is body:
                pending += tensor.op.inputs
    return [i for i in sorted(needed) if i < count and pairs[i][0] in reached]


class Backward:
    """The Replay that is being built as the gradient of a loop."""

    def __init__(self, forward: Operation) -> None:
        self.forward = forward
        self.region = mirror(forward.attrs["body"], self._recall)
        self.carries: list[tuple[Tensor, Tensor, Tensor]] = []
        """The initial value, the parameter and the result of each carried value."""
        self.tapes: dict[Tensor, Tensor] = {}
        self.recorded: list[Tensor] = []

    def parameter(self, like: Tensor) -> Tensor:
        return self.region.add_parameter(Operand(value_dtype(like), like.static.shape))

    def read(self, tape: Tensor, like: Tensor) -> Tensor:
        """The entry of `tape` for the turn that is being replayed."""
        if tape not in self.tapes:
            self.tapes[tape] = self.parameter(like)
        return self.tapes[tape]

    def _recall(self, region: Region, tensor: Tensor) -> Tensor:
        forward, body = self.forward, self.forward.attrs["body"]
        if (
            tensor.op.type == "ReadVariableOp"
            and is_within(region, body.parent)
            and not body.writes_variables()
        ):
            # One read, just after the loop, sees what every turn saw.
            with forward.graph.building(region.parent), forward.graph.control_dependencies([forward]):
                return ReadVariableOp(tensor.op.inputs[0])
        if tensor in body.parameters[carried(forward) :]:
            return self.read(forward.inputs[body.parameters.index(tensor)], tensor)
        return self.read(body.export(tensor), tensor)

    def close(self, count: Tensor) -> list[Tensor]:
        region = self.region
        with region.graph.building(region):
            region.results = [
                region.graph.reach(x) for x in [result for *_, result in self.carries] + self.recorded
            ]
        region.parameters = [parameter for _, parameter, _ in self.carries] + list(self.tapes.values())
        op = Replay.build(
            [initial for initial, *_ in self.carries],
            list(self.tapes),
            count,
            region.captures(),
            body=region,
            reverse=not self.forward.attrs.get("reverse", False),
            Tout=[result.dtype for result in region.results if result is not None],
        )
        op.origin = self.forward.origin
        _reopen(op)
        return op.outputs


def _loop_gradient(op: Operation, *gradients: Any, wanted: Sequence[bool]) -> list[Any]:
    body, count = op.attrs["body"], carried(op)
    fixed = len(body.parameters)
    inner = body.parameters + op.inputs[fixed:]  # What stands for each input inside the body.
    stops = set(inner)
    seeded = [i for i, gradient in enumerate(gradients) if gradient is not None]
    active = _active(op, seeded, [x for x, want in zip(inner, wanted) if want], stops)
    others = [i for i in range(count, len(inner)) if wanted[i]]

    backward = Backward(op)
    incoming = [backward.parameter(inner[i]) for i in active]
    taped = [i for i in seeded if i >= count]
    seeds = incoming + [backward.read(gradients[i], body.results[i]) for i in taped]
    finals = [
        zero_gradient(op.outputs[i]) if gradients[i] is None else convert_to_tensor(gradients[i])
        for i in active
    ]
    with op.graph.building(backward.region):
        ys, xs = [body.results[i] for i in active + taped], [inner[i] for i in active + others]
        found = dict(zip(active + others, backpropagate(ys, seeds, xs, stops)))
        for i, final, parameter in zip(active, finals, incoming):
            result = zero_gradient(inner[i]) if found[i] is None else convert_to_tensor(found[i])
            backward.carries.append((final, parameter, result))

    # A tape's gradient is a tape. A captured tensor's is a sum over the turns, or if sparse all their rows.
    summed = [
        i for i in others if i >= fixed and found[i] is not None and not isinstance(found[i], IndexedSlices)
    ]
    listed = [i for i in others if found[i] is not None and i not in summed]
    starts = [zero_gradient(inner[i]) for i in summed]
    with op.graph.building(backward.region):
        for i, start in zip(summed, starts):
            so_far = backward.parameter(inner[i])
            backward.carries.append((start, so_far, so_far + found[i]))
        for i in listed:
            parts = [found[i]] if i < fixed else [found[i].values, cast(found[i].indices, dtypes.int64)]
            backward.recorded += map(convert_to_tensor, parts)
    if not backward.carries and not backward.recorded:
        return [None] * len(inner)

    turns = op.outputs[0] if op.type == "While" else op.inputs[fixed]
    outputs = iter(backward.close(turns))
    results: dict[int, Any] = {i: next(outputs) for i in active + summed}
    for i in listed:
        if i < fixed:
            results[i] = next(outputs)
        else:
            empty = no_rows(inner[i])
            values, indices = (
                JoinTape(next(outputs), turns, empty.values),
                JoinTape(next(outputs), turns, empty.indices),
            )
            results[i] = IndexedSlices(values, indices, empty.dense_shape)
    return [results.get(i) for i in range(len(inner))]


_LOOP: dict[str, Any] = dict(
    shape=_output_shapes, needs=_needs, gradient=_loop_gradient, reopen=_reopen, takes_opaque=True
)
# The first carried value of a While counts its turns.
While = define(
    "While(initial: Each[T], captures: Each[Tin], *, cond: region, body: region, Tout: list[dtype])"
    " -> Each[Tout]",
    **_LOOP,
)
Replay = define(
    "Replay(initial: Each[T], tapes: Each[Ttapes], count: int32, captures: Each[Tin], *, body: region, "
    "reverse: bool, Tout: list[dtype]) -> Each[Tout]",
    **_LOOP,
)
# The entries of a tape, concatenated; `empty` if there are none.
JoinTape: OpBuilder = define(
    "JoinTape(tape: T, count: int32, empty: T) -> T",
    shape=lambda tape, count, empty: empty.shape and (None, *empty.shape[1:]),
    gradient=lambda op, gradient: [SplitTape(gradient, *op.inputs), None, None],
    takes_opaque=True,
)
# Its inverse: a tape of the rows of `joined`, whose entries are as long as those of `like`.
SplitTape: OpBuilder = define(
    "SplitTape(joined: T, like: T, count: int32, empty: T) -> T",
    gradient=lambda op, gradient: [JoinTape(gradient, *op.inputs[2:]), None, None, None],
    takes_opaque=True,
)
