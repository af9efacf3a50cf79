"""`switch` and `merge`, the halves of a cond that some programs join by hand."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.copying import Copies, copy_ops, with_bodies
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.basic import identity, stop_gradient
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math.elementwise import logical_and, logical_not, logical_or


class _Side(NamedTuple):
    data: Tensor
    is_taken: Tensor


def switch(data: TensorLike, pred: TensorLike, dtype: Any = None, name: str | None = None) -> tuple[Any, Any]:
    """`data` if `pred` is false, and `data` if it is true. The other one is dead, and for `merge`."""
    with name_scope(name, "Switch", [data, pred]):
        data, pred = convert_to_tensor_or_composite(data, dtype, "data"), convert_to_tensor(pred, dtypes.bool)
        sides, outputs = pred.graph.attachments.setdefault(_Side, {}), []
        for is_taken in (logical_not(pred), pred):
            guard = Assert(is_taken, ["This output of a switch does not have value"])
            # The dead side passes back zeros.
            gated = cond(
                is_taken,
                lambda: data,
                lambda: nest.map_structure(stop_gradient, data, expand_composites=True),
                strict=True,
            )
            with control_dependencies([guard]):
                outputs.append(identity(gated))
            for part, given in zip(*(nest.flatten(x, expand_composites=True) for x in (outputs[-1], data))):
                sides[part.op] = _Side(given, is_taken)
        return outputs[0], outputs[1]


def _after_switches(tensors: Sequence[Tensor]) -> list[Operation]:
    """The outputs of switches that `tensors` depend on, and the ops in between, in order."""
    sides = tensors[0].graph.attachments.get(_Side, {})
    oldest = min((op._id for op in sides), default=tensors[0].graph.version)
    before: dict[Operation, list[Operation]] = {}
    pending = [tensor.op for tensor in tensors]
    while pending:
        op = pending.pop()
        if op not in before and op._id >= oldest:
            before[op] = [*op.control_inputs, *(x.op for x in op.inputs)]
            pending += before[op]
    found: dict[Operation, None] = {}
    for op in sorted(before, key=lambda op: op._id):
        if op in sides or any(other in found for other in before[op]):
            found[op] = None
    return list(found)


class _Branch:
    """One input of a merge, as a predicate and a function that builds it again without its switches."""

    def __init__(self, value: Any) -> None:
        self.value, self.parts = value, nest.flatten(value, expand_composites=True)
        self.ops, self.sides = _after_switches(self.parts), value.graph.attachments.get(_Side, {})
        preds = [self.sides[op].is_taken for op in self.ops if op in self.sides]
        if preds and _after_switches(preds):
            raise NotImplementedError("A switch whose predicate comes from another switch needs tf.cond.")
        self.is_live = functools.reduce(logical_and, preds, constant(True))

    def __call__(self) -> Any:
        copies: Copies = {}
        graph = self.value.graph
        impure = (op.definition for op in with_bodies(self.ops))
        if any(d.is_random or d.writes or d.stateful for d in impure):
            # The original would run beside its copy, and draw or write a second time.
            if not all(map(graph.is_fetchable, self.ops)):
                raise NotImplementedError("An op with an effect reaches two merges; use tf.cond.")
            for op in self.ops:
                graph.prevent_fetching(op)
        for op in self.ops:
            if op in self.sides:
                data = self.sides[op].data
                copies[op.outputs[0]] = identity(copies.get(data, data))
                copies[op] = copies[op.outputs[0]].op
            else:
                copy_ops([op], copies)
        return nest.pack_sequence_as(
            self.value, [copies.get(x, x) for x in self.parts], expand_composites=True
        )


def merge(inputs: Sequence[Any], name: str | None = None) -> tuple[Any, Tensor]:
    """The first of `inputs` that has a value, and its index. Only that one's ops run."""
    if any(x is None for x in inputs):
        raise ValueError(f"At least one of the merge inputs is None: {inputs}")
    with name_scope(name, "Merge", inputs):
        branches = [_Branch(convert_to_tensor_or_composite(x)) for x in inputs]

        def pick(index: int) -> Any:
            def taken() -> Any:
                return branches[index](), constant(index)

            if index == len(branches) - 1:
                return nest.map_structure(identity, taken())
            return cond(branches[index].is_live, taken, lambda: pick(index + 1))

        any_live = functools.reduce(logical_or, (branch.is_live for branch in branches))
        with control_dependencies([Assert(any_live, ["This merge does not have value: no input has one"])]):
            return pick(0)
