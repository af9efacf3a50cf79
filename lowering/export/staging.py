"""Divides a signature between the host and compiled calls.

The host parses and prepares sparse input before a call, and makes strings after it. Any other op that needs
the host is refused, as the export would then be compiled in name only.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from graphlift.frontend.export.calls import ON_HOST
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import Cutter, folds
from graphlift.lowering.program import Block, Node, Program, Slot, dtype_of
from graphlift.lowering.pure import NotPure, why_on_host
from graphlift.lowering.tracing import LARGEST_FOLDED

_FEW_FLOATS = 64
_DENSIFYING = ("UnsortedSegment", "ScatterNd", "SparseToDense", "SparseTensorDenseMatMul")


@dataclass
class Stage:
    """What one compiled call computes."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Slot] = field(default_factory=list)
    variables: list[Operation] = field(default_factory=list)
    written: list[Operation] = field(default_factory=list)
    constants: list[Tensor] = field(default_factory=list)
    """Those that are passed as weights, as a frozen graph's are."""


def _refuse_python(block: Block) -> None:
    for node in block.nodes:
        if node.op.type in ("PyFunc", "GeneratorDataset"):
            raise NotPure(node.op, "it calls Python code, which an export cannot hold")
        for body in node.bodies.values():
            _refuse_python(body)


def _has_host_type(node: Node) -> bool:
    return any(dtype_of(x).on_host for x in [*node.inputs, *node.outputs] if x is not None)


