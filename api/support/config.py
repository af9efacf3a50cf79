"""The part of `tf.config` with which graph programs look at their GPUs before they make a Session."""

import contextlib
import inspect
import sys
import weakref
from typing import Any, NamedTuple

from tensorboard.compat.proto.config_pb2 import ConfigProto

from graphlift.runtime import devices, plan

_LOGGED: weakref.WeakSet[plan.Plan] = weakref.WeakSet()
_HINTS: dict[str, Any] = {}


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
    _configure(gpu_options={"allow_growth": enable})


def get_visible_devices(device_type: str | None = None) -> list[Device]:
    """The devices that sessions use, which are all that are listed."""
    return list_physical_devices(device_type)


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """As a ConfigProto's `visible_device_list`: it only warns once JAX has started."""
    given = devices if isinstance(devices, list) else [devices]
    if unknown := [device for device in given if device not in list_physical_devices()]:
        raise ValueError(f"Unrecognized device: {unknown[0]!r}")
    if device_type not in (None, "GPU"):
        return
    chosen = [device.name.rpartition(":")[2] for device in given if device.device_type == "GPU"]
    if not chosen:
        _configure(device_count={"GPU": 0})
    elif len(chosen) < len(list_physical_devices("GPU")):
        _configure(gpu_options={"visible_device_list": ",".join(chosen)})


def _configure(**fields: Any) -> None:
    devices.configure(ConfigProto(**fields))


def _hint(name: str, argument: str, default: Any) -> tuple[Any, Any]:
    """The getter and the setter of a setting that has no effect here."""
    signature = inspect.Signature([inspect.Parameter(argument, inspect.Parameter.POSITIONAL_OR_KEYWORD)])

    def set_hint(*args: Any, **kwargs: Any) -> None:
        _HINTS[name] = signature.bind(*args, **kwargs).arguments[argument]

    return lambda: _HINTS.get(name, default), set_hint


get_soft_device_placement, set_soft_device_placement = _hint("placement", "enabled", False)
get_jit, set_jit = _hint("jit", "enabled", False)
get_inter_op_parallelism_threads, set_inter_op_parallelism_threads = _hint("inter", "num_threads", 0)
get_intra_op_parallelism_threads, set_intra_op_parallelism_threads = _hint("intra", "num_threads", 0)


def jit_scope(compile_ops: Any = True, separate_compiled_gradients: bool = False) -> Any:
    """A hint: all that can be compiled is."""
    return contextlib.nullcontext()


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
