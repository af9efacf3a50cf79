"""Compiles a run's device segments for a target, and runs only those whose values later ones need."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Tensor
from graphlift.lowering.compiling import Particulars, TraceFailure, large_constants, trace_segment
from graphlift.lowering.cutting import Place, Segment
from graphlift.lowering.devices import placement
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.failures import locate
from graphlift.lowering.program import Block, Node
from graphlift.lowering.pure import why_on_host
from graphlift.lowering.targets import arithmetic, compilers
from graphlift.lowering.targets.limits import nested, refuse_for_tpu
from graphlift.lowering.tracing import tensorflow_numerics
from graphlift.lowering.values import Values
from graphlift.runtime.plan import Plan
from graphlift.runtime.steps import DeviceStep

_GRADIENT_SCOPE = re.compile(r"(_grad|\bgradients)(_\d+)?/")
"""TensorFlow and graphlift both build an op's gradient in such a scope, so imported graphs have it too."""


def _has_gradient(nodes: Iterable[Node]) -> bool:
    return any(_GRADIENT_SCOPE.search(node.op.name) for node in nested(nodes))


def trains(block: Block) -> bool:
    """Whether a block changes a variable by what it computes from gradients."""
    derived: set[Any] = set()
    for node in block.nodes:
        if not derived.isdisjoint(node.uses) or _has_gradient([node]):
            if node.writes:
                return True
            derived.update(node.outputs)
    return False


class Compiled(NamedTuple):
    """One executable of the run."""

    ops: int
    devices: list[int]
    needs: compilers.Needs
    work: arithmetic.Work
    variable_bytes: int
    """On each of its devices, of the variables that it takes."""
    other_bytes: int
    """Of the session's other variables, which are there too."""


def _bytes(shapes: Iterable[Any], where: Placement) -> int:
    return sum(math.prod(where.for_variable(x.shape).shard_shape(x.shape)) * x.dtype.itemsize for x in shapes)


class Rehearsal:
    """`devices` stand for those of `placement.devices()`, on which all that really runs does so."""

    def __init__(self, plan: Plan, values: Values, devices: Sequence[Any]) -> None:
        self.plan, self._values, self._devices = plan, values, devices
        self.compiled: list[Compiled] = []
        self.on_host: list[Node] = []
        self.ran_gradients = False
        """Whether gradients were really computed, for a host op or a shape that depends on them."""
        self._waiting: dict[Tensor, Segment] = {}
        """The segment that would compute each tensor which has no value, or only a shape."""
        values.random_keys = plan.next_keys()
        block = plan.program.block
        segments = plan.cutter.cut(block.nodes, block.results, {})
        for node in (node for segment in segments if segment.place is Place.HOST for node in segment.nodes):
            if node.bodies and not node.definition.host and self._is_model(node):
                raise self._driven_from_host(node, why_on_host(plan.cutter, node))
        refuse_for_tpu(plan.cutter, [n for s in segments if s.place is not Place.HOST for n in s.nodes])
        self._walk(segments)

    @staticmethod
    def _is_model(node: Node) -> bool:
        """Whether control flow holds a part of the model, and not just input or summaries."""
        if node.op.type == "If":
            return _has_gradient([node]) or any(x.op.type == "Replicate" for x in nested([node]))
        return bool(node.reads) or _has_gradient([node])

    @staticmethod
    def _driven_from_host(node: Node, reason: str) -> errors.OpError:
        problem = f"'{node.op.name}' cannot be compiled for a TPU as a whole: {reason}"
        return locate(errors.UnimplementedError, problem, node.op)

    def _walk(self, segments: list[Segment]) -> None:
        for segment in segments:
            if segment.place is not Place.HOST:
                self._compile(DeviceStep(self.plan, segment))
                continue
            self.on_host += segment.nodes
            self._waiting.update(dict.fromkeys(segment.outputs, segment))
            if not self.compiled:  # It may be there for its effect, such as filling a queue.
                self._run(segment, segment.nodes)

    def _compute(self, slots: Iterable[Any]) -> None:
        """Give tensors their real values."""
        missing = [slot for slot in slots if slot in self._waiting]
        while missing:
            segment, wanted = self._waiting[missing[0]], set(missing)
            self._run(segment, [node for node in segment.nodes if not wanted.isdisjoint(node.outputs)])
            missing = [slot for slot in missing if slot in self._waiting]

    def _run(self, segment: Segment, roots: Iterable[Node]) -> None:
        """Run some nodes of a segment, with those that they wait for."""
        needed = set(roots)
        for node in reversed(segment.order):
            if node in needed:
                needed.update(node.after)
        nodes = [node for node in segment.order if node in needed]
        made = {tensor for node in nodes for tensor in node.outputs}
        self._compute(tensor for node in nodes for tensor in node.uses if tensor not in made)
        self.ran_gradients |= _has_gradient(nodes)
        values, results = Values(self._values), [tensor for tensor in segment.outputs if tensor in made]
        values.random_keys = self._values.random_keys
        for step in self.plan.steps(nodes, results, dict.fromkeys(nodes, segment.place)):
            step.run(values)
        for tensor in results:
            self._values[tensor] = values[tensor]
            self._waiting.pop(tensor, None)

    def _compile(self, step: DeviceStep) -> None:
        plan, segment, values, stored = self.plan, step.segment, self._values, step.store.values
        self._compute([*segment.keys, *(x for x in segment.inputs if x not in values)])
        inputs = [values[tensor] for tensor in segment.inputs]
        here = step.placement or Placement((placement.devices()[0],))
        numbers = [placement.devices().index(device) for device in here.devices]
        there = dataclasses.replace(here, devices=tuple(self._devices[number] for number in numbers))
        variables = {v: stored[v] for v in step.variables if v in stored}
        constants = {tensor: values[tensor] for tensor in large_constants(plan.cutter, segment)}
        options, keys = plan.state.options, step.keys(values)
        try:
            executable, traced = trace_segment(
                plan.cutter, options, segment, Particulars(inputs, keys, variables, constants, there)
            )
        except Uncompilable as reason:
            assert reason.node is not None
            if reason.node.bodies:
                raise self._driven_from_host(reason.node, str(reason)) from None
            places = dict.fromkeys(segment.nodes, segment.place) | {reason.node: Place.HOST}
            return self._walk(plan.cutter.cut(segment.order, segment.outputs, places))
        except TraceFailure as failure:
            raise failure.error from None
        values.update(executable.static_outputs)
        if traced is None:
            return
        values.update(zip(executable.outputs, map(_stand_in, traced.out_info[1])))
        self._waiting.update(dict.fromkeys(executable.outputs, segment))
        with tensorflow_numerics(options):
            needs = compilers.needs(traced, there.devices[0].platform)
        others = (x for v, x in stored.items() if v not in variables and isinstance(x, jax.Array))
        sizes = _bytes(variables.values(), here), _bytes(others, step.store.sharded or here)
        self.compiled.append(
            Compiled(
                len(list(nested(segment.nodes))), numbers, needs, arithmetic.count(traced.jaxpr.jaxpr), *sizes
            )
        )


def _stand_in(spec: Any) -> np.ndarray:
    """An array of the right shape that takes no memory, for later segments to be traced with."""
    return np.broadcast_to(np.zeros((), spec.dtype), spec.shape)
