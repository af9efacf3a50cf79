"""One run in several calls. What a later call needs of an earlier one is fetched, and fed to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.sessions import Runner
from graphlift.lowering.program import Program
from graphlift.runtime import exchange


def _is_impure(op: Operation) -> bool:
    return op.definition.is_random or op.definition.writes or op.definition.stateful


def _can_be_kept(tensor: Tensor) -> bool:
    if tensor.dtype in (dtypes.resource, dtypes.variant) or tensor.op.type in ("Const", "VariableV2"):
        return False
    # A TensorArray's flow, and a variable that is yet to be written, cannot be replaced by an array.
    users = [op.definition for op in tensor.consumers() if op.type != "Identity"]
    needs_more = any(user.writes if tensor.dtype.is_ref else user.takes_opaque for user in users)
    is_reachable = tensor.graph.is_feedable(tensor) and tensor.graph.is_fetchable(tensor)
    return is_reachable and (not needs_more or (_is_impure(tensor.op) and not tensor.dtype.is_ref))


def _refuse(problem: str) -> errors.OpError:
    return errors.InvalidArgumentError(None, None, problem)


class PartialRun:
    """The handle that `Session.partial_run_setup` gives."""

    def __init__(self, session: Runner, fetches: Any, feeds: Any) -> None:
        self._session, wanted = session, exchange.Fetches(session.graph, fetches)
        keys = feeds if isinstance(feeds, list | tuple) else [] if feeds is None else [feeds]
        self._unfed = {tensor for key in keys for tensor in exchange.feed_tensors(session.graph, key)}
        self._unfetched: set[Any] = {*wanted.tensors, *wanted.targets}
        if not self._unfetched:
            raise _refuse("Must specify at least one target to fetch or execute.")
        self._declared = self._unfed | self._unfetched
        self._needed = Program(wanted.tensors, wanted.targets, self._unfed).live
        self._known: dict[Tensor, Any] = {}
        self._done: set[Operation] = set()

    def _check(self, nodes: list[Any], left: set[Any], verb: str) -> None:
        for node in nodes:
            if node not in self._declared:
                raise _refuse(f"'{node.name}' was not specified in partial_run_setup.")
            if node not in left:
                raise _refuse(f"'{node.name}' has already been {verb}.")

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any]) -> Any:
        """The values of some of the fetches, given some more of the feeds."""
        if not self._unfetched:
            raise _refuse("Must run 'setup' before performing partial runs!")
        graph = self._session.graph
        fed: dict[Tensor, Any] = {}
        for key, value in feed_dict.items():
            fed.update(zip(exchange.feed_tensors(graph, key), exchange.feed_values(key, value)))
        wanted = exchange.Fetches(graph, fetches)
        self._check(list(fed), self._unfed, "fed")
        self._check([*wanted.tensors, *wanted.targets], self._unfetched, "fetched")
        known, unfed = self._known | fed, self._unfed - fed.keys()
        targets = [op for op in wanted.targets if op not in self._done]
        live = Program(wanted.tensors, targets, {*known, *unfed}).live
        ops = {op for op in live if isinstance(op, Operation)}
        if missing := unfed & {*wanted.tensors, *(x for op in ops if not op.regions for x in op.inputs)}:
            raise _refuse(
                f"The fetches can't be computed from the feeds so far: {missing.pop().name} is missing."
            )
        if repeated := next(filter(_is_impure, ops & self._done), None):
            raise NotImplementedError(f"This partial_run would run '{repeated.name}' a second time.")
        kept = [
            y
            for op in sorted(ops, key=lambda op: op._id)
            for y in op.outputs
            if y in self._needed and (y in live or not op.regions) and _can_be_kept(y)
            if y in self._unfetched or not ops.issuperset(y.consumers())
        ]
        values, more, _ = self._session.run([wanted.tensors, kept, targets], known)
        self._known, self._unfed = known | dict(zip(kept, more)), unfed
        self._unfetched -= {*wanted.tensors, *wanted.targets}
        self._done |= ops
        return wanted.pack(values)
