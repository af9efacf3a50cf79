"""What a test can ask of the machine that it runs on, and the entry point of a test file."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Sequence
from typing import Any

import jax
from absl.testing import absltest
from jax.extend.backend import get_backend

from graphlift.runtime.devices import accelerators


def main(argv: Sequence[str] | None = None) -> None:
    """Run the tests of the main module, and exit."""
    absltest.main(**({} if argv is None else {"argv": list(argv)}))


@functools.cache
def get_temp_dir() -> str:
    """A directory for this process's tests, which is removed at exit."""
    path = tempfile.mkdtemp(prefix="graphlift-test-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def _runs_on(toolkit: str) -> bool:
    return jax.default_backend() == "gpu" and toolkit in get_backend().platform_version.lower()


def is_built_with_cuda() -> bool:
    """Whether JAX runs on CUDA here."""
    return _runs_on("cuda")


def is_built_with_rocm() -> bool:
    """Whether JAX runs on ROCm here."""
    return _runs_on("rocm")


def is_built_with_gpu_support() -> bool:
    """Whether JAX runs on a GPU here."""
    return is_gpu_available()


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether sessions run on a GPU, of at least the (major, minor) compute capability if one is given."""
    gpus = [device for device in accelerators() if device.platform == "gpu"]
    if cuda_only or min_cuda_compute_capability is not None:
        least = tuple(min_cuda_compute_capability or ())
        return is_built_with_cuda() and any(
            tuple(map(int, gpu.compute_capability.split("."))) >= least for gpu in gpus
        )
    return bool(gpus)


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string."""
    return "/device:GPU:0" if is_gpu_available() else ""


def num_gpus() -> int:
    """How many GPUs sessions can use."""
    return sum(device.platform == "gpu" for device in accelerators())


def is_special_build() -> bool:
    """Whether this is one of TensorFlow's MKL or auto-clustering test builds, which it never is."""
    return False


def source_path(relative_path: str) -> str:
    """A path under the TensorFlow folder of Bazel's `TEST_SRCDIR`."""
    return os.path.join(os.environ["TEST_SRCDIR"], "org_tensorflow/tensorflow", relative_path)
