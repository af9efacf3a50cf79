"""Runs nodes one at a time: host ops always, and every op when a plan is being checked or debugged."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import Call, OpDef
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.evaluation import Context
from graphlift.lowering.program import Block, Node, Slot
from graphlift.lowering.registry import RULES, Array, Namespace, Rule, find_rule, invoke, load_rules
from graphlift.lowering.tracing import tensorflow_numerics
from graphlift.lowering.values import Opaque, Values, as_result

if TYPE_CHECKING:
    from graphlift.runtime.plan import Plan


@functools.cache
def _host_rule(definition: OpDef) -> Rule:
    """An op's kernel, the one named `Host<type>` if it has both a kernel and a rule, or else its rule."""
    if definition.host or (definition.takes_opaque and definition.known is None):
        load_rules("graphlift.runtime.kernels")
    return RULES.get(f"Host{definition.type}") or find_rule(definition)


class _Watched(Operand):
    """Notes whether a shape function looks at the value."""

    __slots__ = ("_known", "was_read")

    def __init__(self, operand: Operand) -> None:
        self.dtype, self.shape, self.length = operand.dtype, operand.shape, operand.length
        self._known, self.was_read = operand.known, False

    @property
    def known(self) -> np.ndarray | None:  # type: ignore[override]
        self.was_read = True
        return self._known


class Accepted(NamedTuple):
    """Operands that passed a node's shape function, whatever their values. The like need no new check."""

    kinds: list[Any]
    shapes: list[Any]
    rule: Rule
    call: Call
    dtypes: list[DType]


def _kinds(operands: list[Any]) -> list[Any]:
    return [x.shape if type(x) is np.ndarray else type(x) for x in operands]


class Interpreter(Context):
    """Computes with NumPy where a rule folds, and with JAX, eagerly, where it does not."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.program, plan.state.options)
        self.plan = plan
        self.store = plan.state.variables
        self.resources = plan.state.resources

    def run(self, node: Node, values: Values) -> None:
        if node.cells:  # Another thread must not come between the read and the write.
            with self.store.lock, tensorflow_numerics(self.options):
                self.evaluate(node, values)
        elif node.definition.host or node.definition.takes_opaque or _host_rule(node.definition).folds:
            self.evaluate(node, values)
        else:
            with tensorflow_numerics(self.options):
                self.evaluate(node, values)

    def _compute(self, node: Node, values: Values) -> list[Any]:
        accepted = self.plan.accepted.get(node)
        if accepted is not None:
            operands = [values[tensor] for tensor in node.uses]
            if _kinds(operands) == accepted.kinds:
                self._shapes = accepted.shapes
                results = invoke(accepted.rule, accepted.call, np, operands, self.extras())
                return list(map(as_result, results, accepted.dtypes))
        return super()._compute(node, values)

    def _infer(self, node: Node, operands: list[Any]) -> list[Operand]:
        definition, rule = node.definition, self.rule_for(node)
        plain = len(node.uses) == len(operands) and not (node.bodies or node.reads or definition.is_random)
        if not (plain and (rule.folds or definition.host)):
            return super()._infer(node, operands)
        watched = list(map(_Watched, self._describe(node, operands)))
        results = definition.infer(watched, node.attrs)
        by_value = any(x.was_read and not self.program.is_constant(t) for x, t in zip(watched, node.uses))
        if not by_value and not any(isinstance(x, Opaque | jax.Array) for x in operands):
            call, dtypes = Call(definition, node.attrs), [result.dtype for result in results]
            self.plan.accepted[node] = Accepted(_kinds(operands), self._shapes, rule, call, dtypes)
        return results

    def extras(self) -> dict[str, Any]:
        return super().extras() | {"resources": self.resources}

    def rule_for(self, node: Node) -> Rule:
        return _host_rule(node.definition)

    def namespace(self, node: Node, rule: Rule, operands: list[Any], results: list[Operand]) -> Namespace:
        return np if rule.folds or node.definition.host or node.definition.takes_opaque else jnp

    def value_of(self, slot: Slot | None, values: Values) -> Any:
        value = super().value_of(slot, values)
        return (
            np.asarray(value)
            if isinstance(value, jax.Array) and not self.node.definition.takes_opaque
            else value
        )

    def peek(self, variable: Operation) -> Array | None:
        return self.store.values.get(variable)

    def read(self, variable: Operation) -> Array:
        with self.store.lock:
            return np.array(super().read(variable))

    def replace(self, variable: Operation, value: Array) -> None:
        self.store.put(variable, value)

    def bind(self, node: Node, body: Block, values: Values) -> Callable[..., list[Any]]:
        return self.plan.body(node, body, values)
