"""Traces nodes into JAX. Static values stay NumPy arrays, and checks gather in a report."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.defining.definition import keyword_names
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering import failures
from graphlift.lowering.cutting import Cutter
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.devices.replication import Replicas
from graphlift.lowering.evaluation import Context, Uncompilable
from graphlift.lowering.failures import PendingCheck
from graphlift.lowering.options import Options
from graphlift.lowering.program import Block, Node, dtype_of
from graphlift.lowering.registry import Array, Namespace, Rule, find_rule
from graphlift.lowering.values import DEAD, Opaque, Values, is_symbolic, to_device

LARGEST_FOLDED = 1024


@contextlib.contextmanager
def tensorflow_numerics(options: Options) -> Iterator[None]:
    """For this thread: 64-bit types are kept, products are as exact as asked, and NumPy is silent on NaN."""
    with (
        jax.enable_x64(),
        jax.default_matmul_precision(options.matmul_precision),
        jax.numpy_rank_promotion("allow"),
        np.errstate(all="ignore"),
    ):
        yield


class Trace(Context):
    """The state of one pass of tracing."""

    placement: Placement | None = None
    replicas: Replicas | None = None
    """Set inside a replicated region."""
    _agreed: Array | None = None

    def __init__(self, cutter: Cutter, options: Options, variables: dict[Operation, Array]) -> None:
        super().__init__(cutter.program, options)
        self.cutter = cutter
        self.variables = variables
        self.checks: list[PendingCheck] = []
        self.report: Array | None = None

    def run(self, nodes: Iterable[Node], values: Values) -> None:
        for node in nodes:
            if not node.idle:
                self.evaluate(node, values)

    def agree(self) -> None:
        """Let a check that has failed on one replica fail on all. Every replica must come by here."""
        if self.replicas is not None and self.report is not None and self.report is not self._agreed:
            self.report = self._agreed = self.replicas.first_failure(self.report)
            self.passed = self.report[0] == 0

    def peek(self, variable: Operation) -> Array | None:
        return self.variables.get(variable)

    def replace(self, variable: Operation, value: Array) -> None:
        old = self.variables.get(variable)
        if old is None or old.shape != value.shape:
            raise Uncompilable("it changes the shape of a variable")
        self.variables[variable] = jnp.asarray(value, old.dtype)

    def write(self, variable: Operation, value: Array) -> None:
        old = self.variables.get(variable)
        self.replace(variable, value)
        if self.passed is not True:
            self.variables[variable] = jax.lax.select(self.passed, self.variables[variable], jnp.asarray(old))

    def densify(self, value: Opaque) -> Array:
        if value is DEAD:
            return value.dense()
        raise Uncompilable("an operand is held on the host")

    def check(
        self,
        ok: Array,
        message: str | Callable[..., str],
        *details: Array,
        error: type[errors.OpError] = errors.InvalidArgumentError,
    ) -> None:
        traced = [x for x in (ok, *details) if isinstance(x, jax.Array)]
        if not isinstance(ok, jax.Array) and (ok or not traced):
            return super().check(ok, message, *details, error=error)
        arrays = [jnp.asarray(detail) for detail in details]
        layout = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays]
        self.checks.append(PendingCheck(error, message, layout, self.node.op, self._shapes))
        first_failure = jnp.logical_and(self.passed, jnp.logical_not(ok))
        before = failures.empty_report() if self.report is None else self.report
        self.report = jnp.where(first_failure, failures.encode_report(len(self.checks), arrays), before)
        self.passed = jnp.logical_and(self.passed, ok)

    def namespace(self, node: Node, rule: Rule, operands: list[Any], results: list[Operand]) -> Namespace:
        if (
            not rule.folds
            or node.definition.is_random
            or not all(isinstance(x, np.ndarray) for x in operands)
        ):
            return jnp
        # JAX answers `==` on symbolic sizes with False, so only integer arithmetic on them may fold.
        arithmetic = node.definition.known and all(result.dtype.is_integer for result in results)
        if not arithmetic and any(map(is_symbolic, operands, node.dtypes)):
            return jnp
        small = all(result.size is not None and result.size <= LARGEST_FOLDED for result in results)
        return np if small or node in self.cutter.must_fold else jnp

    def bind(self, node: Node, body: Block, values: Values) -> TracedBody:
        return TracedBody(self, body, values)


class TracedBody:
    """A region as a rule sees it while tracing."""

    def __init__(self, trace: Trace, block: Block, outer: Values) -> None:
        self.trace, self.block, self.outer = trace, block, outer
        self.values = Values()
        """The values of the body's tensors in its latest trace."""

    def __call__(self, *arguments: Any, random_keys: Any = None) -> list[Any]:
        """Trace the body in place. A result that is not needed, or not computed here, is None."""
        values = self.values = self.outer.child(random_keys)
        values.update((tensor, self.outer[tensor]) for tensor in self.block.captures)
        values.update(zip(self.block.parameters, arguments))
        self.trace.run(self.block.nodes, values)
        return [self.trace.value_of(slot, values) for slot in self.block.results]


