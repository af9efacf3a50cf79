"""Which devices an executable runs on, and how its arrays lie on them."""

from __future__ import annotations

import contextvars
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from graphlift.frontend.graph.devices import DeviceSpec
from graphlift.lowering.registry import Array

AXIS = "device"
SMALLEST_SHARDED = 1 << 12
"""A smaller variable is not worth the exchanges that sharding it takes."""


_CHOSEN: list[Any] = []
ALONE = contextvars.ContextVar("alone", default=False)
"""Whether to plan as if there were no other process."""


def use_devices(chosen: Sequence[Any]) -> None:
    """Plan for these devices from now on, in place of all that JAX has."""
    _CHOSEN[:] = chosen


def devices() -> Sequence[Any]:
    """The devices of all processes."""
    return _CHOSEN or (jax.local_devices() if ALONE.get() else jax.devices())


def local_devices() -> Sequence[Any]:
    return [device for device in devices() if device.process_index == jax.process_index()]


@functools.cache
def tower_index(device_name: str) -> int | None:
    """The N of a name like `/gpu:N`."""
    spec = DeviceSpec.from_string(device_name)
    return spec.device_index if spec.device_type == "GPU" else None


@dataclass(frozen=True)
class Placement:
    """A line of devices. An array lies whole on each, or its rows are divided among them."""

    devices: tuple[Any, ...]
    shards_variables: bool = False

    @classmethod
    def for_replicas(cls, replicas: int) -> Placement:
        """As many devices of each process as can have equal shares of its replicas."""
        processes = sorted({device.process_index for device in devices()})
        own = [[device for device in devices() if device.process_index == process] for process in processes]
        each, left = divmod(replicas, len(own))
        if left:
            raise ValueError(f"{replicas} replicas do not divide among {len(own)} processes")
        count = max(n for n in range(1, min(map(len, own)) + 1) if each % n == 0)
        return cls(tuple(device for group in own for device in group[:count]))

    @classmethod
    def sharded(cls) -> Placement:
        if jax.process_count() > 1:
            raise NotImplementedError("Variables can be sharded within one process only")
        return cls(tuple(devices()), shards_variables=True)

    @functools.cached_property
    def mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), (AXIS,))

    @functools.cached_property
    def processes(self) -> int:
        return len({device.process_index for device in self.devices})

    @functools.cached_property
    def whole(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    def by_rows(self, shape: Sequence[int]) -> NamedSharding:
        """For an array, of this shape in each process, that has a row for each replica."""
        divides = shape and shape[0] * self.processes % len(self.devices) == 0
        return NamedSharding(self.mesh, PartitionSpec(AXIS)) if divides else self.whole

    def for_variable(self, shape: Sequence[int]) -> NamedSharding:
        """A sharded variable is cut along the longest axis that divides evenly."""
        axes = [axis for axis, size in enumerate(shape) if size % len(self.devices) == 0]
        if not (self.shards_variables and axes and math.prod(shape) >= SMALLEST_SHARDED):
            return self.whole
        return NamedSharding(self.mesh, PartitionSpec(*[None] * max(axes, key=shape.__getitem__), AXIS))

    def put(self, value: Array, sharding: NamedSharding) -> jax.Array:
        """This process's value, or its rows of one, on the devices. The caller has 64-bit types on."""
        if isinstance(value, jax.Array) and value.sharding == sharding:
            return value
        if self.processes > 1:
            return jax.make_array_from_process_local_data(sharding, np.asarray(value))
        return jax.device_put(value, sharding)


@dataclass(frozen=True)
class Placed:
    """A feed that is on its devices already, and so is not converted. It holds the rows of all processes."""

    array: jax.Array


def on_default_device(value: Any) -> Any:
    """A value for an executable that has no placement. It may share a buffer with `value`."""
    if not isinstance(value, jax.Array) or value.devices() == {default := jax.local_devices()[0]}:
        return value
    return jax.device_put(value.addressable_data(0) if value.is_fully_replicated else value, default)
