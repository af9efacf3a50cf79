"""`Graph.create_op`: one op, from the parts of a NodeDef."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.serialization import attributes
from graphlift.frontend.serialization.importer import load_definitions


def create_op(
    graph: Graph,
    op_type: str,
    inputs: Sequence[Tensor],
    dtypes: Any,
    name: str | None,
    attrs: Mapping[str, Any],
) -> Operation:
    """Add an op whose attributes are given as AttrValues."""
    if not all(isinstance(x, Tensor) for x in inputs):
        raise TypeError(f"Each input must be a Tensor, but got {inputs}")
    load_definitions()
    definition = DEFINITIONS.get(op_type)
    if definition is None or definition.region_attrs:
        raise NotImplementedError(f"graphlift cannot make an op of type {op_type} by name")
    read = attributes.with_defaults(definition, attributes.read_attributes(definition, attrs, str))
    attributes.fit_inputs(definition, read, inputs)
    found = [dtype for result in definition.results for dtype in result.dtypes(read)]
    if dtypes is not None and list(dtypes) != found:
        raise ValueError(f"This {op_type} gives {found}, and not {list(dtypes)}")
    return graph.add(definition, inputs, read, graph.scope_name(name or op_type))
