"""Finds the object that a session keeps for a table, a queue or a reader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.nodes import Operation
from graphlift.runtime.served import lasting

_IN_WORDS = {
    "component_types": "component types",
    "shapes": "component shapes",
    "seed": "random seeds",
    "seed2": "random seeds",
}


def shared(resources: dict[Any, Any], op: Operation, make: Callable[[], Any]) -> Any:
    """The object of `op`, made on first use. Ops of one type with one `shared_name` get the same."""
    name = op.attrs["shared_name"]
    key = (op.type, op.attrs["container"], name) if name else op
    if name or "Table" in op.type:
        resources = lasting(resources, op.attrs["container"])
    if key not in resources:
        resources.setdefault(key, make())
    found = resources[key]
    if name and (first := resources.setdefault((key, "op"), op)) is not op:
        is_seeded = op.attrs.get("seed") or op.attrs.get("seed2")  # With no seed, any order will do.
        for attr, value in op.attrs.items():
            if first.attrs[attr] != value and (is_seeded or not attr.startswith("seed")):
                what = _IN_WORDS.get(attr, attr)
                raise ValueError(f"Shared '{name}' has {what} {first.attrs[attr]}, but {value} was requested")
    return found
