"""Computes one node: checks its operands with the shape function, calls its rule and casts the results.

Tracing and the op-by-op interpreter share all of this, and differ in where variables live and checks fail.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import Call
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.cells import Cell
from graphlift.lowering.failures import fill_in, locate
from graphlift.lowering.options import Options
from graphlift.lowering.program import Block, Node, Program, Slot
from graphlift.lowering.registry import Array, Namespace, Rule, find_rule, invoke
from graphlift.lowering.values import DEAD, Opaque, Values, as_operand, as_result, is_symbolic, to_device

_OPERAND_ERRORS = (ValueError, TypeError, IndexError, ArithmeticError)


class Uncompilable(Exception):
    """Raised while tracing a node that has to be driven from the host."""

    node: Node | None = None


class Context(abc.ABC):
    """The surroundings in which nodes are computed."""

    passed: Any = True
    """Whether every check so far has passed: True, or a traced scalar."""

    def __init__(self, program: Program, options: Options) -> None:
        self.program = program
        self.options = options
        self.node: Node
        self._shapes: list[Any] = []

    @abc.abstractmethod
    def peek(self, variable: Operation) -> Array | None:
        """The array that a variable holds, for its shape; None if it is uninitialized."""

    @abc.abstractmethod
    def replace(self, variable: Operation, value: Array) -> None:
        """Give a variable a new value, whatever the checks say."""

    @abc.abstractmethod
    def bind(self, node: Node, body: Block, values: Values) -> Any:
        """What a rule gets for a region attribute."""

    @abc.abstractmethod
    def namespace(self, node: Node, rule: Rule, operands: list[Any], results: list[Operand]) -> Namespace:
        """NumPy or `jax.numpy`, for this node."""

    def rule_for(self, node: Node) -> Rule:
        return find_rule(node.definition)

    def densify(self, value: Opaque) -> Array:
        return value.dense()

    def read(self, variable: Operation) -> Array:
        value = self.peek(variable)
        if value is None:
            problem = f"Attempting to use uninitialized value {variable.name}"
            raise locate(errors.FailedPreconditionError, problem, variable)
        return value

    def write(self, variable: Operation, value: Array) -> None:
        self.replace(variable, value)

    def check(
        self,
        ok: Array,
        message: str | Callable[..., str],
        *details: Array,
        error: type[errors.OpError] = errors.InvalidArgumentError,
    ) -> None:
        if not ok:
            raise locate(error, fill_in(message, details), self.node.op, self._shapes)

    def value_of(self, slot: Slot | None, values: Values) -> Any:
        return None if slot is None else self.read(slot) if isinstance(slot, Operation) else values[slot]

    def evaluate(self, node: Node, values: Values) -> None:
        """Compute `node` from `values`, and put its outputs there."""
        self.node, self._shapes = node, []
        try:
            results = self._compute(node, values)
        except errors.OpError as error:
            if error.op is not None:
                raise
            raise locate(type(error), error.message, node.op, self._shapes) from None
        except NotImplementedError as error:
            raise locate(errors.UnimplementedError, str(error), node.op, self._shapes) from None
        except _OPERAND_ERRORS as error:
            raise locate(errors.InvalidArgumentError, str(error), node.op, self._shapes) from error
        for tensor, result in zip(node.outputs, results):
            if tensor is not None:
                values[tensor] = result

    def _compute(self, node: Node, values: Values) -> list[Any]:
        rule, call = self.rule_for(node), Call(node.definition, node.attrs)
        operands = [
            Cell(slot, self) if position in node.cells else self.value_of(slot, values)  # type: ignore[arg-type]
            for position, slot in enumerate(node.inputs)
        ]
        if not node.definition.takes_opaque:
            # A cond's second derivative has terms for the branch that was not taken, which nothing uses.
            if node.outputs and not node.cells and any(x is DEAD for x in operands):
                return [DEAD] * len(node.outputs)
            operands = [self.densify(x) if isinstance(x, Opaque) else x for x in operands]
        extras = self.extras()
        if node.definition.is_random:
            extras["key"] = values.random_keys[self.program.random_index[node.op]]
        for name in node.definition.region_attrs:
            regions = node.attrs[name]
            if node.definition.attrs[name].is_list:
                extras[name] = [self.bind(node, node.bodies[region], values) for region in regions]
            else:
                extras[name] = self.bind(node, node.bodies[regions], values)
        if node.bodies and node.definition.needs:
            return invoke(rule, call, jnp, operands, extras)

        dtypes = node.dtypes
        expected = self._infer(node, operands)
        xp = self.namespace(node, rule, operands, expected)
        results = None
        if xp is np:
            results = self._fold(rule, call, operands, dtypes, extras)
        if results is None:
            keep = node.constant_inputs
            operands = [
                x if i in keep or x is None else to_device(x, dtypes[i]) for i, x in enumerate(operands)
            ]
            results = invoke(rule, call, jnp, operands, extras)
        return [None if r is None else as_result(r, spec.dtype) for r, spec in zip(results, expected)]

    def _fold(
        self, rule: Rule, call: Call, operands: list[Any], dtypes: Sequence[DType], extras: dict[str, Any]
    ) -> list[Any] | None:
        """The results by NumPy; None if that takes more than arithmetic on an export's symbolic sizes."""
        try:
            return invoke(rule, call, np, operands, extras)
        except (jax.errors.InconclusiveDimensionOperation, TypeError, ValueError, IndexError):
            if any(map(is_symbolic, operands, dtypes)):
                return None
            raise

    def _describe(self, node: Node, operands: list[Any]) -> list[Operand]:
        arrays = [self.peek(x.variable) if isinstance(x, Cell) else x for x in operands]
        known = [as_operand(x, dtype) for x, dtype in zip(arrays, node.dtypes)]
        self._shapes = [x.shape for x in known]
        return known

    def _infer(self, node: Node, operands: list[Any]) -> list[Operand]:
        return node.definition.infer(self._describe(node, operands), node.attrs)

    def extras(self) -> dict[str, Any]:
        """What any rule may name, besides attributes."""
        return {"check": self.check, "context": self, "op": self.node.op, "options": self.options}
