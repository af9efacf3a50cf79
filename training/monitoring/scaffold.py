"""Scaffold: the ops with which a session is initialized, checked, summarized and saved."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import logs
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.lookup.tables import tables_initializer
from graphlift.frontend.ops.summary import merge_all
from graphlift.frontend.variables import collections as variables
from graphlift.training.checkpoints.saver import Saver


def default_local_init_op() -> Operation:
    """An op that initializes the local variables and the tables."""
    return group(variables.local_variables_initializer(), tables_initializer())


STANDARD_PARTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, variables.global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, variables.report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: variables.report_uninitialized_variables(variables.global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, default_local_init_op),
    "summary_op": (GraphKeys.SUMMARY_OP, merge_all),
    "saver": (GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
}
"""For each part: the collection that holds the graph's own, and what builds one if there is none."""


class Scaffold:
    """Holds the given parts; `finalize` finds or builds the rest. `init_fn` takes (scaffold, session)."""

    default_local_init_op = staticmethod(default_local_init_op)

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Any], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError("copy_from_scaffold is not a Scaffold instance.")
        self._init_op, self._init_feed_dict, self._user_init_fn = init_op, init_feed_dict, init_fn
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._local_init_op, self._summary_op, self._saver = local_init_op, summary_op, saver
        if copy_from_scaffold is not None:
            for name in [name for name, value in vars(self).items() if value is None]:
                setattr(self, name, getattr(copy_from_scaffold, name, None))

    init_op = property(lambda self: self._init_op)
    init_feed_dict = property(lambda self: self._init_feed_dict)
    ready_op = property(lambda self: self._ready_op)
    ready_for_local_init_op = property(lambda self: self._ready_for_local_init_op)
    local_init_op = property(lambda self: self._local_init_op)
    summary_op = property(lambda self: self._summary_op)
    saver = property(lambda self: self._saver)

    @property
    def init_fn(self) -> Callable[[Any], Any] | None:
        """The given `init_fn`, as a function of the session alone."""
        given = self._user_init_fn
        return None if given is None else lambda session: given(self, session)

    def finalize(self) -> Scaffold:
        """Complete the parts, and make the default graph read-only."""
        for name, (key, build) in STANDARD_PARTS.items():
            if getattr(self, f"_{name}") is None:
                setattr(self, f"_{name}", self.get_or_default(name, key, build))
        self._saver.build()
        get_default_graph().finalize()
        logs.info("Graph was finalized.")
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one entry of a collection. An empty collection gets a new one."""
        graph = get_default_graph()
        found = graph.get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f'More than one item in the collection "{collection_key}". '
                f"Choose one with tf.train.Scaffold({arg_name}=...)."
            )
        if found:
            return found[0]
        if (built := default_constructor()) is not None:
            graph.add_to_collection(collection_key, built)
        return built
