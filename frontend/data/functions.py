"""Builds a user's function of elements into a region."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.data import nest, specs
from graphlift.frontend.data.specs import DatasetSpec, TensorSpec
from graphlift.frontend.dtypes import DType, variant
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.ops.control.basics import with_dependencies


def _chain_effects(region: Region) -> Operation | None:
    """Make each op wait for the last effect before it, and return the last of all.

    Unlike the rest of a graph, a dataset's function performs its assertions and writes, in the order in which
    they were built, whether or not a result depends on them.
    """
    last = None
    for op in region.ops:
        if last is not None and last not in op.control_inputs:
            op.control_inputs = [*op.control_inputs, last]
        is_dataset = op.type.endswith("Dataset") and op.outputs[0].dtype is variant
        if op.definition.writes or op.type == "Assert" or (op.definition.stateful and not is_dataset):
            last = op
    return last


class Function:
    """A region that takes an element of `spec`, and the spec of what it returns.

    A plain tuple is spread over the function's parameters, and a list that it returns counts as a tuple.
    """

    def __init__(self, graph: Graph, function: Callable[..., Any], spec: Any, label: str) -> None:
        self.region = region = Region(graph)
        self.label = label
        with graph.as_default(), graph.building(region), graph.name_scope(f"Dataset_{label}"):
            parameters = [region.add_parameter(part._carrier(), "args") for part in nest.flatten(spec)]
            element = specs.from_tensors(spec, parameters)
            returned = function(*element) if type(element) is tuple else function(element)
            if returned is None:
                raise TypeError(f"Unsupported return value from function passed to Dataset.{label}(): None.")
            results, self.spec = specs.to_tensors(tuple(returned) if isinstance(returned, list) else returned)
            results = [graph.reach(result) for result in results]
            if effect := _chain_effects(region):
                results[0] = with_dependencies([effect], results[0])
            region.results = list(results)

    def expect_scalar(self, dtype: DType) -> Function:
        if not specs.are_compatible(self.spec, TensorSpec([], dtype)):
            raise ValueError(
                f"`{self.label}` must return a single {dtype!r} tensor, a scalar, not {self.spec}"
            )
        return self

    def inner_spec(self) -> Any:
        """The spec of the elements of the dataset that the function returns."""
        if not isinstance(self.spec, DatasetSpec):
            raise TypeError(f"The function of `{self.label}` must return a `Dataset` object, not {self.spec}")
        return self.spec._element_spec


def arguments(**functions: Function) -> dict[str, Any]:
    """The region attributes of an op, with its `captures`."""
    captures: list[Tensor] = [x for function in functions.values() for x in function.region.captures()]
    return {name: f.region for name, f in functions.items()} | {"captures": list(dict.fromkeys(captures))}


def with_state(
    graph: Graph,
    function: Callable[..., Any],
    state: Any,
    element: Any,
    label: str,
    new_state: Callable[[Any], Any] = lambda returned: returned,
) -> tuple[Function, Any]:
    """A function of a state and an element, and the state's spec, loosened until it holds at every step."""
    while True:
        built = Function(graph, function, (state, element), label)
        looser = specs.common(
            state, new_state(built.spec), "The element types for the new state must match the initial state"
        )
        if nest.flatten(looser) == nest.flatten(state):
            return built, state
        state = looser
