"""Runs the shards: for each run of a monitored session, one loop of steps, in as few dispatches as fit."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.basic import placeholder
from graphlift.frontend.optimizers.global_step import get_global_step
from graphlift.runtime import exchange
from graphlift.training.monitoring.fetching import MAX_RIDER_SIZE
from graphlift.training.monitoring.hooks import StopAtStepHook
from graphlift.training.monitoring.protocol import PerformingHook, SessionRunContext
from graphlift.training.tpu.batches import Batches
from graphlift.training.tpu.infeed import Infeed, Load
from graphlift.training.tpu.step_loop import outside

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_TIMED_STEPS = 32
"""A loop that is given in time looks at the clock after so many steps."""


class Ports:
    """The placeholders through which a load reaches the shards."""

    def __init__(self, batches: Batches) -> None:
        with name_scope("infeed"):
            self.inputs = [
                placeholder(dtype, shapes.join((None, None), shape)) for dtype, shape in batches.operands
            ]
            self.first, self.count = (placeholder(dtypes.int32, (), name) for name in ("first", "count"))
            self.room = placeholder(dtypes.bool, [None], "room")
            """Its size is the capacity, which is thus known when compiling."""
            self.real = placeholder(dtypes.int64, [None], "real")

    def feeds(self, load: Load) -> dict[Tensor, Any]:
        own = {self.first: load.first, self.count: load.count, self.room: np.zeros(load.capacity, bool)}
        return dict(zip(self.inputs, load.feeds)) | own


class HostCall:
    """Ops of the host that are run on the values of every `period`-th step."""

    def __init__(self, ops: Any, records: dict[Tensor, Tensor], period: int) -> None:
        """`records` gives for each placeholder of the ops the shards' values in all steps of a dispatch."""
        self._ops = [op for op in nest.flatten(ops) if op is not None]
        self.records, self._period, self._steps = records, period, 0

    def run(self, session: Any, count: int, values: dict[Tensor, Any], feeds: dict[Any, Any]) -> None:
        for turn in range(-self._steps % self._period, count, self._period):
            session.run(self._ops, feeds | {port: values[x][:, turn] for port, x in self.records.items()})
        self._steps += count


class ShardsHook(PerformingHook):
    """Dispatches the shards, and feeds their results to the run, which only derives what was fetched.

    So whatever small values the hooks ask for, and whenever, the shards are compiled once.
    """

    def __init__(
        self,
        batches: Batches,
        ports: Ports,
        shards: Operation,
        results: Iterable[Tensor],
        iterations: int | str = 1,
        stop: StopAtStepHook | None = None,
        host_call: HostCall | None = None,
    ) -> None:
        self._batches, self._ports, self._shards = batches, ports, shards
        self._stop, self._host_call = stop, host_call
        self._always = dict.fromkeys([*results, *(host_call.records.values() if host_call else ())])
        self._graph, self._global_step = get_default_graph(), get_global_step()
        unit = _SECONDS.get(str(iterations)[-1])
        self._seconds = int(str(iterations)[:-1]) * unit if unit else math.inf
        self._iterations: Any = math.inf if unit else int(iterations)
        self._routes: dict[Any, tuple[Any, list[Tensor]]] = {}
        self._outside = functools.cache(outside)

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._coord = coord
        self._infeed: Infeed | None = None

    def _fetchable(self, fetch: Any) -> Any:
        if not isinstance(fetch, str | Tensor | Operation):
            return fetch
        node = self._graph.as_graph_element(fetch)
        return node if self._graph.is_fetchable(node) else self._outside(node)

    def _route(self, requested: Any) -> tuple[Any, list[Tensor]]:
        """What to fetch for the hooks, and the results of the shards that it takes."""
        self._graph._unsafe_unfinalize()  # A hook may ask for any tensor of the model, at any time.
        try:
            with self._graph.as_default():
                fetches = nest.map_structure(self._fetchable, requested)
        finally:
            self._graph.finalize()
        found = exchange.Fetches(self._graph, fetches)
        pending = [*found.tensors, *(x for op in found.targets for x in op.inputs)]
        seen: set[Tensor] = set()
        while pending:
            if (tensor := pending.pop()) not in seen:
                seen.add(tensor)
                pending += () if tensor.op is self._shards else tensor.op.inputs
        needed = [x for x in seen if x.op is self._shards]
        small = MAX_RIDER_SIZE * self._batches.layout.shards
        self._always.update({x: None for x in needed if (x.shape.num_elements() or math.inf) <= small})
        return fetches, needed

    def _steps_left(self, session: Any) -> float:
        if self._stop is None:
            return math.inf
        return max(int(self._stop._last_step - session.run(self._global_step)), 1)

    def perform(self, run_context: SessionRunContext, requested: Any, feeds: Any) -> tuple[Any, Any]:
        session, feeds = run_context.session, dict(feeds or {})
        if (key := exchange.structure_key(requested)) not in self._routes:
            self._routes[key] = self._route(requested)
        requested, needed = self._routes[key]
        wanted = sorted({*self._always, *needed}, key=lambda x: x.value_index)
        left: Any = self._steps_left(session)
        if self._infeed is None:
            most = _TIMED_STEPS if self._iterations == math.inf else self._iterations
            self._infeed = Infeed(self._batches, session, self._coord, min(most, left))
        due, deadline = min(self._iterations, left), time.monotonic() + self._seconds
        values: dict[Tensor, Any] = {}
        while due and not (values and time.monotonic() > deadline):
            try:
                load = self._infeed.take(due)
            except errors.OutOfRangeError:
                if not values:
                    raise
                run_context.request_stop()
                break
            due, left = due - load.count, left - load.count
            self._infeed.order(due or min(self._iterations, left))
            values = dict(zip(wanted, session.run(wanted, feeds | self._ports.feeds(load))))
            if self._host_call:
                self._host_call.run(session, load.count, values, feeds)
        return requested, feeds | values | ({} if load.real is None else {self._ports.real: load.real})
