"""Tells which accelerators a machine has without starting them, and keeps an idle libtpu unloaded."""

from __future__ import annotations

import importlib.util
import os
import pkgutil
from typing import Any

import jax
from jax._src import hardware_utils, xla_bridge
from jax.extend.backend import register_backend_factory

_NO_TPU = "this machine has no TPU"


def has_started() -> bool:
    """Whether JAX has opened its devices, after which their settings are fixed."""
    return xla_bridge.backends_are_initialized()


def has_libtpu() -> bool:
    return importlib.util.find_spec("libtpu") is not None or bool(os.environ.get("TPU_LIBRARY_PATH"))


def _has_tpu() -> bool:
    return "JAX_FORCE_TPU_INIT" in os.environ or hardware_utils.num_available_tpu_chips_and_device_id()[0] > 0


def _refuse_tpu() -> Any:
    raise RuntimeError(_NO_TPU)


def keep_libtpu_unloaded() -> None:
    """JAX tries every backend that is installed, and libtpu calls a cloud's metadata address as it starts."""
    if not has_started() and not _has_tpu():
        register_backend_factory("tpu", _refuse_tpu)


def _has_gpu_plugin() -> bool:
    spec = importlib.util.find_spec("jax_plugins")
    plugins = pkgutil.iter_modules(spec.submodule_search_locations or []) if spec else ()
    return any("cuda" in plugin.name or "rocm" in plugin.name for plugin in plugins)


def why_absent(kind: str) -> str | None:
    """What is missing for JAX to have a "gpu" or a "tpu"; None if nothing can be seen to be."""
    if kind == "tpu":
        if not _has_tpu():
            return _NO_TPU
        return None if has_libtpu() else "libtpu is not installed; the extra graphlift[tpu] has it"
    if kind == "gpu":
        if not (hardware_utils.has_visible_nvidia_gpu() or os.path.exists("/dev/kfd")):
            return "this machine has no NVIDIA or AMD GPU, or no driver for it"
        return None if _has_gpu_plugin() else "JAX has no GPU plugin; the extra graphlift[cuda] has NVIDIA's"
    return None


def require(kind: str) -> None:
    """Raise RuntimeError unless sessions run on this kind of device. This starts JAX."""
    if (found := jax.default_backend()) != kind:
        names = ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES")
        settings = ", ".join(f"{name}={os.environ[name]!r}" for name in names if name in os.environ)
        reason = (
            why_absent(kind) or f"see the session's config and the environment ({settings or 'no limits'})"
        )
        raise RuntimeError(f"A {kind.upper()} was asked for, but JAX runs on a {found.upper()}: {reason}")
