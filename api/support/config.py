"""The part of `tf.config` with which graph programs look at their GPUs before they make a Session."""

from typing import NamedTuple

from tensorboard.compat.proto.config_pb2 import ConfigProto

from graphlift.runtime import devices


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
