"""Ops that only order other ops, and Assert."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.composites import convert_to_tensor_or_composite
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.graph import as_element
from graphlift.frontend.graph.nodes import Operation, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, graph_of, name_scope
from graphlift.frontend.ops.basic import identity


def _assert_shape(condition: Operand, data: list[Operand]) -> None:
    if condition.rank and condition.size != 1:
        raise ValueError(f"In[0] should be a scalar, but has rank {condition.rank}")


NoOp = define("NoOp()")
AssertOp = define("Assert(condition: bool, data: Each[T], *, summarize: int = 3)", shape=_assert_shape)


def check_same_nesting(first: Any, second: Any) -> None:
    """Raise unless two results line up. Tuples and lists do so by position, and dictionaries by key."""
    nest.assert_same_structure(first, second, check_types=False)
    pending = [(first, second)]
    while pending:
        a, b = pending.pop()
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            if a.keys() != b.keys():
                raise ValueError(f"The two structures don't have the same nested structure: {a} and {b}")
            pending += [(a[key], b[key]) for key in a]
        elif isinstance(a, list | builtins.tuple) and isinstance(b, list | builtins.tuple):
            pending += zip(a, b)


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for the current control dependencies."""
    return NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that is done when all of `inputs`, in any nesting, are."""
    parts = nest.flatten(builtins.tuple(inputs), expand_composites=True)
    for part in parts:
        if not hasattr(part, "graph"):
            raise TypeError(
                f"Expected tf.group() expected Tensor arguments not '{part}' with type '{type(part)}'"
            )
    with graph_of(parts).as_default(), control_dependencies(parts):
        return no_op(name or "group_deps")


def with_dependencies(dependencies: Iterable[Any], output_tensor: TensorLike, name: str | None = None) -> Any:
    """`output_tensor`, once `dependencies` are done."""
    dependencies = list(dependencies)
    with (
        name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope,
        control_dependencies(dependencies),
    ):
        return identity(convert_to_tensor_or_composite(output_tensor), scope)


def tuple(
    tensors: Sequence[Any], name: str | None = None, control_inputs: Sequence[Any] | None = None
) -> list[Any]:
    """The same tensors, each of which waits for all of them and for `control_inputs`."""
    with name_scope(name, "tuple", tensors):
        entries = [
            x if x is None or isinstance(x, Operation) else convert_to_tensor_or_composite(x) for x in tensors
        ]
        waited = [x for x in entries if x is not None] + [as_element(x) for x in control_inputs or ()]
        if not waited:
            raise ValueError(f"Must have at least one Tensor: {tensors}")
        gate = group(*waited)
        return [
            None
            if x is None
            else group(x, gate)
            if isinstance(x, Operation)
            else with_dependencies([gate], x)
            for x in entries
        ]


def Assert(
    condition: TensorLike, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """An op that fails the run if `condition` is false, showing `summarize` entries of each of `data`."""
    with name_scope(name, "Assert", [condition, *data]):
        op = AssertOp(condition, data, summarize=summarize, name="Assert")
    op.mark_used = lambda: None
    return op
