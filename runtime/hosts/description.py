"""Reads from the environment which job this process belongs to. It contacts nothing."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

TRAINING_JOBS = ("chief", "master", "worker")
_LAUNCHERS = (
    ("HOROVOD_SIZE", "HOROVOD_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
)
_OWN = "GRAPHLIFT_PROCESSES", "GRAPHLIFT_PROCESS_INDEX"


class Job(NamedTuple):
    """Process 0 is the chief, and listens at `coordinator`."""

    coordinator: str
    size: int
    rank: int
    source: str


def tf_config() -> dict[str, Any]:
    """The environment variable TF_CONFIG, parsed."""
    try:
        found = json.loads(os.environ.get("TF_CONFIG") or "{}")
    except ValueError as error:
        raise ValueError(f"The environment variable TF_CONFIG is not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"The environment variable TF_CONFIG must hold a JSON object, but has {found!r}")
    return found


def number(variable: str, default: int = 0, least: int = 0) -> int:
    """The whole number in an environment variable."""
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"{variable} must be a whole number of at least {least}, but is {text!r}")
    return int(text)


def _from_tf_config() -> Job | None:
    config = tf_config()
    cluster, task = config.get("cluster") or {}, config.get("task") or {}
    if not (isinstance(cluster, dict) and isinstance(task, dict)):
        raise ValueError(f"The cluster and the task in TF_CONFIG must be JSON objects, but it has {config}")
    addresses: dict[tuple[Any, int], str] = {}
    for job in TRAINING_JOBS:
        tasks = cluster.get(job, [])
        if not isinstance(tasks, list | dict):
            raise ValueError(f"The job {job!r} in TF_CONFIG must be a list of addresses, but is {tasks!r}")
        pairs = tasks.items() if isinstance(tasks, dict) else enumerate(tasks)
        addresses.update(sorted(((job, int(index)), address) for index, address in pairs))
    own = task.get("type"), int(task.get("index", 0))
    if len(addresses) < 2 or own[0] in ("evaluator", "ps"):
        return None
    if own not in addresses:
        raise ValueError(f"The task in TF_CONFIG, {task}, is not among those of its cluster: {[*addresses]}")
    return Job(next(iter(addresses.values())), len(addresses), list(addresses).index(own), "TF_CONFIG")


def described(by_launcher: bool = False) -> Job | None:
    """The job, if it has several processes. The options of `graphlift run` come before TF_CONFIG.

    A program under mpirun may do its own exchanges, so a launcher's variables count only along with a
    coordinator, or if `by_launcher`.
    """
    coordinator = os.environ.get("GRAPHLIFT_COORDINATOR", "")
    sources = [_OWN, *(_LAUNCHERS if coordinator or by_launcher else ())]
    names = next((pair for pair in sources if any(map(os.environ.get, pair))), _OWN if coordinator else None)
    if names is None:
        return _from_tf_config()
    size, rank = number(names[0]), number(names[1])
    if (size, rank) == (1, 0):
        return None
    if not (coordinator and all(map(os.environ.get, names))):
        raise ValueError(
            "A job of several processes needs `graphlift run --coordinator HOST:PORT`, and both "
            "--processes and --process-index unless mpirun or horovodrun has started it."
        )
    if rank >= size:
        raise ValueError(f"The index of this process must be less than the {size} processes, but is {rank}")
    return Job(coordinator, size, rank, "the launcher")


def local_rank() -> int | None:
    """This process's number on its machine, if a launcher has given it one."""
    names = (rank.replace("_RANK", "_LOCAL_RANK") for _, rank in _LAUNCHERS)
    return next((number(name) for name in names if name in os.environ), None)
