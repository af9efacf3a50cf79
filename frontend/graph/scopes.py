"""The default graph, and the module-level forms of its scopes and collections."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from graphlift.frontend.graph.graph import GRAPHS, Graph

_global_graph = Graph()


def get_default_graph() -> Graph:
    """The graph in which this thread builds ops."""
    entries = GRAPHS.entries
    return entries[-1] if entries else _global_graph


def reset_default_graph() -> None:
    """Replace the global default graph with an empty one."""
    global _global_graph
    if GRAPHS.entries:
        raise AssertionError(
            "Do not use tf.reset_default_graph() to clear nested graphs. "
            "Leave the `with` block, and make a new graph."
        )
    _global_graph = Graph()


def graph_of(values: Iterable[Any] | None, graph: Graph | None = None) -> Graph:
    """The graph of the tensors, ops and variables among `values`; the default graph if there are none."""
    for value in values if values is not None else ():
        own = getattr(value, "graph", None)
        if isinstance(own, Graph):
            if graph is not None and own is not graph:
                raise ValueError(f"{value!r} must be from the same graph as the other inputs.")
            graph = own
    return graph or get_default_graph()


class name_scope:
    """Prefix the names of new ops with `name`, or else `default_name`, in the graph of `values`."""

    def __init__(self, name: str | None, default_name: str | None = None, values: Any = None) -> None:
        self.name = default_name if name is None else name
        self._values = values
        self._open: list[tuple[Graph, str, bool]] = []

    def __enter__(self) -> str:
        if self.name is None and self._values is not None:
            raise ValueError("At least one of name (None) and default_name (None) must be provided.")
        graph = graph_of(self._values if isinstance(self._values, list | tuple) else [self._values])
        full = graph.scope_name(self.name)
        switches = graph is not get_default_graph()
        self._open.append((graph, graph.scopes.name, switches))
        if switches:
            GRAPHS.entries.append(graph)
        graph.scopes.name = full
        return full and full + "/"

    def __exit__(self, *_: object) -> None:
        graph, outer, switched = self._open.pop()
        graph.scopes.name = outer
        if switched:
            GRAPHS.entries.pop()


class ControlFlowContext:
    """While it is a graph's context, `AddOp` sees each new op, as those of conds and loops within it."""

    def __init__(self) -> None:
        self._graph = get_default_graph()
        self.region, self.outer_context = self._graph.scopes.region, self._graph._get_control_flow_context()
        self._left: list[Any] = []

    def AddOp(self, op: Any) -> None:
        """For a subclass to look at an op."""

    def Enter(self) -> None:
        """Become the graph's context."""
        self._left.append(self._graph._get_control_flow_context())
        self._graph._set_control_flow_context(self)

    def Exit(self) -> None:
        """Undo the last `Enter`."""
        self._graph._set_control_flow_context(self._left.pop())


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> name_scope:
    """`name_scope`, with the older order of arguments."""
    return name_scope(name, default_name, values)


def get_name_scope() -> str:
    """The prefix of new ops' names."""
    return get_default_graph().get_name_scope()


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Ops built in the block wait for these. None clears the outer blocks."""
    return get_default_graph().control_dependencies(control_inputs)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Build at the top level: outside any cond or loop, and with no control dependencies."""
    with get_default_graph().lifting():
        yield


def model_scope() -> AbstractContextManager[None]:
    """As `init_scope`, but within a shard's step if one is being built, which then computes it anew."""
    graph = get_default_graph()
    return graph.building(graph.scopes.step)


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """Record a placement on the ops built in the block. It is a hint, and does not change results."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Give the ops built in the block the placement of `op`."""
    return get_default_graph().colocate_with(op, ignore_existing)


def container(container_name: str) -> AbstractContextManager[str]:
    """The variables, queues and tables made in the block belong to this container."""
    return get_default_graph().container(container_name)


def has_default_graph() -> bool:
    """Whether this thread is in the block of some graph's `as_default`."""
    return bool(GRAPHS.entries)


def add_to_collection(name: Any, value: Any) -> None:
    """Append `value` to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    """Append `value` to several collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """A copy of a collection of the default graph, filtered by the start of its entries' names."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """The list that holds a collection of the default graph."""
    return get_default_graph().get_collection_ref(key)


def get_all_collection_keys() -> list[str]:
    """The names of the default graph's collections."""
    return get_default_graph().get_all_collection_keys()
