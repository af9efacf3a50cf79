"""The steps of a plan: a run of host nodes, and a compiled segment with its cache of executables."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering import timeline
from graphlift.lowering.compiling import Executable, Particulars, TraceFailure, large_constants
from graphlift.lowering.cutting import Place, Segment, folds
from graphlift.lowering.devices.placement import Placement, local_devices, on_default_device
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.executables import compile_segment
from graphlift.lowering.failures import locate, raise_if_failed
from graphlift.lowering.program import Node
from graphlift.lowering.values import Opaque, Values
from graphlift.runtime.changing_shapes import ChangingShapes
from graphlift.runtime.compile_reasons import CompileReasons, fingerprint
from graphlift.runtime.hosts import lockstep, meetings
from graphlift.runtime.interpreter import Interpreter
from graphlift.runtime.small_steps import SmallStep, small_step
from graphlift.runtime.store import SignalsHeld

if TYPE_CHECKING:
    from graphlift.runtime.plan import Plan

MAX_EXECUTABLES = 64
"""How many shapes one segment keeps compiled; the least recently used goes first."""
COMPILES_BEFORE_SPLITTING = 3


class HostStep:
    """Interprets its nodes, and lets each value go after its last use."""

    def __init__(self, plan: Plan, segment: Segment) -> None:
        self.plan, self.segment = plan, segment
        short_lived = {t for node in segment.nodes for t in node.outputs}.difference(segment.outputs)
        short_lived.update(segment.last_uses)
        last_user = {t: node for node in segment.nodes for t in node.uses if t in short_lived}
        self._spent: dict[Node, list[Any]] = {node: [] for node in segment.nodes}
        for tensor, node in last_user.items():
            self._spent[node].append(tensor)

    def run(self, values: Values) -> None:
        interpreter = Interpreter(self.plan)
        with np.errstate(all="ignore"):
            for node, spent in self._spent.items():
                with timeline.span("host", node.op.type):
                    interpreter.run(node, values)
                for tensor in spent:
                    values.pop(tensor, None)

    def describe(self) -> list[str]:
        return ["host: " + " ".join(node.op.name for node in self.segment.nodes)]


class DeviceStep:
    """Runs a segment as one executable, or as smaller steps where that cannot be or would not pay."""

    def __init__(self, plan: Plan, segment: Segment) -> None:
        self.plan, self.segment = plan, segment
        self.store = plan.state.variables
        self.variables = list({variable: None for node in segment.nodes for variable in node.reads})
        self.placement = self._placement()
        self._is_joint = bool(self.placement and self.placement.processes > 1)
        if self._is_joint:  # Every process must run the same executable, whatever each one fetches.
            segment.outputs = [y for node in segment.nodes for y in node.outputs if y is not None]
        self.compiles = 0
        self._cache: collections.OrderedDict[Any, Executable | Sequence[Step | SmallStep]] = (
            collections.OrderedDict()
        )
        self._small: dict[Any, SmallStep] = {}
        """A way past the cache and its lock, by the shapes of the inputs."""
        self._layout = -1
        self._variable_shapes = ""
        self._constants: dict[Any, Any] | None = None
        self._first_signatures: list[int] = []
        self._reasons = CompileReasons(segment)
        may_pad = not self.placement and plan.state.options.applies("changing-shapes")
        self._changing = ChangingShapes(self._compile) if may_pad else None
        self._varying: set[Node] = set()
        self._splits: dict[frozenset[tuple[Node, Place]], list[Step]] = {}

    def _placement(self) -> Placement | None:
        segment, sharded = self.segment, self.store.sharded
        if segment.place is Place.TOWER:
            return Placement((local_devices()[segment.tower],))
        if segment.place is Place.REPLICAS:
            return sharded or Placement.for_replicas(math.gcd(*(n.attrs["replicas"] for n in segment.nodes)))
        return sharded if self.variables else None

    def run(self, values: Values, waits: list[Callable[[], None]] | None = None) -> None:
        """Run the segment; or, given `waits`, start it, and add to them the wait for its end."""
        segment = self.segment
        inputs = [values[tensor] for tensor in segment.inputs]
        shapes = tuple([x.shape for x in inputs])
        small = self._small.get(shapes)
        if small is None:
            with timeline.span("device"):
                self._dispatch(inputs, shapes, values, waits)
        else:
            small.run(values)
        for tensor in segment.last_uses:
            values.pop(tensor, None)

    def _dispatch(self, inputs: list[Any], shapes: tuple[Any, ...], values: Values, waits: Any) -> None:
        segment, store = self.segment, self.store
        prepared: dict[Any, Any] = {}
        while True:
            with store.lock:
                if self._layout != store.layout:
                    found = (store.values.get(variable) for variable in self.variables)
                    # A string keeps its hash, which a tuple of hundreds of shapes would not.
                    self._variable_shapes = repr([None if x is None else x.shape for x in found])
                    self._layout = store.layout
                keys = self.keys(values) if segment.keys else {}
                key = (shapes, self._variable_shapes, *map(fingerprint, keys.values()))
                if (entry := self._cache.get(key)) is not None:
                    self._cache.move_to_end(key)
                elif (entry := prepared.get(key)) is None:
                    variables = {v: store.values[v] for v in self.variables if v in store.values}
                if entry is not None:
                    if isinstance(entry, Executable):
                        launched = self._launch(entry, inputs, values)
                    break
            small = None if self.plan.state.options.compile_all else small_step(self.plan, segment, values)
            if small and not segment.keys and len(self._small) < MAX_EXECUTABLES:
                self._small[shapes] = small
            entry = prepared[key] = [small] if small else self._prepare(inputs, keys, variables, values)
            if isinstance(entry, Executable) and entry.padded:  # Hundreds of these would crowd the rest out.
                continue
            with store.lock:
                self._cache[key] = entry
                if len(self._cache) > MAX_EXECUTABLES:
                    self._cache.popitem(last=False)
        if isinstance(entry, Executable):
            outputs, report = launched
            if waits is None:
                self._wait(entry, outputs, report)
            else:
                waits.append(functools.partial(self._wait, entry, outputs, report))
            if self.placement:
                with jax.enable_x64():
                    outputs = list(map(on_default_device, outputs))
            values.update(zip(entry.outputs, entry.trim(outputs) if entry.trim else outputs))
            values.update(entry.static_outputs)
        else:
            for step in entry:
                step.run(values)

    def keys(self, values: Values) -> dict[Any, Any]:
        """The values that an executable is compiled for."""
        found = (
            (k, self.store.copy(k) if isinstance(k, Operation) else values[k]) for k in self.segment.keys
        )
        return {k: x if x is None or isinstance(x, Opaque) else np.array(x) for k, x in found}

    def _launch(self, executable: Executable, inputs: list[Any], values: Values) -> tuple[list[Any], Any]:
        """Take the variables, dispatch, and put them back. The caller holds the lock."""
        if executable.call is None:
            return [], None
        if executable.opaque_inputs:
            inputs = [None if isinstance(x, Opaque) else x for x in inputs]
        if self._is_joint and self.placement:
            lockstep.enter_step(self.store, self.segment, self.placement, executable, inputs)
        stored = self.store.values
        written, read = [stored[v] for v in executable.written], [stored[v] for v in executable.read]
        arguments = written, read, inputs, executable.constants, values.random_keys
        try:
            with jax.enable_x64():
                if self.placement or self.store.is_spread:
                    arguments = self._placed(executable, arguments)
                if not written:
                    return executable.call(*arguments)[1:]
                with SignalsHeld():
                    written, *rest = executable.call(*arguments)
                    stored.update(zip(executable.written, written))
        except jax.errors.JaxRuntimeError as error:
            raise self._device_error(error, executable.written) from None
        return rest[0], rest[1]

    def _placed(self, executable: Executable, arguments: tuple[Any, ...]) -> Any:
        """The arguments on this step's devices. A tower borrows the variables; any other step keeps them."""
        placement, specs = self.placement, executable.specs
        if placement is None:
            return jax.tree.map(on_default_device, arguments)
        if self.segment.place is not Place.TOWER:
            groups = zip((executable.written, executable.read), specs)
            arguments = *(self.store.spread(group, placement, own) for group, own in groups), *arguments[2:]
        return jax.tree.map(lambda x, spec: placement.put(x, spec.sharding), arguments, specs)

    def _wait(self, executable: Executable, outputs: list[Any], report: Any) -> None:
        """Wait for the step, which may still be reading the caller's arrays, and raise what it reports."""
        try:
            if report is not None:
                raise_if_failed(report, executable.checks)
            elif outputs:
                outputs[0].block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            raise self._device_error(error, executable.written) from None

    def _device_error(self, error: Exception, written: list[Operation]) -> errors.OpError:
        lost = ", ".join(variable.name for variable in self.store.drop_lost(written))
        if self._is_joint and "RESOURCE_EXHAUSTED" not in str(error):
            return meetings.lost_contact(error)
        kind = errors.ResourceExhaustedError if "RESOURCE_EXHAUSTED" in str(error) else errors.InternalError
        return kind(
            None, None, str(error) + (lost and f"\nThese variables were lost, and must be restored: {lost}")
        )

    def _prepare(
        self, inputs: list[Any], keys: dict[Any, Any], variables: dict[Operation, Any], values: Values
    ) -> Executable | list[Step]:
        nodes, plan, where = self.segment.nodes, self.plan, self.placement
        initializing = [node for node in nodes if any(v not in variables for v in node.writes)]
        held = {t for t, x in zip(self.segment.inputs, inputs) if isinstance(x, Opaque) and not x.is_static}
        is_whole = self.segment.place is Place.REPLICAS  # No part of it can move to the host.
        if (initializing or held) and not is_whole:
            return self._split(initializing + [n for n in nodes if not held.isdisjoint(n.uses)], Place.HOST)
        varying = self._varying if self.compiles >= COMPILES_BEFORE_SPLITTING else set()
        if varying and all(folds(node, light=not _may_grow(node)) for node in varying):
            return self._split(varying, Place.HOST)
        if self._constants is None:
            with jax.enable_x64():
                found = {t: values[t] for t in large_constants(plan.cutter, self.segment)}
                put = functools.partial(where.put, sharding=where.whole) if where else jax.device_put
                self._constants = {tensor: put(value) for tensor, value in found.items()}
        given = Particulars(inputs, keys, variables, self._constants, where)
        try:
            if padded := self._changing and self._changing.executable(given):
                return padded
            if varying and self.segment.place is Place.DEVICE and len(varying) < len(nodes) // 4:
                return self._split(varying, Place.APART)
            executable = self._compile(given)
        except Uncompilable as reason:
            assert reason.node is not None
            if is_whole:
                problem = f"A replicated computation must compile as a whole, and a part does not: {reason}"
                raise locate(errors.InvalidArgumentError, problem, reason.node.op) from None
            return self._split([reason.node], Place.HOST)
        except TraceFailure as failure:
            self._run_ancestors(failure.node, values)
            raise failure.error from failure.error.__cause__
        except jax.errors.JaxRuntimeError as error:
            raise self._device_error(error, []) from None
        first = self._first_signatures = self._first_signatures or executable.signatures
        self._varying.update(node for node, a, b in zip(nodes, first, executable.signatures) if a != b)
        return executable

    def _compile(self, given: Particulars) -> Executable:
        with timeline.span("preparing", self._reasons.explain(given) if timeline.LISTENERS else ""):
            executable = compile_segment(self.plan.cutter, self.plan.state.options, self.segment, given)
        self.compiles += 1
        return executable

    def _split(self, moved: Any, place: Place) -> list[Step]:
        places = dict.fromkeys(self.segment.nodes, self.segment.place) | dict.fromkeys(moved, place)
        key = frozenset(places.items())
        if key not in self._splits:
            self._splits[key] = self.plan.steps(self.segment.order, self.segment.outputs, places)
        return self._splits[key]

    def _run_ancestors(self, failed: Node, values: Values) -> None:
        """Perform the writes and assertions that a node which cannot run was waiting for."""
        ancestors, order = set(failed.after), self.segment.order
        for node in reversed(order):
            if node in ancestors:
                ancestors.update(node.after)
        nodes = [node for node in order if node in ancestors]
        if any(node.writes or node.op.type == "Assert" for node in nodes):
            for step in self.plan.steps(nodes, [], {}):
                step.run(values)

    def describe(self) -> list[str]:
        where = f" {' '.join(str(device.id) for device in self.placement.devices)}" if self.placement else ""
        lines = [f"device{where}: {len(self.segment.nodes)} ops, compiled {self.compiles} times"]
        lines += [f"  run in NumPy for {len(self._small)} small shapes"] * bool(self._small)
        if self._changing and self._changing.runs:
            lines.append(f"  padded in {self._changing.runs} runs")
        for steps in self._splits.values():
            lines += ["  split into:", *(f"    {line}" for step in steps for line in step.describe())]
        return lines


class TowerSteps:
    """Steps on different devices, all of which start before any is waited for."""

    def __init__(self, steps: list[DeviceStep]) -> None:
        self.steps = steps

    def run(self, values: Values) -> None:
        waits: list[Callable[[], None]] = []
        for step in self.steps:
            step.run(values, waits)
        for wait in waits:
            wait()

    def describe(self) -> list[str]:
        return [line for step in self.steps for line in step.describe()]


Step = HostStep | DeviceStep | TowerSteps


def _may_grow(node: Node) -> bool:
    """Whether a node, such as the product of a query and a cache, may get a new shape at each turn."""
    return node.op.region is not None and node.op.region.kind == "loop" and not node.reads
