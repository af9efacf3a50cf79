"""The op that calls a compiled function, and the mark that keeps ops out of one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.scopes import get_default_graph

ON_HOST = "_outside_compilation"
"""The annotation of an op that is never compiled."""
FUNCTION = "_compiled_function"
"""The annotation in which a loader gives a call its `jax.export.Exported`."""

XlaCallModule = define(
    "XlaCallModule(args: Each[Tin], *, version: int, module: str, Sout: list[shape], Tout: list[dtype],"
    " platforms: list[str]) -> Each[Tout]",
    shape=lambda args, *, Sout: list(Sout),
    gradient=None,
    hints=("version", "module", "platforms"),
)


def outside_compilation(computation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The result of `computation(*args, **kwargs)`, whose ops run on the host, in an export too."""
    graph = get_default_graph()
    first = graph.version
    result = computation(*args, **kwargs)
    for op in graph.get_operations()[first:]:
        op.annotations[ON_HOST] = True
    return result