def may_check(block: Block) -> bool:
    """Whether any rule in a block might make a check."""
    for node in block.nodes:
        call = node.attrs.get("forward")
        definitions = [] if node.idle else [node.definition, *([call.definition] if call else [])]
        if any("check" in keyword_names(find_rule(d).function) for d in definitions):
            return True
        if any(map(may_check, node.bodies.values())):
            return True
    return False


class Effects:
    """Threads the writes and checks of bodies through one of JAX's control-flow primitives."""

    def __init__(self, trace: Trace, bodies: Sequence[TracedBody]) -> None:
        self.trace = trace
        self.written = list({variable: None for body in bodies for variable in body.block.writes})
        self.checked = any(may_check(body.block) for body in bodies)
        self._before = dict(trace.variables), trace.report, trace.passed, len(trace.checks)

    def pack(self) -> tuple[list[Array], Array | None]:
        """The current effects, as arrays."""
        trace = self.trace
        if any(variable not in trace.variables for variable in self.written):
            raise Uncompilable("it initializes a variable")
        report = failures.empty_report() if self.checked and trace.report is None else trace.report
        return [trace.variables[variable] for variable in self.written], report if self.checked else None

    def unpack(self, packed: tuple[list[Array], Array | None], final: bool = False) -> None:
        """Go on from packed effects: at the start of a body, or after the primitive if `final`."""
        trace, (variables, report, passed, count) = self.trace, self._before
        trace.variables = variables | dict(zip(self.written, packed[0]))
        if packed[1] is None or (final and len(trace.checks) == count):
            trace.report, trace.passed = report, passed
        else:
            trace.report, trace.passed = packed[1], packed[1][0] == 0


def trace_jaxpr(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """The jaxpr of a body, and the shapes of its results.

    The body may be for a path that no run takes, so its errors leave the decision to the host.
    """
    try:
        return jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
    except errors.OpError as error:
        raise Uncompilable(f"a part of it fails for these shapes: {error.message}") from None


def stage(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], Any]:
    """Trace a body once. Returns a function that replays the trace, and the shapes of its results."""
    jaxpr, shapes = trace_jaxpr(function, *arguments)
    replay, structure = jax.extend.core.jaxpr_as_fun(jaxpr), jax.tree.structure(shapes)
    return lambda *given: jax.tree.unflatten(structure, replay(*jax.tree.leaves(given))), shapes


def as_arrays(values: Sequence[Any], block: Block) -> list[Array | None]:
    """A body's results as JAX takes them, with None for the missing ones."""
    arrays: list[Array | None] = []
    for value, slot in zip(values, block.results):
        if value is None or value is DEAD or slot is None:
            arrays.append(None)
        elif isinstance(value, Opaque):
            raise Uncompilable("a result is held on the host")
        else:
            arrays.append(jnp.asarray(to_device(value, dtype_of(slot))))
    return arrays