class Staging:
    """The calls of one signature, in order. `sparse` are the feeds that are parts of SparseTensors."""

    def __init__(
        self, fetches: Sequence[Tensor], feeds: Sequence[Tensor], sparse: Collection[Tensor]
    ) -> None:
        self.program = program = Program(fetches, (), feeds)
        _refuse_python(program.block)
        self.cutter = Cutter(program)
        self.results: list[Slot] = [slot for slot in program.block.results if slot is not None]
        self._nodes = [node for node in program.block.nodes if not node.idle]
        self._producers = {y: node for node in self._nodes for y in node.outputs if y is not None}
        # What follows from shapes alone has no place of its own: it is computed wherever it is used.
        self._static = {node for node in self._nodes if not self.cutter.static.isdisjoint(node.outputs)}
        self.on_host = self._place(sparse)
        self.stages = self._divide()

    def _is_static(self, slot: Slot) -> bool:
        return slot in self.cutter.static or self.program.is_constant(slot)

    def _deciding(self, node: Node) -> list[Slot] | None:
        """The operands whose values keep a node from being compiled; None if it can be."""
        if node in self.cutter.on_host:
            return [x for x in node.uses if not self._is_static(x)]
        return [x for x in self.cutter.keys[node] if not self._is_static(x)] or None

    def _ancestors(self, roots: Iterable[Node]) -> set[Node]:
        found = set(roots)
        for node in reversed(self.program.block.nodes):
            if node in found:
                found.update(node.after)
        return found

    def _place(self, sparse: Collection[Tensor]) -> set[Node]:
        numeric = [slot for slot in self.results if not dtype_of(slot).on_host]
        for_numbers = self._ancestors(self._producers[x] for x in numeric if x in self._producers)
        unfit = {node: found for node in self._nodes if (found := self._deciding(node)) is not None}
        for_sparse = self._ancestors(node for node in unfit if node.op.type.startswith("Sparse"))

        # A tensor is `computed` if it derives from a dense numeric feed or from heavy work, and `parsed` if
        # from the host's results. `able` nodes are light ones that need nothing from a call.
        computed: set[Slot | None] = {x for x in self.program.fed if x not in sparse and not x.dtype.on_host}
        parsed: set[Slot | None] = set(sparse)
        from_call: set[Slot | None] = set()
        on_host, able = set(), set()
        for node in self._nodes:
            is_light = folds(node, light=True) or node.op.type == "ReadVariableOp"
            # A call's sizes are at least 1, so sparse entries, of which there may be none, stay out of it.
            densifies = node.op.type.startswith(_DENSIFYING) and not parsed.isdisjoint(node.uses)
            if node in unfit or (densifies and computed.isdisjoint(node.uses)):
                excused = ON_HOST in node.op.annotations or _has_host_type(node) or node in for_sparse
                if node in for_numbers and not excused and not computed.isdisjoint(unfit.get(node, ())):
                    way_out = ". To keep it on the host, build it under tf.contrib.tpu.outside_compilation"
                    raise NotPure(node.op, why_on_host(self.cutter, node) + way_out)
                on_host.add(node)
                parsed.update(node.outputs)
            elif node not in self._static:
                if not is_light or not computed.isdisjoint(node.uses):
                    computed.update(node.outputs)
                if not parsed.isdisjoint(node.uses):
                    parsed.update(node.outputs)
                if is_light and from_call.isdisjoint(self._leaves(node.uses)):
                    able.add(node)
                else:
                    from_call.update(node.outputs)
        return on_host | (able & self._ancestors(on_host & for_numbers))

    def _with_static(self, tensors: Iterable[Slot]) -> list[Slot]:
        """`tensors`, and all that the static ones among them are computed from."""
        found = list(seen := dict.fromkeys(tensors))
        for tensor in found:
            node = self._producers.get(tensor)  # type: ignore[arg-type]
            for other in node.uses if node in self._static else ():
                if other not in seen:
                    seen[other] = None
                    found.append(other)
        return found

    def _leaves(self, tensors: Iterable[Slot]) -> list[Slot]:
        return [x for x in self._with_static(tensors) if not self._is_static(x)]

    def _members(self) -> tuple[dict[int, list[Node]], int]:
        """The nodes of each call by its turn, and the last call's turn. The host has the even turns.

        The host's nodes come as early as they can and the others as late, so that little passes between
        calls.
        """
        nodes, turns = self.program.block.nodes, dict[Node, int]()
        placed = set(self._nodes) - self._static
        for node in nodes:
            turn = max((turns[other] for other in node.after), default=0)
            turns[node] = turn + (turn + (node not in self.on_host)) % 2 * (node in placed)
        given = [self._producers[x] for x in self.results if x in self._producers and not dtype_of(x).on_host]
        last = max((turns[node] | 1 for node in [*placed, *given] if node not in self.on_host), default=1)
        limits, members = dict.fromkeys(nodes, last + 1), dict[int, list[Node]]()
        for node in reversed(nodes):
            turn = turns[node] if node in self.on_host else limits[node]
            if node in placed and node not in self.on_host:
                turn -= 1 - turn % 2
                members.setdefault(turn, []).append(node)
            limits.update({other: min(turn, limits[other]) for other in node.after})
        return members, last

    def _divide(self) -> list[Stage]:
        members, last = self._members()
        # Feeds, constants and variables that are outputs as they stand go through the last call too.
        passed = [
            x
            for x in self.results
            if (x not in self._producers or self._is_static(x)) and not dtype_of(x).on_host
        ]
        if passed:
            members.setdefault(last, [])
        wanted = dict.fromkeys(
            [
                *self.results,
                *self._leaves(x for node in self._nodes if node in self.on_host for x in node.uses),
            ]
        )
        stages = []
        for turn in sorted(members, reverse=True):
            made = {y for node in members[turn] for y in node.outputs}
            outputs = [x for x in wanted if x in made] + (list(dict.fromkeys(passed)) if turn == last else [])
            stages.append(self._stage(members[turn], outputs))
            wanted.update(dict.fromkeys(stages[-1].inputs))
        for node in self._nodes:
            if node.writes and (
                stages[1:] or any(other.reads.keys() & node.writes for other in self.on_host)
            ):
                raise NotPure(node.op, "it changes a variable, and the signature is not one compiled call")
        return stages[::-1]

    def _stage(self, members: list[Node], outputs: list[Slot]) -> Stage:
        used = self._with_static([*(x for node in members for x in node.uses), *outputs])
        chosen = {*members, *(self._producers[x] for x in used if x in self.cutter.static)}  # type: ignore[index]
        nodes = [node for node in self._nodes if node in chosen]
        keyed = {slot for node in nodes for slot in self.cutter.keys[node]}
        outer = [x for x in used if isinstance(x, Tensor) and self._producers.get(x) not in chosen]
        read = [*(v for node in nodes for v in node.reads), *(x for x in outputs if isinstance(x, Operation))]

        def is_weight(tensor: Tensor) -> bool:
            most = _FEW_FLOATS if tensor.dtype.is_inexact else LARGEST_FOLDED
            return tensor not in keyed and not tensor.dtype.on_host and tensor.op.attrs["value"].size > most

        return Stage(
            nodes,
            inputs=[x for x in outer if not self.program.is_constant(x)],
            outputs=outputs,
            variables=list(dict.fromkeys(read)),
            written=list({v: None for node in nodes for v in node.writes}),
            constants=[x for x in outer if self.program.is_constant(x) and is_weight(x)],
        )
