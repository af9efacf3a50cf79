"""Adds the fetches of hooks to a step in such a way that the step is compiled once.

Each set of fetches is a plan and a compile, and hooks ask for different things at different steps. So a small
value that costs next to nothing rides along with every step from the first time that a hook asks for it, and
summaries of such values are made afterwards, on the host. Whatever has an effect, or a real cost, is fetched
only when it is asked for.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.state import VARIABLE_TYPES
from graphlift.lowering.program import Program
from graphlift.runtime import exchange

MAX_RIDERS = 64
MAX_RIDER_SIZE = 16
_MAX_ROUTES = 256
_SUMMARIES = frozenset(["ScalarSummary", "HistogramSummary", "TensorSummaryV2", "MergeSummary"])
# These take time in proportion to values that the step computes anyway, and no value makes them fail.
_CHEAP_TYPES = """Const Identity ReadVariableOp StopGradient Cast Shape Size ExpandDims Add AddV2 AddN Sub Mul
    RealDiv DivNoNan Neg Abs Square Sqrt Exp Log Cos Floor Ceil Round Maximum Minimum Equal NotEqual Less
    LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot Select SelectV2 Sigmoid Softmax Sum Mean
    Max Min ArgMax ArgMin L2Loss"""
_CHEAP = frozenset(_CHEAP_TYPES.split())
_RESHAPING = ("Reshape", "Squeeze", "Pack")


def _is_harmless(op: Operation) -> bool:
    """Whether running an op in steps that do not need it can neither fail them nor compile them again."""
    if any(op.inputs[index].static.value is None for index in op.constant_inputs()):
        return False
    if op.type in _RESHAPING:  # It may count on a batch size that the last batch lacks.
        return all(x.shape.is_fully_defined() for x in op.inputs)
    return op.type in _CHEAP


def _is_small(tensor: Tensor) -> bool:
    size = tensor.shape.num_elements()
    return size is not None and size <= MAX_RIDER_SIZE


class _Route(NamedTuple):
    """How one request of the hooks is met."""

    pack: Callable[[list[Any]], Any]
    tensors: list[Tensor]
    direct: list[Tensor | Operation]
    """What has to be added to the step."""
    summaries: list[Tensor]
    sources: list[Tensor]
    """The riders that the summaries are made from."""


class Step:
    """The runs of one caller's fetches and feed keys, with whatever hooks add to them."""

    def __init__(self, graph: Graph, fetches: Any, feed_keys: tuple[Any, ...]) -> None:
        self._graph = graph
        self._own = exchange.Fetches(graph, fetches)
        self._fed = {tensor for key in feed_keys for tensor in exchange.feed_tensors(graph, key)}
        self._riders: tuple[Tensor, ...] = ()
        self._routes: dict[Any, _Route] = {}

    @functools.cached_property
    def _computed(self) -> set[Any]:
        """The tensors that the step has at hand, and the ops that it performs."""
        nodes = Program(self._own.tensors, self._own.targets, self._fed).block.nodes
        return self._fed.union((node.op for node in nodes), (y for node in nodes for y in node.outputs))

    def _can_ride(self, tensor: Tensor) -> bool:
        if not _is_small(tensor) or not self._graph.is_feedable(tensor) or tensor.dtype.on_host:
            return False
        pending, seen = [tensor], set()
        while pending:
            value = pending.pop()
            op = value.op
            if value in seen or value in self._own.tensors or value in self._fed:
                continue
            seen.add(value)
            if op.type in VARIABLE_TYPES:
                if not (_is_small(value) or op in self._computed):
                    return False
            elif (value if op.regions else op) not in self._computed:
                if not _is_harmless(op) or not self._computed.issuperset(op.control_inputs):
                    return False
                pending += op.inputs
        return True

    def _sources(self, tensor: Tensor) -> list[Tensor]:
        """What a summary is made from, constants aside; any other tensor is its own source."""
        op = tensor.op
        if op.type not in _SUMMARIES or op.control_inputs or tensor in self._fed:
            return [tensor]
        inputs = [x for x in op.inputs if x.op.type != "Const" or x in self._fed]
        return [source for x in inputs for source in self._sources(x)]

    def _route(self, requested: Any) -> _Route:
        wanted = exchange.Fetches(self._graph, requested)
        route = _Route(wanted.pack, wanted.tensors, list(wanted.targets), [], [])
        for tensor in wanted.tensors:
            sources = self._sources(tensor)
            riders = tuple(dict.fromkeys([*self._riders, *sources]))
            if len(riders) > MAX_RIDERS or not all(map(self._can_ride, sources)):
                route.direct.append(tensor)
                continue
            self._riders = riders
            if sources != [tensor]:
                route.summaries.append(tensor)
                route.sources.extend(sources)
        return route

    def run(self, session: Any, fetches: Any, requested: Any, feeds: Any, **options: Any) -> tuple[Any, Any]:
        """The values of the caller's `fetches`, and those of what the hooks have `requested`."""
        key = exchange.structure_key(requested)
        if (route := self._routes.get(key)) is None:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            route = self._routes[key] = self._route(requested)
        added = (*self._riders, *route.direct)
        results, values = session.run((fetches, added), feeds, **options)
        known = dict(zip(added, values))
        if route.summaries:
            made = session.run(route.summaries, {source: known[source] for source in route.sources})
            known.update(zip(route.summaries, made))
        return results, route.pack([known[tensor] for tensor in route.tensors])
