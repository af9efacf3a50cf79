"""Calls a Python function once for each kind of arguments, and copies its ops for the later calls."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.functions.effects import Effects
from graphlift.frontend.graph.composites import convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.copying import Copies, copy_ops, with_bodies
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.basics import no_op, with_dependencies


def _as_result(value: Any) -> Any:
    if isinstance(value, Operation):
        return with_dependencies([value], constant(True))
    if value is None or hasattr(value, "_components"):
        return value
    try:
        return convert_to_tensor_or_composite(value)
    except (TypeError, ValueError):
        raise TypeError(f"Functions must return zero or more Tensors, but found {value!r}") from None


@contextlib.contextmanager
def _entered(graph: Graph, arguments: Sequence[Tensor], shapes: Sequence[Shape]) -> Iterator[list[Any]]:
    """Gives the op that starts a call, and then the parameters, which hide any value known of an argument."""
    effects = graph.scopes.function or Effects()
    parameters = [identity(x, "argument") for x in arguments]
    for parameter, shape in zip(parameters, shapes):
        parameter.static.shape, parameter.static.known = shape, None
    effects.order(start := no_op("start"))
    effects.seen.add(start)
    with graph.scopes.changed(function=effects, function_name=graph.scopes.name, control_inputs=()):
        yield [start, *parameters]


class _Trace:
    """The ops of a first call."""

    def __init__(self, graph: Graph, body: Callable[[list[Tensor]], Any], inputs: list[Any]) -> None:
        effects, region, first = graph.scopes.function, graph.scopes.region, graph.version
        self.inputs, self.calls = inputs, 1
        self.structure = nest.map_structure(_as_result, body(inputs[1:]))
        self.end = no_op("end")
        effects.order(self.end)
        with graph.control_dependencies([self.end]):
            self.results = [
                None if y is None else identity(y)
                for y in nest.flatten(self.structure, expand_composites=True)
            ]
        # Variables, and whatever else is built under `init_scope`, are shared by all calls.
        self.ops: list[Operation] = []
        own = {getattr(x, "op", x) for x in inputs}
        for op in graph.operations_since(first):
            follows = not own.isdisjoint([*op.control_inputs, *(x.op for x in op.inputs)])
            if op in effects.seen:
                is_own = follows or op.type not in ("Const", "Placeholder")
            else:
                is_own = follows and not op.definition.writes
            if is_own and op.region is region:
                self.ops.append(op)
                own.add(op)

    def outputs(self, copies: Copies) -> Any:
        if self.structure is None:
            return copies.get(self.end, self.end)
        results = [copies.get(y, y) for y in self.results]
        return nest.pack_sequence_as(self.structure, results, expand_composites=True)


class Traces:
    """The calls of one function."""

    def call(
        self,
        name: str,
        key: Hashable,
        body: Callable[[list[Tensor]], Any],
        arguments: Sequence[Tensor],
        shapes: Sequence[Shape],
    ) -> Any:
        """The results of `body(parameters)`, or the op that runs it if it returns None.

        The parameters have `shapes`. `body` is called only if no earlier call had this key and these shapes.
        """
        graph = get_default_graph()
        traces = graph.attachments.setdefault(self, {})
        key = key, tuple(shapes), tuple(x.dtype.base_dtype for x in arguments)
        with name_scope(name), _entered(graph, arguments, shapes) as inputs:
            copies: Copies = {}
            if trace := traces.get(key):
                copies.update(zip(trace.inputs, inputs))
                copy_ops(trace.ops, copies, trace.calls << 32)
                trace.calls += 1
            else:
                trace = _Trace(graph, body, inputs)
                # A custom gradient is a closure over the tensors of one call.
                if not any("_custom_gradient" in op.annotations for op in with_bodies(trace.ops)):
                    traces[key] = trace
            return trace.outputs(copies)
