"""What a program registers about its own types of op: their shapes, and figures such as their cost."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, Self

from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.defining.flops import count_flops
from graphlift.frontend.tensor_shape import TensorShape

_FUNCTIONS: dict[tuple[str, str], Callable[..., OpStats]] = {}


@dataclasses.dataclass
class OpStats:
    """One figure, which can be summed over ops."""

    statistic_type: str
    value: Any = None

    def __iadd__(self, other: OpStats) -> Self:
        if other.statistic_type != self.statistic_type:
            raise ValueError(f"Can't add an OpStat of type {other.statistic_type} to {self.statistic_type}.")
        if other.value is not None:
            self.value = (self.value or 0) + other.value
        return self


def RegisterStatistics(op_type: str, statistic_type: str) -> Callable[[Any], Any]:
    """Decorates a function of `(graph, node_def)` that gives an OpStats."""

    def register(function: Callable[..., OpStats]) -> Callable[..., OpStats]:
        if _FUNCTIONS.setdefault((op_type, statistic_type), function) is not function:
            raise KeyError(f"Registering two statistical functions with name '{op_type},{statistic_type}'!")
        return function

    return register


def get_stats_for_node_def(graph: Any, node: Any, statistic_type: str) -> OpStats:
    """What the registered function says of a node."""
    if function := _FUNCTIONS.get((node.op, statistic_type)):
        return function(graph, node)
    if statistic_type == "flops" and node.op in DEFINITIONS:
        return OpStats(statistic_type, count_flops(graph.get_operation_by_name(node.name)))
    return OpStats(statistic_type)


def RegisterShape(op_type: Any) -> Callable[[Any], Any]:
    """Decorates a shape function. As in TensorFlow 1.15, it is never called: each op has its own."""
    return lambda function: function


def scalar_shape(op: Any) -> list[TensorShape]:
    """The shape function of an op that gives one scalar."""
    return [TensorShape([])]


def own_shapes(op: Any) -> list[TensorShape]:
    """The shape function that gives what an op's definition found."""
    return [y.shape for y in op.outputs]
