"""Changes the edges of existing ops. A graph lists each op after all that it needs, so that may move ops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphlift.frontend.graph.nodes import Operation, Tensor


def _check_editable(op: Operation, source: Operation) -> None:
    op.graph._check_not_finalized()
    if source.graph is not op.graph:
        raise ValueError(f"{source!r} must be from the same graph as {op!r}.")
    if op.region is not None or op.regions or source.region is not None:
        raise NotImplementedError(
            f"graphlift cannot change the inputs of a cond or a loop, or of an op in one: '{op.name}'."
        )


def _restore_order(
    inputs: Mapping[Operation, list[Tensor]], waits: Mapping[Operation, list[Operation]]
) -> None:
    """Move what some ops are about to need before them. A cycle raises, and changes nothing."""

    def needs(op: Operation) -> Iterator[Operation]:
        yield from (x.op for x in inputs.get(op, op.inputs))
        yield from waits.get(op, op.control_inputs)
        yield from (inner for region in op.regions for inner in region.ops)

    late = [op for op in (*inputs, *waits) if any(other._id >= op._id for other in needs(op))]
    if not late:
        return
    graph, placed = late[0].graph, dict[str, "Operation"]()
    with graph._lock:
        for root in graph._ops.values():
            path = {} if root.name in placed else {root: needs(root)}
            while path:
                op = next(reversed(path))
                other = next((other for other in path[op] if other.name not in placed), None)
                if other is None:
                    placed[op.name] = path.popitem()[0]
                elif other in path:
                    raise ValueError(f"The change would make a cycle through '{other.name}'.")
                else:
                    path[other] = needs(other)
        graph._ops = placed
        for number, op in enumerate(placed.values(), 1):
            op._id = number


def _forget_values(ops: Iterable[Operation]) -> None:
    """What was computed while building may have come from an input that is now gone."""
    pending = list(ops)
    while pending:
        for y in pending.pop().outputs:
            if y.static.known is not None:
                y.static.known = None
                pending += y.consumers()


def replace_inputs(changes: Sequence[tuple[Operation, int, Tensor]]) -> None:
    """Give each op another tensor, of the same dtype and a compatible shape, as its input at an index."""
    inputs: dict[Operation, list[Tensor]] = {}
    for op, index, new in changes:
        _check_editable(op, new.op)
        old = op.inputs[index]
        if new.dtype.base_dtype != old.dtype.base_dtype or not new.shape.is_compatible_with(old.shape):
            raise ValueError(f"{new!r} cannot stand for {old!r}: the dtypes or the shapes are incompatible.")
        inputs.setdefault(op, list(op.inputs))[index] = new
    _restore_order(inputs, {})
    for op, tensors in inputs.items():
        for old, new in zip(op.inputs, tensors):
            old._consumers.remove(op)
            new._consumers.append(op)
        op.inputs = tensors
    _forget_values(inputs)


def add_control_inputs(op: Operation, others: Iterable[Operation]) -> None:
    """Let `op` wait for `others` too."""
    waits = list(dict.fromkeys([*op.control_inputs, *others]))
    for other in waits:
        _check_editable(op, other)
    _restore_order({}, {op: waits})
    op.control_inputs = waits
