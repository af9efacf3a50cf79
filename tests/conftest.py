import signal

import pytest

from graphlift.frontend.graph.graph import Graph

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def graph():
    """Each test builds in a graph of its own."""
    with Graph().as_default() as fresh:
        yield fresh
