"""Joins the job, by `jax.distributed`, and says what part this process has in it.

The processes of a shared job train one model, and its chief writes the files. Under Horovod they are
independent: each has a model of its own, and exchanges only what the program says.
"""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import functools
import gc
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.extend.backend
from jax._src import distributed, xla_bridge
from jaxlib import _jax

from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.lowering.devices import placement
from graphlift.runtime.hosts import description, meetings
from graphlift.runtime.hosts.description import Job

JOIN_SECS = 300
HEARTBEAT_SECS = 30
_NEVER_SECS = 10**6
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "[::1]": "::1"}
WHAT_TO_USE = (
    "To train one model in several processes, use TPUEstimator(use_tpu=True), "
    "RunConfig(train_distribute=MirroredStrategy()) or horovod.tensorflow; see docs/hosts.md."
)
_WRITES_ANYWAY = contextvars.ContextVar("writes anyway", default=False)


class _Membership:
    joined: Job | None = None
    is_independent = False


def _shared_job() -> Job | None:
    return None if _Membership.is_independent else _Membership.joined or description.described()


def shared() -> Job | None:
    """The job with whose other processes this one shares its model, if it does so now."""
    return None if placement.ALONE.get() else _shared_job()


def count() -> int:
    """Among how many processes the replicas are divided."""
    return job.size if (job := shared()) else 1


def index() -> int:
    """Which of them this one is."""
    return job.rank if (job := shared()) else 0


def writes() -> bool:
    """Whether this process writes checkpoints, events and exports."""
    return _WRITES_ANYWAY.get() or not (job := _shared_job()) or job.rank == 0


@contextlib.contextmanager
def _switched_on(switch: contextvars.ContextVar[bool]) -> Iterator[None]:
    token = switch.set(True)
    try:
        yield
    finally:
        switch.reset(token)


def alone() -> contextlib.AbstractContextManager[None]:
    """Within the block, this thread uses the devices of this process, and waits for no other."""
    return _switched_on(placement.ALONE)


def writing_anyway() -> contextlib.AbstractContextManager[None]:
    """For a checkpoint that is part of something which this process writes."""
    return _switched_on(_WRITES_ANYWAY)


def is_joint(graph: Graph) -> bool:
    """Whether all the processes run this graph together."""
    return bool(shared()) and any(op.type in ("Replicate", "ProcessSum") for op in graph.get_operations())


def from_chief(purpose: str, find: Callable[[], Any]) -> Any:
    """What `find()` gives in the chief. All the processes that share a model must ask."""
    if not shared():
        return find()
    join()
    return meetings.meet(purpose, find() if index() == 0 else None)[0]


def refuse_separate_copies(what: str) -> None:
    """For a training that is not replicated."""
    if job := shared():
        raise NotImplementedError(
            f"{what} is not replicated, but {job.source} makes this process one of {job.size}, each of which "
            f"would train a copy of its own. {WHAT_TO_USE} Or start one process, without TF_CONFIG."
        )


def join() -> None:
    """Wait for the other processes of the shared job, if there is one. Calling it again is harmless."""
    if job := shared():
        _connect(job, None)


def join_independently() -> Job | None:
    """Join a job in which this process keeps its devices, its variables and its files to itself."""
    if job := _Membership.joined or description.described(by_launcher=True):
        _connect(job, None if "CUDA_VISIBLE_DEVICES" in os.environ else description.local_rank())
        _Membership.is_independent = True
        placement.use_devices(jax.local_devices())
    return job


class _Watchdog:
    """Ends the process during a wait inside JAX, which no exception can end.

    Its thread starts beforehand, since from Python 3.12 none can while the interpreter exits.
    """

    def __init__(self) -> None:
        self._orders: queue.SimpleQueue[tuple[float, str, threading.Event]] = queue.SimpleQueue()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            seconds, message, done = self._orders.get()
            if not done.wait(seconds):
                print(f"graphlift: {message}", file=sys.stderr, flush=True)
                os._exit(1)

    @contextlib.contextmanager
    def ending_after(self, seconds: float, message: str) -> Iterator[None]:
        self._orders.put((seconds, message, done := threading.Event()))
        try:
            yield
        finally:
            done.set()


def _restart_backend() -> None:
    """A backend learns of other processes only as it starts, and a look at the devices has started it."""
    gc.collect()
    if jax.live_arrays():
        raise RuntimeError(
            "This process must join its job while it holds no array. Call hvd.init(), or start the "
            "replicated training, before any other Session, or close that Session first."
        )
    jax.extend.backend.clear_backends()


def _loopback_client(host: str) -> Any:
    """Gloo would listen at the address of the machine's name."""
    return xla_bridge.make_cpu_client(_jax.make_gloo_tcp_collectives(distributed.global_state.client, host))


def _connect(job: Job, gpu: int | None) -> None:
    if _Membership.joined:
        return
    host, _, port = str(job.coordinator).rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 1 << 16):
        raise ValueError(f"The chief's address must be HOST:PORT, but {job.source} gives {job.coordinator!r}")
    patience = description.number("GRAPHLIFT_JOIN_SECS", JOIN_SECS, least=1)
    heartbeat = description.number("GRAPHLIFT_HEARTBEAT_SECS", HEARTBEAT_SECS, least=2)
    if xla_bridge.backends_are_initialized():
        _restart_backend()
    if host in _LOOPBACK:
        factory = functools.partial(_loopback_client, _LOOPBACK[host])
        jax.extend.backend.register_backend_factory("cpu", factory, priority=0, fail_quietly=False)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    logs.info("Process %d of %d is waiting for the others at %s.", job.rank, job.size, job.coordinator)
    late = (
        f"not all {job.size} processes joined at {job.coordinator} within {patience} s, so process "
        f"{job.rank} stops. See the logs of the others; GRAPHLIFT_JOIN_SECS sets the time."
    )
    watchdog = _Watchdog()
    with watchdog.ending_after(patience, late):
        jax.distributed.initialize(
            job.coordinator,
            job.size,
            job.rank,
            local_device_ids=gpu,
            cluster_detection_method="deactivate",
            initialization_timeout=patience + 60,
            heartbeat_timeout_seconds=heartbeat,
            coordinator_bind_address=job.coordinator if host in _LOOPBACK else None,
        )
        jax.devices()  # The backends of all processes start together.
    _Membership.joined = job
    atexit.register(_leave, watchdog, heartbeat)


def _leave(watchdog: _Watchdog, patience: float) -> None:
    """Stay until all have ended, and tell whichever needs this process that it has."""
    error = getattr(sys, "last_value", None)
    reason = error and f"{type(error).__name__}: {error}".splitlines()[0].rstrip(": ")
    sys.stdout.flush()
    with watchdog.ending_after(
        patience if error else _NEVER_SECS, "leaving the job without waiting for the others."
    ):
        meetings.wait_for_all(meetings.EXIT, reason)
