"""A graph as a pure JAX function, which the caller may jit, differentiate or export."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import Cutter
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.failures import PendingCheck
from graphlift.lowering.options import Options
from graphlift.lowering.program import Node, Program, dtype_of
from graphlift.lowering.randomness import Streams
from graphlift.lowering.registry import Array
from graphlift.lowering.tracing import Trace, tensorflow_numerics
from graphlift.lowering.values import Values, to_device


class NotPure(ValueError):
    """The graph cannot be one JAX function."""

    def __init__(self, op: Operation, reason: str) -> None:
        self.problem = f"'{op.name}' (op: '{op.type}') cannot be compiled: {reason}."
        super().__init__(f"{self.problem} Built at\n{op.describe_origin()}")


def why_on_host(cutter: Cutter, node: Node) -> str:
    """What keeps a node that is on the host, or that has keys, out of a function of arrays."""
    if node not in cutter.on_host:
        key = next(
            x for x in cutter.keys[node] if x not in cutter.static and not cutter.program.is_constant(x)
        )
        return f"a shape or an axis depends on the value of '{key.name}'"
    if node.definition.stateful or any(
        dtype_of(x).on_host for x in [*node.inputs, *node.outputs] if x is not None
    ):
        return "it runs on the host"
    if node.definition.host:
        return "it runs on the host, or the shape of its result depends on data"
    for inner in (inner for body in node.bodies.values() for inner in body.nodes if inner in cutter.on_host):
        return f"of its '{inner.op.name}' (op: '{inner.op.type}'): {why_on_host(cutter, inner)}"
    return "a shape inside it depends on data" if node.bodies else "it is marked to run on the host"


class Outcome(NamedTuple):
    results: list[Array]
    variables: dict[Operation, Array]
    report: Array | None
    """To be given to `failures.raise_if_failed`, with `checks`."""
    checks: list[PendingCheck]


@functools.partial(jax.custom_jvp, nondiff_argnums=[0])
def _not_for_jax(name: str, x: Array) -> Array:
    return x


@_not_for_jax.defjvp
def _refuse_derivative(name: str, *_: Any) -> Any:
    raise NotImplementedError(
        f"'{name}' has a custom gradient, which JAX cannot use. Fetch tf.gradients instead."
    )


class _DifferentiableTrace(Trace):
    """Keeps the caller's JAX from passing a derivative where `tf.gradients` passes none, or another one."""

    def evaluate(self, node: Node, values: Values) -> None:
        super().evaluate(node, values)
        is_custom = not node.op.annotations.keys().isdisjoint(("_custom_gradient", "_gradient_op_type"))
        if is_custom or node.definition.gradient is None:
            guard = functools.partial(_not_for_jax, node.op.name) if is_custom else jax.lax.stop_gradient
            values.update(
                {
                    y: guard(values[y])
                    for y in node.outputs
                    if y is not None and isinstance(values[y], jax.Array)
                }
            )


def pure_function(
    fetches: Sequence[Tensor],
    feeds: Sequence[Tensor],
    targets: Sequence[Operation] = (),
    options: Options | None = None,
) -> Callable[..., Outcome]:
    """A function of `(feed_values, variables, random_keys)` that computes `fetches` and runs `targets`."""
    program = Program(fetches, targets, feeds)
    cutter, block = Cutter(program), program.block
    made = {tensor for node in block.nodes for tensor in node.outputs}
    for node in block.nodes:
        if node in cutter.on_host:
            raise NotPure(node.op, why_on_host(cutter, node))
        for slot in cutter.keys.get(node, ()):
            if not (program.is_constant(slot) or (slot in made and slot in cutter.folded)):
                raise NotPure(node.op, f"a shape or an axis depends on the value of '{slot.name}'")

    def function(
        feed_values: Sequence[Array],
        variables: Mapping[Operation, Array] | None = None,
        random_keys: Array = None,
    ) -> Outcome:
        trace, values = (
            _DifferentiableTrace(cutter, options or Options(), dict(variables or {})),
            Values(zip(feeds, feed_values)),
        )
        values.random_keys = Streams().source(program.random_ops)() if random_keys is None else random_keys
        with tensorflow_numerics(trace.options):
            for node in block.nodes:
                try:
                    trace.run([node], values)
                except Uncompilable as reason:
                    raise NotPure(node.op, str(reason)) from None
            results = [trace.value_of(slot, values) for slot in block.results]
            arrays = [jnp.asarray(to_device(value, fetch.dtype)) for value, fetch in zip(results, fetches)]
        return Outcome(arrays, trace.variables, trace.report, trace.checks)

    return function
