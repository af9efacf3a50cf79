"""A cluster within the test's own process."""

import itertools
from typing import Any

from graphlift.training.hosts.servers import Server

_PORTS = itertools.count(40000)


class _FurtherWorker:
    """A worker after the first, which a test may hold but not use."""

    def __getattr__(self, name: str) -> Any:
        raise NotImplementedError("graphlift runs a parameter-server program as one worker only: the first.")


def create_local_cluster(
    num_workers: int, num_ps: int, protocol: str = "grpc", worker_config: Any = None, ps_config: Any = None
) -> tuple[list[Any], list[Server]]:
    """The servers of the workers and of the parameter tasks. The ports are only names; none is opened."""
    counts, configs = (
        {"worker": min(num_workers, 1), "ps": num_ps},
        {"worker": worker_config, "ps": ps_config},
    )
    cluster = {job: [f"localhost:{next(_PORTS)}" for _ in range(n)] for job, n in counts.items() if n}
    workers, ps = (
        [Server(cluster, job, task, protocol, configs[job]) for task in range(n)] for job, n in counts.items()
    )
    return [*workers, *(_FurtherWorker() for _ in range(1, num_workers))], ps
