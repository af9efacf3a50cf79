import os
import signal
from importlib.metadata import version

import jax
import pytest

from graphlift.frontend.graph.graph import Graph
from graphlift.lowering.devices import placement
from graphlift.lowering.targets import hardware

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Compiling takes most of the suite's time, and XLA's older code generator is the quicker. An unknown flag
# aborts the process, so it is given only where it is known to exist. An empty XLA_FLAGS turns this off.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

# The tests' graphs are small, and would otherwise leave XLA untested.
os.environ.setdefault("GRAPHLIFT_COMPILE_ALL", "1")

# What an earlier run left on disk must not decide a test.
os.environ.setdefault("GRAPHLIFT_CACHE_DIR", "")

jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(autouse=True)
def use_devices():
    """A test has one device, unless it calls this with another number."""

    def use(count):
        if count > jax.device_count():
            pytest.skip(f"needs {count} devices")
        placement.use_devices(jax.devices()[:count])

    use(1)
    return use


@pytest.fixture(autouse=True)
def graph():
    """Each test builds in a graph of its own."""
    with Graph().as_default() as fresh:
        yield fresh


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    if item.get_closest_marker("libtpu") and not hardware.has_libtpu():
        pytest.skip("needs the TPU compiler, from the extra graphlift[tpu]")
