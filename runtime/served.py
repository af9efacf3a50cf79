"""What a `tf.train.Server` holds for all the sessions that are given its target."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from graphlift.runtime.store import VariableStore


class Served:
    """The variables, the tables, and the other resources that have a `shared_name`."""

    def __init__(self) -> None:
        self.variables: VariableStore | None = None
        self.containers: dict[str, dict[Any, Any]] = {}

    def reset(self, containers: Collection[str]) -> None:
        """Forget all that is in these containers."""
        for name in containers:
            close_all(self.containers.pop(name, {}))
        if store := self.variables:
            with store.lock:
                for variable in [op for op in store.values if op.attrs["container"] in containers]:
                    del store.values[variable]
                store.layout += 1


SERVED: dict[str, Served] = {}
"""By target."""


def lasting(resources: dict[Any, Any], container: str) -> dict[Any, Any]:
    """Where a session keeps what outlasts it if it has a server."""
    return resources[Served].containers.setdefault(container, {}) if Served in resources else resources


def close_all(resources: dict[Any, Any]) -> None:
    """Stop the threads and the waits of each resource that has any."""
    for resource in list(resources.values()):
        if hasattr(resource, "close"):
            resource.close()
