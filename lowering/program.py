"""Prunes a graph to what one run needs, and puts it in the order in which it runs.

Variables are resolved here. A ref variable's tensor, and all that merely passes it on (`read`, Identity, the
output of an assignment), stands for the variable itself, and is read by whichever op consumes it.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from graphlift.formats import errors
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region, is_within
from graphlift.frontend.ops.basic import Identity
from graphlift.frontend.ops.state import VARIABLE_TYPES
from graphlift.lowering.failures import locate

Slot = Tensor | Operation
"""Where an operand comes from: a tensor's value, or the current value of the variable that an op declares."""

_PLAIN_ASSIGNMENTS = ("Assign", "AssignVariableOp")
_WITHOUT_WORK = ("Const", "NoOp", "Parameter", *VARIABLE_TYPES)


def dtype_of(slot: Slot) -> DType:
    return slot.attrs["dtype"] if isinstance(slot, Operation) else slot.dtype.base_dtype


class Node:
    """An op as one program runs it."""

    def __init__(self, op: Operation, inputs: list[Any], outputs: list[Any]) -> None:
        self.op = op
        self.definition = op.definition
        self.attrs = op.attrs
        self.inputs: list[Slot | None] = inputs
        self.outputs: list[Tensor | None] = outputs
        """None stands for what the program does not need."""
        self.idle = False
        """It computes nothing, and is there for the order alone."""
        self.cells: list[int] = []
        """The positions of the inputs that the rule takes as Cells."""
        self.bodies: dict[Region, Block] = {}
        self.after: list[Node] = []
        self.uses: list[Tensor] = [slot for slot in inputs if isinstance(slot, Tensor)]
        self.reads: dict[Operation, None] = {slot: None for slot in inputs if isinstance(slot, Operation)}
        self.writes: dict[Operation, None] = {}
        self.constant_inputs = op.constant_inputs()
        self.dtypes: list[Any] = [None if slot is None else dtype_of(slot) for slot in inputs]

    def __repr__(self) -> str:
        return f"<{self.op.type} {self.op.name}>"


class Block:
    """The nodes of the top level or of a region, in order, with what they take from outside."""

    def __init__(
        self, nodes: list[Node], results: list[Slot | None], parameters: Sequence[Tensor] = ()
    ) -> None:
        self.nodes = nodes
        self.results = results
        self.parameters = list(parameters)
        own = {tensor for node in nodes for tensor in node.outputs}.union(parameters)
        used = [t for node in nodes for t in node.uses] + [r for r in results if isinstance(r, Tensor)]
        self.captures = [tensor for tensor in dict.fromkeys(used) if tensor not in own]
        self.reads = {v: None for node in nodes for v in node.reads} | {
            r: None for r in results if isinstance(r, Operation)
        }
        self.writes = {v: None for node in nodes for v in node.writes}


