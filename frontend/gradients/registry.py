"""Finds the function that differentiates an op: its definition's, or one that the user registered."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.gradients.vjp import generic_gradient
from graphlift.frontend.graph.defining.definition import DEFINITIONS, keyword_names
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.array.shaping import zeros_like

_REGISTERED: dict[str, Callable[..., Any] | None] = {}


def _register(op_type: str, function: Callable[..., Any] | None) -> None:
    if not isinstance(op_type, str):
        raise TypeError("op_type must be a string")
    definition = DEFINITIONS.get(op_type)
    if op_type in _REGISTERED or (definition and not (definition.host and definition.gradient == "generic")):
        raise KeyError(f"Registering two gradient with name '{op_type}'!")
    _REGISTERED[op_type] = function


class RegisterGradient:
    """Registers a function of `(op, *gradients)` under a name, for `Graph.gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        self._op_type = op_type

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        _register(self._op_type, function)
        return function


def NotDifferentiable(op_type: str) -> None:
    """Register under a name that no gradient passes."""
    _register(op_type, None)


def _with_zeros(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function gets zeros, and not None, for the outputs that have no gradient."""

    def filled(op: Operation, *gradients: Any) -> Any:
        pairs = zip(op.outputs, gradients)
        return function(op, *(zeros_like(y) if g is None and y.dtype.is_inexact else g for y, g in pairs))

    return filled


def get_gradient_function(op: Operation) -> Callable[..., Any] | None:
    """The function of `(op, *gradients)` that gives the gradients of the inputs, or None if none pass."""
    if "_custom_gradient" in op.annotations:
        return _with_zeros(op.annotations["_custom_gradient"])
    op_type = op.annotations.get("_gradient_op_type", op.type)
    if op_type in _REGISTERED:
        function = _REGISTERED[op_type]
        return function and _with_zeros(function)
    definition = DEFINITIONS.get(op_type)
    if definition is None or (definition.host and definition.gradient == "generic"):
        raise LookupError(f"No gradient defined for operation '{op.name}' (op type: {op_type})")
    if isinstance(definition.gradient, str):
        return (
            generic_gradient
            if definition is op.definition
            else functools.partial(generic_gradient, definition=definition)
        )
    return definition.gradient


def differentiate(op: Operation, gradients: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
    """The gradient of each input of `op`, given those of its outputs."""
    function = get_gradient_function(op)
    if function is None:
        return [None] * len(op.inputs)
    selective = "wanted" in keyword_names(function)
    found = function(op, *gradients, wanted=wanted) if selective else function(op, *gradients)
    found = list(found) if isinstance(found, list | tuple) else [found]
    if len(found) != len(op.inputs):
        raise ValueError(
            f"Num gradients {len(found)} generated for op {op.name} do not match num inputs {len(op.inputs)}"
        )
    return found
