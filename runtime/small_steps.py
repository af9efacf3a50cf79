"""Runs a handful of light ops on small arrays as a list of NumPy calls, which beats one dispatch."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.defining.definition import keyword_names
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.lowering.cutting import Segment, folds
from graphlift.lowering.program import Node
from graphlift.lowering.registry import Namespace, Rule
from graphlift.lowering.values import Values
from graphlift.runtime.interpreter import Interpreter

if TYPE_CHECKING:
    from graphlift.runtime.plan import Plan

MAX_OPS = 12
MAX_SIZE = 1024


class _TooLarge(Exception):
    pass


class _Rehearsal(Interpreter):
    """Interprets, with every check of shapes, but stops before a result that is not small."""

    def _infer(self, node: Node, operands: list[Any]) -> list[Operand]:
        return node.definition.infer(self._describe(node, operands), node.attrs)

    def _compute(self, node: Node, values: Values) -> list[Any]:
        return super(Interpreter, self)._compute(node, values)

    def namespace(self, node: Node, rule: Rule, operands: list[Any], results: list[Operand]) -> Namespace:
        if any(x.size > MAX_SIZE for x in operands) or any(
            y.size is None or y.size > MAX_SIZE for y in results
        ):
            raise _TooLarge
        return np


def _is_plain(node: Node) -> bool:
    definition = node.definition
    has_extras = definition.is_random or definition.takes_opaque or node.reads
    return folds(node, light=True) and definition.has_one_result and not has_extras


def _require(ok: Any, *_: Any, **__: Any) -> None:
    if not ok:
        raise ValueError


def _bound(rehearsal: _Rehearsal, node: Node) -> Callable[..., Any]:
    """A node's rule as a function of its flat operands."""
    function, known = rehearsal.rule_for(node).function, node.attrs | rehearsal.extras() | {"check": _require}
    bound = functools.partial(function, np, **{k: known[k] for k in keyword_names(function) if k in known})
    if not node.definition.has_lists:
        return bound
    return lambda *operands: bound(*node.definition.group(operands, node.attrs))


class SmallStep:
    """A segment for one set of shapes and keys, which its shape functions have accepted."""

    def __init__(self, plan: Plan, segment: Segment, values: Values) -> None:
        self._plan, self._nodes, self._inputs = plan, segment.nodes, segment.inputs
        rehearsal, scratch = _Rehearsal(plan), Values(values)
        self._calls: list[Any] = []
        for node in segment.nodes:
            rehearsal.evaluate(node, scratch)
            [result] = node.outputs
            self._calls.append((_bound(rehearsal, node), node.uses, result, node.op.outputs[0].dtype.numpy))
        self._constants = {x: values[x] for n in self._nodes for x in n.uses if plan.program.is_constant(x)}

    @np.errstate(all="ignore")
    def run(self, values: Values) -> None:
        values.update(self._constants)
        for tensor in self._inputs:  # An earlier step may be compiled for some of its shapes only.
            values[tensor] = np.asarray(values[tensor])
        try:
            for function, operands, result, dtype in self._calls:
                values[result] = np.asarray(function(*map(values.__getitem__, operands)), dtype)
        except (ValueError, TypeError, IndexError, ArithmeticError):
            interpreter = Interpreter(self._plan)  # Nothing has changed, so it can start again and explain.
            for node in self._nodes:
                interpreter.run(node, values)


def small_step(plan: Plan, segment: Segment, values: Values) -> SmallStep | None:
    """The step for these inputs; None if the segment is better compiled."""
    given: list[Any] = [*segment.inputs, *segment.keys]
    on_host = all(type(values.get(x)) is np.ndarray for x in given)
    if not (on_host and len(segment.nodes) <= MAX_OPS and all(map(_is_plain, segment.nodes))):
        return None
    try:
        with np.errstate(all="ignore"):
            return SmallStep(plan, segment, values)
    except (_TooLarge, errors.OpError):
        return None
