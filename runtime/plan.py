"""Plan: the steps for one set of fetches and feeds, made once and run many times."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import MAX_DEPTH, Cutter, Place, folds
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.options import Options
from graphlift.lowering.program import Block, Node, Program, Slot
from graphlift.lowering.randomness import Streams
from graphlift.lowering.values import Values, kept
from graphlift.runtime.hosts import lockstep
from graphlift.runtime.interpreter import Accepted, Interpreter
from graphlift.runtime.steps import DeviceStep, HostStep, Step, TowerSteps
from graphlift.runtime.store import VariableStore

HUGE_PLAN = 30_000
RUNS_BEFORE_COMPILING_HUGE_PLANS = 3
"""Compiling that many ops takes as long as many interpreted runs, so it waits for the plan's reuse."""
WATCHERS: list[Callable[[Plan, Values], None]] = []
"""Each is shown every run, with its feeds, before it starts."""


@dataclass
class State:
    """All that a session holds between runs."""

    options: Options
    variables: VariableStore = field(init=False)
    streams: Streams = field(default_factory=Streams)
    resources: dict[Any, Any] = field(default_factory=dict)
    """What host kernels keep. An entry that has a `close` method is closed with the session."""

    def __post_init__(self) -> None:
        self.variables = VariableStore(Placement.sharded() if self.options.shard_variables else None)


def _is_huge(block: Block) -> bool:
    depths: dict[Node, int] = {}
    for node in block.nodes:
        depths[node] = max((depths[other] for other in node.after), default=0) + (not node.idle)
    return len(depths) > HUGE_PLAN or max(depths.values(), default=0) > MAX_DEPTH


def _only_loads_variables(block: Block) -> bool:
    """Whether a block initializes variables or copies values into them, which does not repay a compile."""
    writers = [node for node in block.nodes if node.writes]
    if not writers or any(node.definition.rule != "Assign" for node in writers):
        return False
    ops = [node.op for node in writers]
    if all(op.name == f"{op.inputs[0].op.name}/Assign" or "_initializer" in op.annotations for op in ops):
        return True
    sources = [node for node in block.nodes if not node.idle and not node.writes]
    copies_variables = any(isinstance(node.inputs[1], Operation) for node in writers)
    return not copies_variables and all(
        node.definition.host or node.op.type == "Identity" for node in sources
    )


def _better_on_host(owner: Node, block: Block) -> list[Node]:
    """The nodes of a host-driven body for which NumPy beats a dispatch."""
    nodes = [node for node in block.nodes if not node.idle]
    if owner.definition.host:  # The function of a dataset, which sees one small element at a time.
        return [node for node in nodes if folds(node)]
    # A loop's counters, and the writes to a TensorArray, each of which would copy the whole array.
    chosen, on_device = [], set[Any]()
    for node in nodes:
        counts = all(
            y.static.shape == () and not y.dtype.is_inexact for y in node.op.outputs + node.op.inputs
        )
        writes_array = node.op.type in ("TensorArrayWrite", "TensorArrayMark")
        if writes_array or (counts and folds(node) and on_device.isdisjoint(node.uses)):
            chosen.append(node)
        else:
            on_device.update(node.outputs)
    return chosen


class Plan:
    """Computes `fetches` and performs `targets` in a session's state, given values for `fed`."""

    def __init__(
        self, state: State, fetches: Sequence[Tensor], targets: Sequence[Operation], fed: Collection[Tensor]
    ) -> None:
        self.state = state
        self.program = Program(fetches, targets, fed)
        self._joint = lockstep.joint_placement(self.program.block)
        self.cutter = Cutter(self.program)
        self.next_keys = state.streams.source(self.program.random_ops)
        block = self.program.block
        self._interpreted = state.options.interpret or _only_loads_variables(block)
        self.accepted: dict[Node, Accepted] = {}
        self._steps = self.steps(block.nodes, block.results, {})
        self._uncompiled_runs = RUNS_BEFORE_COMPILING_HUGE_PLANS if _is_huge(block) else 0
        self._bodies: dict[Block, list[Step]] = {}

    def steps(
        self, nodes: Sequence[Node], results: Collection[Slot | None], forced: Mapping[Node, Place]
    ) -> list[Step]:
        """The steps that run some of this plan's nodes."""
        if self._interpreted:
            forced = dict.fromkeys(nodes, Place.HOST)
        segments = self.cutter.cut(nodes, results, forced)
        steps: list[Step] = []
        for place, group in itertools.groupby(segments, lambda segment: segment.place):
            if place is Place.TOWER:
                steps.append(TowerSteps([DeviceStep(self, segment) for segment in group]))
            else:
                steps += [
                    (HostStep if place is Place.HOST else DeviceStep)(self, segment) for segment in group
                ]
        return steps

    def run(self, values: Values) -> list[Any]:
        """The fetches, as arrays that may be shared. `values` holds the feeds."""
        for watcher in WATCHERS:
            watcher(self, values)
        if self._joint and not self.state.variables.is_shared:
            lockstep.share_variables(self.state.variables, self._joint)
        values.random_keys = self.next_keys()
        block, steps = self.program.block, self._steps
        if self._uncompiled_runs > 0:
            self._uncompiled_runs -= 1
            steps = self.steps(block.nodes, block.results, dict.fromkeys(block.nodes, Place.HOST))
        return self.finish(steps, block, values)

    def finish(self, steps: list[Step], block: Block, values: Values) -> list[Any]:
        for step in steps:
            step.run(values)
        return [
            values[slot] if type(slot) is Tensor else slot and Interpreter(self).read(slot)  # type: ignore[arg-type]
            for slot in block.results
        ]

    def body(self, node: Node, block: Block, outer: Values) -> Body:
        """A region of a host node, bound to the values that it captures."""
        if block not in self._bodies:
            self._bodies[block] = self.steps(
                block.nodes, block.results, dict.fromkeys(_better_on_host(node, block), Place.HOST)
            )
        if node.definition.host:  # A dataset's function is called long after this run.
            outer.update({tensor: kept(outer[tensor]) for tensor in block.captures if tensor in outer})
        return Body(self, self._bodies[block], block, outer)

    def describe(self) -> str:
        """A line for each step."""
        lines = [line for step in self._steps for line in step.describe()]
        for steps in self._bodies.values():
            lines += [
                "body driven from the host:",
                *(f"  {line}" for step in steps for line in step.describe()),
            ]
        return "\n".join(lines)


class Body:
    """A region as a host kernel sees it: a function from parameters to results, for any thread to call."""

    def __init__(self, plan: Plan, steps: list[Step], block: Block, outer: Values) -> None:
        self.plan, self.block = plan, block
        self.random_keys = outer.random_keys
        """The keys of the run that bound it."""
        self._steps = steps
        self._captured = {tensor: outer[tensor] for tensor in block.captures if tensor in outer}

    def __call__(self, *arguments: Any, random_keys: Any = None) -> list[Any]:
        """Run the body; with new random keys unless some are given. Results may be JAX arrays."""
        values = Values(self._captured)
        values.update(zip(self.block.parameters, arguments))
        values.random_keys = self.plan.next_keys() if random_keys is None else random_keys
        return self.plan.finish(self._steps, self.block, values)
