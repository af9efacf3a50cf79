import os
import signal
from importlib.metadata import version

import pytest

from graphlift.frontend.graph.graph import Graph

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Compiling takes most of the suite's time, and XLA's older code generator is the quicker. An unknown flag
# aborts the process, so it is given only where it is known to exist. An empty XLA_FLAGS turns this off.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

# The tests' graphs are small, and would otherwise leave XLA untested.
os.environ.setdefault("GRAPHLIFT_COMPILE_ALL", "1")


@pytest.fixture(autouse=True)
def graph():
    """Each test builds in a graph of its own."""
    with Graph().as_default() as fresh:
        yield fresh
