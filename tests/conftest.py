import pytest

from graphlift.frontend.graph.graph import Graph


@pytest.fixture(autouse=True)
def graph():
    """Each test builds in a graph of its own."""
    with Graph().as_default() as fresh:
        yield fresh