class Program:
    """All that must run to compute `fetches` and to perform `targets`, given values for `fed`."""

    def __init__(
        self, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Collection[Tensor]
    ) -> None:
        self.fed = frozenset(fed)
        self._live: set[Tensor | Operation] = set()
        self._slots: dict[Tensor, Slot] = {}
        self._mark([*fetches, *targets])
        self._ops: dict[Region | None, list[Operation]] = {}
        for op in sorted((x for x in self._live if isinstance(x, Operation)), key=lambda op: op._id):
            self._ops.setdefault(op.region, []).append(op)
            self._resolve_aliases(op)
        self.random_ops = [op for ops in self._ops.values() for op in ops if op.definition.is_random]
        self.random_index = {op: index for index, op in enumerate(self.random_ops)}

        nodes, _ = self._order(None)
        written = {variable for node in nodes for variable in node.writes}
        results: list[Any] = []
        for fetch in fetches:
            results.append(self.slot(fetch))
            if results[-1] in written:  # Read it in the same executable, before another thread can write it.
                results[-1] = Tensor(fetch.op, fetch.value_index, fetch.static)
                nodes.append(Node(fetch.op, [self.slot(fetch)], [results[-1]]))
                nodes[-1].definition, nodes[-1].attrs = Identity.definition, {"T": nodes[-1].dtypes[0]}
                nodes[-1].constant_inputs = []
        self.block = Block(nodes, results)

    @property
    def live(self) -> Collection[Tensor | Operation]:
        """The ops that run, and the tensors that they compute."""
        return self._live

    def slot(self, tensor: Tensor) -> Slot:
        return self._slots.get(tensor, tensor)

    def is_constant(self, slot: Slot) -> bool:
        return isinstance(slot, Tensor) and slot.op.type == "Const" and slot not in self.fed

    def _mark(self, roots: Iterable[Tensor | Operation]) -> None:
        """Find the live ops and tensors. In a cond or a loop only what the live outputs need is live."""
        pending: list[Any] = list(roots)
        while pending:
            item = pending.pop()
            if item is None or item in self._live or item in self.fed:
                continue
            if isinstance(item, Operation) and item.type == "Placeholder":
                if item.outputs[0] in self.fed:
                    continue
                raise _missing_feed(item)
            self._live.add(item)
            op = item.op if isinstance(item, Tensor) else item
            owner = op.region.owner if op.type == "Parameter" and op.region else op
            if isinstance(item, Tensor):
                pending.append(op)
                if owner is not None and owner.definition.needs:
                    pending += owner.definition.needs(owner, item)
            elif op.definition.needs:
                pending += [*op.definition.needs(op, None), *op.control_inputs]
            else:
                pending += [*_own_inputs(op), *op.control_inputs]
                pending += [result for region in op.regions for result in region.results]

    def _resolve_aliases(self, op: Operation) -> None:
        if not op.outputs or op.outputs[0] in self.fed:
            return
        if op.type in VARIABLE_TYPES:
            self._slots[op.outputs[0]] = op
        elif (op.type == "Identity" or op.outputs[0].dtype.is_ref) and op.inputs[0] in self._slots:
            self._slots[op.outputs[0]] = self._slots[op.inputs[0]]

    def _node(self, op: Operation) -> tuple[Node, list[Operation]]:
        """The node of `op`, and the ops that it waits for."""
        definition, live = op.definition, self._live
        inputs = [x if x in live or x in self.fed else None for x in _own_inputs(op)]
        outputs = [y if y in live and y not in self._slots else None for y in op.outputs]
        node = Node(op, [None if x is None else self.slot(x) for x in inputs], outputs)
        node.idle = op.type in _WITHOUT_WORK or (
            op.type == "Identity" and isinstance(node.inputs[0], Operation)
        )
        if node.idle:
            node.inputs, node.outputs, node.uses, node.reads = [], [], [], {}
        waits = [x.op for x in inputs if x is not None and x not in self.fed] + op.control_inputs
        for position, arg in enumerate(definition.flat_operands(op.attrs)):
            if arg.form in ("Ref", "Handle"):
                variable = node.inputs[position]
                if not isinstance(variable, Operation):
                    problem = f"'{arg.name}' must be a variable, but {op.inputs[position].name} was fed"
                    raise locate(errors.InvalidArgumentError, problem, op)
                node.cells.append(position)
                if definition.writes:
                    node.writes[variable] = None
        for region in op.regions:
            nodes, outer = self._order(region)
            results = region.results
            if region.kind in ("branch", "loop", "replica"):  # Its results line up with the outputs.
                results = [r if y in live else None for r, y in zip(results, op.outputs)]
            body = Block(nodes, [None if r is None else self.slot(r) for r in results], region.parameters)
            node.bodies[region] = body
            node.uses += body.captures
            node.reads |= body.reads
            node.writes |= body.writes
            waits += outer + [
                r.op for r in results if r is not None and r.op.region is not region and r not in self.fed
            ]
        return node, waits

    def _order(self, region: Region | None) -> tuple[list[Node], list[Operation]]:
        """A region's nodes in order, and the outer ops that they wait for.

        Writes come as late as they can, so that a read with no stated order sees the old value.
        """
        nodes: dict[Operation, Node] = {}
        waiting: dict[Node, int] = {}
        followers: dict[Node, list[Node]] = {}
        outer: dict[Operation, None] = {}
        for op in self._ops.get(region, ()):
            node, waits = self._node(op)
            nodes[op], followers[node] = node, []
            for other in dict.fromkeys(waits):
                if other in nodes:
                    node.after.append(nodes[other])
                    followers[nodes[other]].append(node)
                elif is_within(region, other.region):
                    outer[other] = None
            waiting[node] = len(node.after)

        def entry(node: Node) -> tuple[int, int, Node]:
            return (
                (0 if not node.writes else 1 if node.op.type in _PLAIN_ASSIGNMENTS else 2),
                node.op._id,
                node,
            )

        ready = sorted(entry(node) for node, count in waiting.items() if not count)
        ordered = []
        while ready:
            node = heapq.heappop(ready)[2]
            ordered.append(node)
            for follower in followers[node]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    heapq.heappush(ready, entry(follower))
        return ordered, list(outer)


def _own_inputs(op: Operation) -> list[Any]:
    """The inputs, with None for those that are listed only because a region captures them."""
    if not op.definition.region_attrs:
        return op.inputs
    operands = op.definition.flat_operands(op.attrs)
    return [None if arg.name == "captures" else x for arg, x in zip(operands, op.inputs)]


def _missing_feed(op: Operation) -> errors.OpError:
    tensor = op.outputs[0]
    dtype = {"float32": "float", "float64": "double"}.get(tensor.dtype.name, tensor.dtype.name)
    shape = f" and shape {tensor.shape}" if tensor.shape else ""
    problem = f"You must feed a value for placeholder tensor '{op.name}' with dtype {dtype}{shape}"
    return locate(errors.InvalidArgumentError, problem, op)
