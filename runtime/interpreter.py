"""Runs nodes one at a time: host ops always, and every op when a plan is being checked or debugged."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.graph.definition import OpDef
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.shapes import Operand
from graphlift.lowering.evaluation import Context
from graphlift.lowering.program import Block, Node, Slot
from graphlift.lowering.registry import RULES, Array, Namespace, Rule, find_rule, load_rules
from graphlift.lowering.tracing import tensorflow_numerics
from graphlift.lowering.values import Values

if TYPE_CHECKING:
    from graphlift.runtime.plan import Plan


@functools.cache
def _host_rule(definition: OpDef) -> Rule:
    """An op's kernel, the one named `Host<type>` if it has both a kernel and a rule, or else its rule."""
    if definition.host or (definition.takes_opaque and definition.known is None):
        load_rules("graphlift.runtime.kernels")
    return RULES.get(f"Host{definition.type}") or find_rule(definition)


class Interpreter(Context):
    """Computes with NumPy where a rule folds, and with JAX, eagerly, where it does not."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.program, plan.state.options)
        self.plan = plan
        self.store = plan.state.variables
        self.resources = plan.state.resources

    def run(self, node: Node, values: Values) -> None:
        if node.cells:  # Another thread must not come between the read and the write.
            with self.store.lock, tensorflow_numerics():
                self.evaluate(node, values)
        elif node.definition.host or node.definition.takes_opaque or self.rule_for(node).folds:
            self.evaluate(node, values)
        else:
            with tensorflow_numerics():
                self.evaluate(node, values)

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
