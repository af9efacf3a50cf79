"""`tf.CriticalSection`: functions whose reads and writes do not interleave."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.composites import convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.copying import with_bodies
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.basics import group, with_dependencies
from graphlift.frontend.ops.control.cond import choose


class CriticalSection:
    """Each execution is one op, which a run does not interleave with any other."""

    def __init__(self, name: str | None = None, shared_name: str | None = None) -> None:
        self.name = get_default_graph().unique_name(name or "CriticalSection")
        self._lock = shared_name or self

    def execute(
        self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None
    ) -> Any:
        """The results of `fn()`, all of which are computed if one is.

        With `exclusive_resource_access`, no other section may use the resource variables that `fn` does.
        """
        graph = get_default_graph()
        held = graph.attachments.setdefault((CriticalSection, threading.get_ident()), set())
        if self._lock in held:
            raise ValueError(
                "The function attempts to directly access the CriticalSection in which it would be running."
            )
        with name_scope(name, "critical_section_execute", []):
            taken, spare = Region(graph, "branch"), Region(graph, "branch")
            held.add(self._lock)
            try:
                with graph.building(taken):
                    returned = nest.map_structure(_as_result, fn())
                    leaves = nest.flatten(returned, expand_composites=True)
                    done = with_dependencies([x for x in leaves if x is not None], constant(True))
            finally:
                held.remove(self._lock)
            self._claim(taken, exclusive_resource_access)
            taken.results, spare.results = [done], [constant(False)]
            [done] = choose(constant(True), [taken, spare])
            with graph.control_dependencies([identity(done)]):
                results = [
                    x and group() if x is None or isinstance(x, Operation) else identity(taken.export(x))
                    for x in leaves
                ]
            return nest.pack_sequence_as(returned, results, expand_composites=True)

    def _claim(self, region: Region, exclusive: bool) -> None:
        claims = region.graph.attachments.setdefault(CriticalSection, {})
        for handle in {x for op in with_bodies(region.ops) for x in op.inputs if x.op.type == "VarHandleOp"}:
            users = claims.setdefault(handle, {})
            if any(lock != self._lock and (exclusive or alone) for lock, alone in users.items()):
                raise ValueError(
                    f"This execution would access {handle.name}, which another CriticalSection uses, and one "
                    "of them requested exclusive resource access. Turn that off for both."
                )
            users[self._lock] = exclusive or users.get(self._lock, False)


def _as_result(value: Any) -> Any:
    if value is None or isinstance(value, Operation) or hasattr(value, "_components"):
        return value
    return identity(convert_to_tensor_or_composite(value))
