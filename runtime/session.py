"""Session: runs parts of a graph, and holds its variables between runs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from graphlift.formats import errors
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.graph.sessions import SESSIONS
from graphlift.lowering import timeline
from graphlift.lowering.options import Options
from graphlift.lowering.targets import hardware
from graphlift.lowering.values import Values
from graphlift.runtime import devices, exchange, waiting
from graphlift.runtime.hosts import job
from graphlift.runtime.partial_runs import PartialRun
from graphlift.runtime.plan import Plan, State
from graphlift.runtime.served import SERVED, Served, close_all
from graphlift.runtime.store import VariableStore

MAX_PLANS = 256


class _Call:
    """A plan, with the conversions on either side of it."""

    def __init__(
        self, graph: Graph, find_plan: Callable[..., Plan], fetches: Any, keys: tuple[Any, ...]
    ) -> None:
        self.keys, self._graph = keys, graph
        self.fetches = exchange.Fetches(graph, fetches)
        tensors = [tensor for key in self.keys for tensor in exchange.feed_tensors(graph, key)]
        self.feeds = [exchange.Feed(tensor) for tensor in tensors]
        self.nested = not all(isinstance(key, Tensor) for key in self.keys)
        self._find_plan = functools.partial(
            find_plan, tuple(self.fetches.tensors), tuple(self.fetches.targets), frozenset(tensors)
        )

    @functools.cached_property
    def plan(self) -> Plan:
        with timeline.span("planning"):
            return self._find_plan()

    def __call__(self, given: Any) -> Any:
        if timeline.LISTENERS:
            with timeline.span("run", f"a graph of {self._graph.version} ops"):
                return self._run(given)
        return self._run(given)

    def _run(self, given: Any) -> Any:
        if self.nested:
            given = [
                part for key, value in zip(self.keys, given) for part in exchange.feed_values(key, value)
            ]
        values = Values()
        for feed, value in zip(self.feeds, given):
            values[feed.tensor] = feed.convert(value)
        try:
            results = self.plan.run(values)
        except errors.OpError as error:
            # The message names the user's line; the frames of the planner and of JAX would only bury it.
            raise error.with_traceback(None) from None
        return self.fetches.pack(list(map(exchange.to_user, results, self.fetches.tensors)))


class Session:
    """Runs a graph on JAX's default device. Several threads may share one.

    The first session's `config` chooses the GPUs and their memory. Its thread counts, placement and
    optimizer options are hints, which do not change results.
    """

    def __init__(
        self,
        target: Any = "",
        graph: Graph | None = None,
        config: Any = None,
        *,
        graphlift_options: Options | None = None,
    ) -> None:
        if not isinstance(target, str | bytes | None):
            raise TypeError(f"target must be a string, but got {type(target)}")
        self._served = SERVED.get(target.decode() if isinstance(target, bytes) else target or "")
        if self._served is None and target not in ("", b"", None, "local"):
            raise errors.UnimplementedError(
                None, None, f"graphlift runs in this process, and not at {target!r}"
            )
        if graph is not None and not isinstance(graph, Graph):
            raise TypeError(f"graph must be a tf.Graph, but got {type(graph)}")
        if config is not None and type(config).__name__ != "ConfigProto":
            raise TypeError(f"config must be a tf.ConfigProto, but got {type(config)}")
        self._graph = graph or get_default_graph()
        self._config = config
        self._timeout_in_ms = config.operation_timeout_in_ms if config is not None else 0
        options = graphlift_options or Options.from_environment()
        devices.configure(config)
        if job.is_joint(self._graph):
            job.join()
        devices.limit_gpus()
        if options.device:
            hardware.require(options.device)
        self._state = State(options)
        if served := self._served:
            served.variables = self._state.variables = served.variables or self._state.variables
            self._state.resources[Served] = served
        self._find_plan = functools.lru_cache(MAX_PLANS)(functools.partial(Plan, self._state))
        # A list for each request, which gets its call: fetches may be unhashable, so they cannot be the key.
        self._call_slot: Any = functools.lru_cache(MAX_PLANS)(lambda *_: [])
        self._defaults = contextlib.ExitStack()
        self._closed = False

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def graph_def(self) -> Any:
        return self._graph.as_graph_def()

    @property
    def variable_store(self) -> VariableStore:
        """The variables, for a Saver to copy without running ops."""
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        return self._state.variables

    @property
    def options(self) -> Options:
        return self._state.options

    @property
    def sess_str(self) -> str:
        return ""

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        """The values of `fetches`, in the same nesting, with None for each op.

        Any tensor may be a key of `feed_dict`. Tracing that `options` asks for is a hint, and `run_metadata`
        stays empty. A timeout, from `options` or the config, ends waits on queues but no computation.
        """
        if not feed_dict:
            return self._timed(self._call(fetches, ()), (), options)
        if type(feed_dict) is not dict and not isinstance(feed_dict, Mapping):
            raise TypeError(f"feed_dict must be a dictionary, but got {type(feed_dict)}")
        return self._timed(self._call(fetches, tuple(feed_dict)), feed_dict.values(), options)

    def _timed(self, call: _Call, values: Any, options: Any) -> Any:
        milliseconds = (options is not None and options.timeout_in_ms) or self._timeout_in_ms
        if milliseconds <= 0 and not self._served:
            return call(values)
        with waiting.limited(milliseconds, lambda: self._closed):
            return call(values)

    def _call(self, fetches: Any, feed_keys: tuple[Any, ...]) -> _Call:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        slot = self._call_slot(exchange.structure_key(fetches), feed_keys)
        if not slot:
            slot.append(_Call(self._graph, self._find_plan, fetches, feed_keys))
        return slot[0]

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that runs `fetches`, and takes a value for each entry of `feed_list`."""
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError("`feed_list` must be a list or tuple.")
        call = self._call(fetches, tuple(feed_list or ()))

        def run(*values: Any, options: Any = None, run_metadata: Any = None) -> Any:
            if len(values) != len(call.keys) or (not accept_options and (options or run_metadata)):
                raise TypeError(
                    f"The callable takes {len(call.keys)} values, and options only with accept_options."
                )
            if self._closed:
                raise RuntimeError("Attempted to use a closed Session.")
            return self._timed(call, values, options)

        return run

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> PartialRun:
        """A handle for one run whose feeds and fetches `partial_run` takes a few at a time."""
        return PartialRun(self, fetches, feeds)

    def partial_run(self, handle: PartialRun, fetches: Any, feed_dict: Any = None) -> Any:
        """Go on with a run. What earlier calls computed is used, and not computed again."""
        if not isinstance(handle, PartialRun):
            raise errors.InvalidArgumentError(None, None, "Must run 'setup' before performing partial runs!")
        return handle.run(fetches, feed_dict or {})

    @staticmethod
    def reset(target: Any, containers: Sequence[str] | None = None, config: Any = None) -> None:
        """Forget what a `tf.train.Server` holds in these containers, or in the default one."""
        served = SERVED.get(target.decode() if isinstance(target, bytes) else target)
        if served is None:
            raise errors.UnimplementedError(None, None, f"{target!r} is the target of no tf.train.Server")
        served.reset({name.decode() if isinstance(name, bytes) else name for name in containers or [""]})

    def describe_plan(self, fetches: Any, feed_dict: Any = None) -> str:
        """How `run` computes these fetches: what runs on the host, and how often the rest was compiled."""
        return self._call(fetches, tuple(feed_dict or ())).plan.describe()

    def list_devices(self) -> list[devices.DeviceAttributes]:
        """The CPU, and the accelerators that JAX has."""
        task = f"/job:localhost/replica:0/task:{jax.process_index()}"
        return [device._replace(name=task + device.name) for device in devices.list_local_devices()]

    def as_default(self) -> contextlib.AbstractContextManager[Any]:
        """Within the block, `eval` and `run` on this thread use this session."""
        return SESSIONS.pushed(self)

    def close(self) -> None:
        """Free the variables, and stop what the session started."""
        self._closed = True
        close_all(self._state.resources)
        if self._served is None:
            self._state.variables.clear()
        self._call_slot.cache_clear()
        self._find_plan.cache_clear()

    def __enter__(self) -> Session:
        self._defaults.enter_context(self._graph.as_default())
        self._defaults.enter_context(self.as_default())
        return self

    def __exit__(self, *_: object) -> None:
        self._defaults.close()
        self.close()


class InteractiveSession(Session):
    """A Session that is the default one from when it is made until it is closed."""

    def __init__(self, target: Any = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        self._standing = contextlib.ExitStack()
        self._standing.enter_context(self.as_default())
        if graph is not None:
            self._standing.enter_context(graph.as_default())

    def close(self) -> None:
        super().close()
        self._standing.close()
