"""The part of `tf.config` with which graph programs look at their GPUs before they make a Session."""

import sys
import weakref
from typing import Any, NamedTuple

from tensorboard.compat.proto.config_pb2 import ConfigProto

from graphlift.runtime import devices, plan

_LOGGED: weakref.WeakSet[plan.Plan] = weakref.WeakSet()


class Device(NamedTuple):
    name: str
    device_type: str


def list_logical_devices(device_type: str | None = None) -> list[Device]:
    """The devices that sessions use; only those of one type, if it is given."""
    found = [Device(device.name, device.device_type) for device in devices.list_local_devices()]
    return [device for device in found if device_type in (None, device.device_type)]


def list_physical_devices(device_type: str | None = None) -> list[Device]:
    """The same devices, under their physical names."""
    logical = list_logical_devices(device_type)
    return [device._replace(name=device.name.replace("/device", "/physical_device")) for device in logical]


def set_memory_growth(device: Device, enable: bool) -> None:
    """As a ConfigProto's `allow_growth`: it holds for all GPUs, and only warns once JAX has started."""
    if device not in list_physical_devices("GPU"):
        raise ValueError(f"Cannot set memory growth on {device!r}, which is no GPU of this process")
    devices.configure(ConfigProto(gpu_options={"allow_growth": enable}))


def set_soft_device_placement(enabled: bool) -> None:
    """A hint: an op always runs where it can."""


def _log_placement(running: plan.Plan, values: Any) -> None:
    if running not in _LOGGED:
        _LOGGED.add(running)
        names = ", ".join(device.name for device in devices.list_local_devices())
        print(f"Placement of a run, with {names}:", running.describe(), sep="\n", file=sys.stderr)


def get_log_device_placement() -> bool:
    """Whether `set_log_device_placement` is on."""
    return _log_placement in plan.WATCHERS


def set_log_device_placement(enabled: bool) -> None:
    """Have each distinct `run` print once, to standard error, what is compiled and what runs on the host."""
    if enabled and not get_log_device_placement():
        plan.WATCHERS.append(_log_placement)
    elif not enabled and get_log_device_placement():
        plan.WATCHERS.remove(_log_placement)
