"""The devices as a TensorFlow program sees them, and the GPU settings of its ConfigProto."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

import jax

from graphlift.formats import errors
from graphlift.frontend import logs
from graphlift.lowering.devices import placement
from graphlift.lowering.targets import hardware

_CPU_MEMORY_LIMIT = 1 << 28
"""What TensorFlow reports for a CPU, though it sets no limit."""
_IN_FORCE: dict[str, Any] = {}
"""The GPU settings with which JAX was started."""
_VARIABLES = {
    "allow_growth": "XLA_PYTHON_CLIENT_PREALLOCATE",
    "per_process_gpu_memory_fraction": "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "visible_device_list": "CUDA_VISIBLE_DEVICES",
    "device_count": "CUDA_VISIBLE_DEVICES",
}


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str
    memory_limit: int = 0
    """In bytes."""
    physical_device_desc: str = ""

    @property
    def memory_limit_bytes(self) -> int:
        return self.memory_limit


STAND_INS: list[DeviceAttributes] = []
"""The accelerators that a program is shown while it is compiled for a machine other than this one."""


def accelerators() -> list[Any]:
    """This process's GPUs or TPUs. CPU devices are none, however many JAX has been told to make."""
    return [device for device in placement.local_devices() if device.platform != "cpu"]


def list_local_devices(session_config: Any = None) -> list[DeviceAttributes]:
    """The CPU, and the accelerators that sessions use."""
    configure(session_config)
    limit_gpus()
    found = [DeviceAttributes("/device:CPU:0", "CPU", _CPU_MEMORY_LIMIT)]
    if STAND_INS:
        return found + STAND_INS
    for index, device in enumerate(accelerators()):
        kind, text = device.platform.upper(), f"device: {index}, name: {device.device_kind}"
        if capability := getattr(device, "compute_capability", None):
            text += f", compute capability: {capability}"
        memory = (device.memory_stats() or {}).get("bytes_limit", 0)
        found.append(DeviceAttributes(f"/device:{kind}:{index}", kind, memory, text))
    return found


def _settings(config: Any) -> dict[str, Any]:
    """The GPU settings that a config states."""
    stated = {
        field.name: value for field, value in config.gpu_options.ListFields() if field.name in _VARIABLES
    }
    if "GPU" in config.device_count:
        stated["device_count"] = config.device_count["GPU"]
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*)*", visible := stated.get("visible_device_list", "0")):
        problem = f"Could not parse entry in 'visible_device_list': '{visible}'. Write it as in '0,2'."
        raise errors.InvalidArgumentError(None, None, problem)
    if min(stated.get("per_process_gpu_memory_fraction", 0), stated.get("device_count", 0)) < 0:
        problem = "per_process_gpu_memory_fraction and device_count cannot be negative"
        raise errors.InvalidArgumentError(None, None, problem)
    return stated


def _start_with(settings: dict[str, Any]) -> None:
    """A variable that the user has set wins over the script's config."""
    _IN_FORCE.update(settings)
    if "allow_growth" in settings:
        os.environ.setdefault(_VARIABLES["allow_growth"], "false")
    if "per_process_gpu_memory_fraction" in settings and "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        fraction = f"{settings['per_process_gpu_memory_fraction']:.6g}"
        os.environ.setdefault(_VARIABLES["per_process_gpu_memory_fraction"], fraction)
    if "visible_device_list" in settings:
        for toolkit in ("cuda", "rocm"):
            jax.config.update(f"jax_{toolkit}_visible_devices", settings["visible_device_list"])
    if settings.get("device_count") == 0:
        jax.config.update("jax_platforms", "cpu")


def limit_gpus() -> None:
    """Apply the `device_count` that `configure` took. This starts JAX, so it comes after joining a job."""
    if (count := _IN_FORCE.get("device_count")) and jax.default_backend() == "gpu":
        if jax.process_count() == 1:
            placement.use_devices(placement.devices()[:count])
        elif count < jax.local_device_count():
            logs.warning(
                "device_count has no effect in a job of several processes. Set CUDA_VISIBLE_DEVICES."
            )


def configure(config: Any) -> None:
    """Apply a ConfigProto's GPU settings. They hold for the process, so only the first session's can."""
    if (config is None and not _IN_FORCE) or hardware.why_absent("gpu"):
        return
    settings = {} if config is None else _settings(config)
    if not hardware.has_started():
        _start_with(settings)
        return
    if _IN_FORCE.get("device_count") == 0:  # This session may want the GPU that an earlier one gave up.
        settings.setdefault("device_count", None)
    for name in (name for name, value in settings.items() if _IN_FORCE.get(name) != value):
        logs.warning(
            "This session's %s (%s) has no effect: the process has already chosen its GPUs and their memory. "
            "Set %s before the program starts.",
            name,
            "unset" if settings[name] is None else settings[name],
            _VARIABLES[name],
        )
