"""Cuts a block into the fewest segments: runs of nodes for the host, and runs that compile as one.

A cut is needed around a host op, and where a rule needs as a constant what another computes on the device.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from graphlift.formats import errors
from graphlift.frontend.export.calls import ON_HOST
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.shaping import SHAPE_READERS
from graphlift.frontend.ops.control.counters import counter_steps
from graphlift.lowering.devices.placement import local_devices, tower_index
from graphlift.lowering.failures import locate
from graphlift.lowering.program import Block, Node, Program, Slot, dtype_of
from graphlift.lowering.registry import find_rule

_FEW_VALUES = 16
_STATIC_RESULT = SHAPE_READERS | {"IsVariableInitialized", "VarIsInitializedOp"}
_KEEPS_EVERY_VALUE = {"Pack", "ConcatV2", "Reshape", "ExpandDims", "Squeeze"}
MAX_DEPTH = 2000
"""XLA's time on one chain of ops grows faster than its length, so a longer chain is cut."""


class Place(enum.IntEnum):
    """Where a node runs. Segments take these turns, so what is ready on the host comes first."""

    HOST = 0
    DEVICE = 1
    APART = 2
    """On the device, but in executables of their own, as their shapes keep changing."""
    REPLICAS = 3
    TOWER = 4
    """On the device that the op names. Each such device has a turn."""


@dataclass
class Segment:
    place: Place
    tower: int = 0
    nodes: list[Node] = field(default_factory=list)
    order: list[Node] = field(default_factory=list)
    """`nodes`, with the idle ones through which they wait for each other."""
    inputs: list[Tensor] = field(default_factory=list)
    keys: list[Slot] = field(default_factory=list)
    """What the executable is compiled for the value of, and not just for the shape of."""
    outputs: list[Tensor] = field(default_factory=list)
    last_uses: list[Tensor] = field(default_factory=list)
    """What no later segment needs."""


def folds(node: Node, light: bool = False) -> bool:
    """Whether NumPy can compute a node (at little cost, if `light`) that changes nothing."""
    if node.definition.host or node.bodies or node.cells:
        return False
    rule = find_rule(node.definition)
    return rule.light if light else rule.folds


def _has_few_values(node: Node, slot: Slot) -> bool:
    """Whether keying on this operand of `node` is as good as keying on the result."""
    static = (slot.outputs[0] if isinstance(slot, Operation) else slot).static
    if node.op.type == "Max" and node.op.region is None:  # The longest of a batch's lengths.
        return static.size == 1
    keeps = node.definition.shape in (shapes.same_shape, shapes.broadcast_shape)
    return (
        keeps
        or node.op.type in _KEEPS_EVERY_VALUE
        or (static.size is not None and static.size <= _FEW_VALUES)
    )


def _towers(block: Block) -> dict[Node, int]:
    """The device of each node that names one, if several that exist are named. Variables change at home."""
    named = {
        n: i for n in block.nodes if not (n.idle or n.writes) and (i := tower_index(n.op.device)) is not None
    }
    count = len(local_devices()) if named else 0
    towers = {node: index for node, index in named.items() if index < count}
    return towers if len(set(towers.values())) > 1 else {}


