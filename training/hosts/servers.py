"""What a parameter-server program starts with, for a cluster of one worker: all runs in that process."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from typing import Any

from graphlift.formats.protos import ServerDef
from graphlift.frontend import logs
from graphlift.frontend.graph.devices import DeviceSpec
from graphlift.runtime.hosts.job import WHAT_TO_USE
from graphlift.runtime.served import SERVED, Served
from graphlift.training.cluster import ClusterSpec

STANDARD_PS_OPS = (
    *("Variable", "VariableV2", "VarHandleOp"),
    *(
        f"Mutable{kind}{v}"
        for kind in ("HashTable", "HashTableOfTensors", "DenseHashTable")
        for v in ("", "V2")
    ),
)
_UNNAMED = itertools.count(1)


def require_one_worker(what: str, workers: int) -> None:
    """Raise, with the way out, if there are more."""
    if workers > 1:
        raise NotImplementedError(
            f"{what} is for {workers} workers, but graphlift runs a parameter-server program as one worker "
            f"only. {WHAT_TO_USE}"
        )


def _workers(cluster: ClusterSpec, ps_job: str | None = "ps") -> int:
    return sum(cluster.num_tasks(job) for job in cluster.jobs if job not in (ps_job, "evaluator"))


def _only(choices: list[Any], argument: str) -> Any:
    if len(choices) != 1:
        raise ValueError(f"Must specify an explicit `{argument}`.")
    return choices[0]


def idle() -> None:
    """Do as a parameter server does, which ends only when it is killed."""
    logs.warning(
        "This task has nothing to serve, as a graphlift worker holds its own variables. It may be ended."
    )
    threading.Event().wait()


class Server:
    """Holds the state of the Sessions that are given its `target`. It opens no socket.

    `protocol` and `config` are hints.
    """

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        given = server_or_cluster_def
        if isinstance(given, ServerDef):
            job_name, protocol = job_name or given.job_name, protocol or given.protocol
            task_index, given = given.task_index if task_index is None else task_index, given.cluster
        cluster = ClusterSpec(given)
        job_name = job_name or _only(cluster.jobs, "job_name")
        task_index = _only(cluster.task_indices(job_name), "task_index") if task_index is None else task_index
        address = cluster.task_address(job_name, task_index)
        require_one_worker("This server's cluster", _workers(cluster))
        self.server_def = ServerDef(
            cluster=cluster.as_cluster_def(),
            job_name=job_name,
            task_index=task_index,
            protocol=protocol or "grpc",
            default_session_config=config,
        )
        port = address.rpartition(":")[2]
        port = str(next(_UNNAMED)) if port == "0" else port
        self.target = f"grpc://localhost:{port}".encode()
        SERVED[self.target.decode()] = SERVED[f"grpc://{address}"] = Served()

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        """A server whose cluster is this process."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    def start(self) -> None:
        """Its target works from the beginning."""

    def join(self) -> None:
        """Block for ever."""
        idle()


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Any = None,
    ps_strategy: Callable[[Any], int] | None = None,
) -> Callable[[Any], str] | None:
    """A device function that names the parameter servers in turn for variables; None if there are none."""
    ps, worker = DeviceSpec.from_string(ps_device or ""), DeviceSpec.from_string(worker_device or "")
    if cluster is not None:
        cluster = ClusterSpec(cluster)
        ps_tasks = cluster.num_tasks(str(ps.job)) if ps.job in cluster.jobs else 0
    if not ps_tasks:
        return None
    if cluster is not None:
        require_one_worker("The cluster of replica_device_setter", _workers(cluster, ps.job))
    if not (ps_strategy is None or callable(ps_strategy)):
        raise TypeError("ps_strategy must be callable")
    turns, types = itertools.cycle(range(ps_tasks)), STANDARD_PS_OPS if ps_ops is None else ps_ops

    def choose(op: Any) -> str:
        if op.device and not merge_devices:
            return op.device
        own, default = DeviceSpec.from_string(op.device), worker
        if ps_device and op.type in types:
            default = ps
            if ps.job and own.job in (None, ps.job):
                default = ps.replace(task=ps_strategy(op) if ps_strategy else next(turns))
        return default.make_merged_spec(own).to_string()

    return choose
