"""Rebuilds a variable's initial value so that its initializer can run alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift.frontend.graph.nodes import Operation, Tensor


def lifted(value: Tensor, copies: dict[Operation, Operation]) -> Tensor:
    """A tensor of a shard's step, built again at the top level unless it follows from the step's input."""
    op, graph = value.op, value.graph
    if op.region is None or op.region is not graph.scopes.step or op.type == "Parameter" or op.regions:
        return value
    if op not in copies:
        inputs = [lifted(x, copies) for x in op.inputs]
        if op.definition.writes or any(x.op.region is not None for x in inputs):
            return value
        copies[op] = graph.add(op.definition, inputs, op.attrs, graph.unique_name(op.type))
    return copies[op].outputs[value.value_index]


def guarded(value: Tensor, variables: Mapping[Operation, Any]) -> Tensor:
    """`value`, rebuilt so that the variables it reads give their initial values while they have no others."""
    graph = value.graph
    ancestors, pending = set(), [value.op]
    while pending:
        op = pending.pop()
        if op not in ancestors and not op.regions and not op.definition.writes:
            ancestors.add(op)
            pending += [x.op for x in op.inputs] if op.definition.rule != "IsVariableInitialized" else []
    new: dict[Tensor, Tensor] = {}
    for op in sorted(ancestors, key=lambda op: op._id):
        if op in variables and variables[op].initializer is not None:
            new[op.outputs[0]] = variables[op].initialized_value()
        elif op.type == "ReadVariableOp" and op.inputs[0] in new:
            new[op.outputs[0]] = new[op.inputs[0]]
        elif op.definition.rule != "IsVariableInitialized" and any(x in new for x in op.inputs):
            with graph.control_dependencies(op.control_inputs):
                clone = graph.add(
                    op.definition, [new.get(x, x) for x in op.inputs], op.attrs, graph.unique_name(op.type)
                )
            new.update(zip(op.outputs, clone.outputs))
    return new.get(value, value)