class Cutter:
    """Works out, for one program, what must be static while tracing and what must run on the host."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.keys: dict[Node, list[Slot]] = {}
        """The operands that each node needs as NumPy values."""
        self.must_fold: set[Node] = set()
        self.static: set[Slot] = set()
        """The tensors that follow from shapes and constants alone."""
        self.on_host: set[Node] = set()
        self.counter_sized: set[Node] = set()
        """The loops in which a shape follows from the value of a counter."""
        self._analyse(program.block)
        self._towers = _towers(program.block)
        self.folded = self.static.union(y for node in self.must_fold for y in node.outputs if y is not None)
        """The tensors that are NumPy values in the trace that computes them."""

    def _is_static(self, slot: Slot) -> bool:
        return slot in self.static or self.program.is_constant(slot)

    def _needs_host(self, node: Node) -> bool:
        if node.definition.host or ON_HOST in node.op.annotations:
            return True
        typed = [
            x for x in [*node.inputs, *node.outputs] if x is not None and not self.program.is_constant(x)
        ]
        return any(dtype_of(x).on_host for x in typed)

    def _analyse(self, block: Block) -> tuple[list[Slot], bool]:
        """The outer values that a block needs static, and whether it compiles as a whole."""
        nodes = [node for node in block.nodes if not node.idle]
        for node in nodes:
            inputs = [slot for slot in node.inputs if slot is not None]
            if self._needs_host(node):
                self.on_host.add(node)
            elif node.op.type in _STATIC_RESULT or (
                folds(node) and not node.definition.is_random and all(map(self._is_static, inputs))
            ):
                self.static.update(y for y in node.outputs if y is not None)
            self.keys[node] = [slot for i in node.constant_inputs if (slot := node.inputs[i]) is not None]
            for body in node.bodies.values():
                keys, compiles = self._analyse(body)
                counted = [body.parameters.index(key) for key in keys if key in body.parameters]
                if counted:
                    self.counter_sized.add(node)
                    compiles = (
                        compiles and node.op.type == "While" and set(counted) <= set(counter_steps(node.op))
                    )
                self.keys[node] += [key for key in keys if key not in body.parameters]
                self.keys[node] += [x for i in counted if compiles and (x := node.inputs[i]) is not None]
                if not compiles and node.op.type == "Replicate":
                    raise self._not_replicable(node)
                if not compiles or any(inner.op.type == "Replicate" for inner in body.nodes):
                    self.on_host.add(node)

        needed: dict[Slot, None] = {}
        computed_late = False
        for node in reversed(nodes):
            wanted = [y for y in node.outputs if y in needed]
            inputs = [slot for slot in node.inputs if slot is not None]
            if node in self.on_host:
                self.keys[node] = []
            elif wanted and node.op.type not in _STATIC_RESULT:
                narrow = all(self._is_static(x) or _has_few_values(node, x) for x in inputs)
                if folds(node) and not node.definition.is_random and narrow:
                    self.must_fold.add(node)
                    self.keys[node] = inputs
                else:
                    computed_late = True
            for tensor in wanted:
                del needed[tensor]
            needed.update(dict.fromkeys(self.keys[node]))
        changing = any(slot in block.writes for slot in needed)
        return list(needed), not (computed_late or changing or any(node in self.on_host for node in nodes))

    def _not_replicable(self, node: Node) -> errors.OpError:
        while inner := [n for body in node.bodies.values() for n in body.nodes if n in self.on_host]:
            node = inner[0]
        reason = "a shape in it depends on data" if node.bodies else "it needs the host"
        problem = f"{node.op.type} cannot run in a replicated computation, as on a TPU: {reason}"
        return locate(errors.InvalidArgumentError, problem, node.op)

    def _place(self, node: Node, forced: Mapping[Node, Place]) -> Place:
        if node.op.type == "Replicate":
            return Place.REPLICAS
        usual = Place.HOST if node in self.on_host else Place.TOWER if node in self._towers else Place.DEVICE
        return forced.get(node, usual)

    def _pulled_to_host(self, nodes: Sequence[Node], places: dict[Node, Place]) -> list[Node]:
        """Light nodes between the feeds and the host, which would else need an executable of their own."""
        on_device: set[Tensor | None] = set()
        able = set()
        for node in nodes:
            ready = not node.reads and not on_device.intersection(node.uses)
            if not node.idle and places[node] is not Place.HOST:
                if ready and folds(node, light=True):
                    able.add(node)
                else:
                    on_device.update(node.outputs)
        wanted: set[Slot] = set()
        pulled = []
        for node in reversed([node for node in nodes if not node.idle]):
            keyed = any(y in wanted for y in node.outputs) and node in able
            if keyed:
                pulled.append(node)
            if keyed or places[node] is Place.HOST:
                wanted.update(node.uses)
            else:
                wanted.update(x for x in self.keys.get(node, ()) if x not in self.folded)
        return pulled

    def cut(
        self, nodes: Sequence[Node], results: Collection[Slot | None], forced: Mapping[Node, Place]
    ) -> list[Segment]:
        """Segments that run `nodes` and leave `results` behind. `forced` overrides where nodes run."""
        places = {node: self._place(node, forced) for node in nodes}
        places.update(dict.fromkeys(self._pulled_to_host(nodes, places), Place.HOST))
        by_stage: dict[int, Segment] = {}
        turns = len(Place) + max(self._towers.values(), default=0)
        for node, stage in self._stages(nodes, places, turns).items():
            place = Place(min(stage % turns, Place.TOWER))
            segment = by_stage.setdefault(stage, Segment(place, stage % turns - place))
            segment.order.append(node)
            if not node.idle:
                segment.nodes.append(node)
        segments = [by_stage[stage] for stage in sorted(by_stage) if by_stage[stage].nodes]

        made = {tensor for node in nodes for tensor in node.outputs}
        later = set(results)
        for segment in reversed(segments):
            own = {tensor: None for node in segment.nodes for tensor in node.outputs if tensor is not None}
            keys = self._outer((slot for node in segment.nodes for slot in self.keys.get(node, ())), own)
            uses = self._outer((tensor for node in segment.nodes for tensor in node.uses), own)
            segment.keys = list(keys)
            segment.inputs = [tensor for tensor in uses if tensor not in keys]
            segment.outputs = [tensor for tensor in own if tensor in later]
            segment.last_uses = [tensor for tensor in uses if tensor not in later and tensor in made]
            later.update(uses)
        return segments

    def _outer(self, slots: Iterable[Slot], own: Collection[Tensor]) -> dict:
        return {slot: None for slot in slots if slot not in own and not self.program.is_constant(slot)}

    def _stages(self, nodes: Sequence[Node], places: dict[Node, Place], turns: int) -> dict[Node, int]:
        """The earliest turn at which each node can run. A turn's number, modulo `turns`, gives its Place."""
        stages: dict[Node, int] = {}
        depths: dict[Node, int] = {}
        written: dict[Operation, int] = {}
        touched: dict[Operation, int] = {}
        made: dict[Slot | None, int] = {}
        latest_on_device = 0
        for node in nodes:
            earlier = [other for other in node.after if other in stages]
            bounds = [stages[other] for other in earlier] + [written.get(v, 0) for v in node.reads]
            for slot in self.keys.get(node, ()) if places[node] is not Place.HOST else ():
                source = written.get(slot) if isinstance(slot, Operation) else made.get(slot)
                if source is not None and slot not in self.folded:
                    bounds.append(source + 1)
            if node.writes:  # After every earlier check, so that a failed run changes as little as it can.
                bounds += [latest_on_device, *(touched.get(v, 0) for v in node.writes)]
            stage = max(bounds, default=0)
            if not node.idle:
                tower = self._towers[node] if places[node] is Place.TOWER else 0
                stage += (places[node] + tower - stage) % turns
            depth = max((depths[other] for other in earlier if stages[other] == stage), default=0) + (
                not node.idle
            )
            if depth > MAX_DEPTH and places[node] is not Place.HOST:
                stage, depth = stage + turns, 1
            stages[node], depths[node] = stage, depth
            made.update(dict.fromkeys(node.outputs, stage))
            written.update(dict.fromkeys(node.writes, stage))
            touched.update({v: max(stage, touched.get(v, 0)) for v in node.reads})
            if not node.idle and places[node] is not Place.HOST:
                latest_on_device = max(latest_on_device, stage)
        return stages
