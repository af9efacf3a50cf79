"""Makes the effects in a function's body happen, and in the order in which they were written."""

from __future__ import annotations

import collections
from dataclasses import dataclass, field

from graphlift.frontend.gradients.regions import reads_variable
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.basics import with_dependencies


@dataclass
class _Chain:
    """The last effect in one region, and the reads of variables since."""

    last: list[Operation] = field(default_factory=list)
    reads: list[Operation] = field(default_factory=list)


class Effects:
    """Is shown each op as it is built, and makes it wait for the effects before it."""

    def __init__(self) -> None:
        self.seen: set[Operation] = set()
        self.chains: dict[Region | None, _Chain] = collections.defaultdict(_Chain)

    def __call__(self, op: Operation) -> None:
        self.seen.add(op)
        definition = op.definition
        inner = [self.chains[region] for region in op.regions if region.kind != "function"]
        if definition.writes or definition.stateful or op.type == "Assert" or any(c.last for c in inner):
            self.order(op)
        elif any(chain.reads for chain in inner) or _reads(op):
            chain = self.chains[op.region]
            _wait(op, chain.last)
            chain.reads.append(op)

    def order(self, op: Operation) -> None:
        """Make `op` the latest effect of its region."""
        chain = self.chains[op.region]
        _wait(op, chain.last + chain.reads)
        with op.graph.scopes.changed(function=None):
            ends = [identity(end).op for region in op.regions if (end := self._end(op, region)) is not None]
        chain.last, chain.reads = [op, *ends], []

    def _end(self, op: Operation, region: Region) -> Tensor | None:
        """An output that needs the effects in `region`, since a body computes only what its outputs need."""
        last = self.chains[region].last
        if not last or op.type not in ("If", "While"):
            return None
        op.definition.reopen(op)  # type: ignore[misc]
        with op.graph.building(region):
            if region.kind == "branch":
                return region.export(with_dependencies(last, constant(True)))
            if region.kind == "condition":
                region.results[0] = with_dependencies(last, region.results[0])
                return None
        _wait(region.results[0].op, last)  # type: ignore[union-attr]
        return op.outputs[0]


def _reads(op: Operation) -> bool:
    return any(x.op.type == "VarHandleOp" or reads_variable(x) for x in op.inputs)


def _wait(op: Operation, others: list[Operation]) -> None:
    op.control_inputs = list(dict.fromkeys([*op.control_inputs, *others]))
