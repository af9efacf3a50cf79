"""What tracing knows inside a replicated region, and which variables its replicas may disagree on."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from graphlift.lowering.program import Block, Node, Program
from graphlift.lowering.registry import Array


class Replicas(NamedTuple):
    """The named axes, of devices and within a device, along which the replicas lie."""

    axes: tuple[str, ...]
    total: int

    def own(self) -> Array:
        return lax.axis_index(self.axes)

    def from_replica(self, number: Any, value: Array) -> Array:
        """One replica's value, on all."""
        value = jnp.asarray(value)
        return lax.psum(jnp.where(self.own() == number, value, jnp.zeros_like(value)), self.axes).astype(
            value.dtype
        )

    def first_failure(self, report: Array) -> Array:
        """The report of the first replica on which a check has failed."""
        return self.from_replica(
            lax.pmin(jnp.where(report[0] != 0, self.own(), self.total), self.axes), report
        )


def exchanges(block: Block) -> bool:
    """Whether the replicas meet in a block."""
    return any(
        node.op.type == "CrossReplicaSum" or any(map(exchanges, node.bodies.values())) for node in block.nodes
    )


def varying(program: Program, body: Block) -> set[Any]:
    """The tensors and variables that may differ between replicas."""
    found: set[Any] = set(body.parameters)

    def sums_all(node: Node) -> bool:
        groups: Any = node.inputs[1] if node.op.type == "CrossReplicaSum" else None
        return groups is not None and program.is_constant(groups) and len(groups.op.attrs["value"]) == 1

    def visit(block: Block, diverged: bool) -> None:
        for node in (node for node in block.nodes if not node.idle):
            bodies = list(node.bodies.values())
            if node.op.type == "If":
                control = diverged or node.inputs[0] in found
                sources = [[body.results[i] for body in bodies] for i in range(len(node.outputs))]
            elif node.op.type == "While":
                test, turn = (node.bodies[node.attrs[name]] for name in ("cond", "body"))
                control = diverged or test.results[0] in found
                sources = [[x, *node.inputs[i : i + 1]] for i, x in enumerate(turn.results)]
                for i, pair in enumerate(zip(test.parameters, turn.parameters)):
                    found.update(pair if control or not found.isdisjoint(sources[i]) else ())
            else:
                is_source = node.definition.is_random or node.op.type == "ReplicaId"
                is_given = not found.isdisjoint([*node.uses, *node.reads]) and not sums_all(node)
                control, sources = diverged or is_source or is_given, [[]] * len(node.outputs)
                found.update(node.writes if control else ())
            for inner in bodies:
                visit(inner, control)
            if bodies and node.op.type not in ("If", "While"):
                control = control or any(not found.isdisjoint(inner.results) for inner in bodies)
                found.update(x for inner in bodies if control for x in inner.parameters)
            for output, own in zip(node.outputs, sources):
                if output is not None and (control or not found.isdisjoint(own)):
                    found.add(output)

    count = -1
    while count != len(found):
        count = len(found)
        visit(body, False)
    return found
