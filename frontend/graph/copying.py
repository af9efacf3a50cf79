"""Builds ops again, with the bodies of their conds and loops, on other inputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.regions import Region

Copies = dict[Any, Any]
"""What stands in the copy for each tensor and op of the original. Any other stands for itself."""


def with_bodies(ops: Iterable[Operation]) -> list[Operation]:
    """`ops`, and the ops in their regions at any depth."""
    found = list(ops)
    for op in found:
        found += [inner for region in op.regions for inner in region.ops]
    return found


def _copy_region(region: Region, copies: Copies, seed_offset: int, same_values: bool) -> Region:
    copy = Region(region.graph, region.kind)
    with region.graph.building(copy):
        copy_ops(list(region.ops), copies, seed_offset, same_values)
    copy.parameters = [copies[parameter] for parameter in region.parameters]
    copy.results = [copies.get(result, result) for result in region.results]
    return copy


def copy_ops(
    ops: Iterable[Operation], copies: Copies, seed_offset: int = 0, same_values: bool = True
) -> None:
    """Add a copy of each op, in order, and record it in `copies`.

    Seeded random ops draw what their originals do, unless there is a `seed_offset`. Without `same_values`,
    what was known of the originals' values is not taken to hold for the copies.
    """
    for op in ops:
        graph, definition, attrs = op.graph, op.definition, dict(op.attrs)
        for name in definition.region_attrs:
            attrs[name] = _copy_region(attrs[name], copies, seed_offset, same_values)
        if attrs.get("seed") or attrs.get("seed2"):
            attrs["seed2"] += seed_offset
        is_known = same_values or not op.inputs
        results = [Operand(y.dtype, y.static.shape, y.static.known if is_known else None) for y in op.outputs]
        inputs, name = [copies.get(x, x) for x in op.inputs], graph.unique_name(op.name.rpartition("/")[2])
        with graph.control_dependencies([copies.get(other, other) for other in op.control_inputs]):
            copy = graph.add(definition, inputs, attrs, name, results)
        copy.origin, copy.device = op.origin, op.device or copy.device
        copy.annotations = op.annotations | copy.annotations
        if definition.reopen:
            definition.reopen(copy)
        copies[op] = copy
        copies.update(zip(op.outputs, copy.outputs))
