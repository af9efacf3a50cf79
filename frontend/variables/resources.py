"""The collections of resources other than variables and tables. No op of graphlift's own adds to them."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.ops.array.selection import boolean_mask
from graphlift.frontend.ops.control.basics import group


def shared_resources() -> list[Any]:
    """The entries of RESOURCES, each with a `handle`, a `create` op and an `is_initialized` tensor."""
    return get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    """The entries of LOCAL_RESOURCES."""
    return get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Any, name: str = "init") -> Operation:
    """An op that creates the resources, among which may be variables and tables."""
    return group(*(x.create if hasattr(x, "create") else x.initializer for x in resource_list), name=name)


def report_uninitialized_resources(
    resource_list: Any = None, name: str = "report_uninitialized_resources"
) -> Tensor:
    """The names of those resources, by default among all, that are not ready."""
    found = shared_resources() + local_resources() if resource_list is None else resource_list
    names = convert_to_tensor([resource.handle.name for resource in found], dtypes.string)
    return boolean_mask(names, ~convert_to_tensor([x.is_initialized for x in found], dtypes.bool), name)
