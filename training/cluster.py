"""ClusterSpec, which lists a job's tasks, and the resolver that stands for the local accelerators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.cluster_pb2 import ClusterDef

from graphlift.frontend import logs
from graphlift.runtime.devices import list_local_devices


class ClusterSpec:
    """The addresses of tasks: for each job's name, a list or a dictionary by task index."""

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterDef):
            cluster = {job.name: job.tasks for job in cluster.job}
        elif isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        if not isinstance(cluster, Mapping):
            raise TypeError("`cluster` must be a dictionary of each job's addresses, or a ClusterDef")
        self._jobs: dict[str, dict[int, str]] = {}
        for job, tasks in cluster.items():
            if not isinstance(tasks, list | tuple | Mapping):
                raise TypeError(f"The tasks for job {job!r} must be a list or a dictionary of addresses.")
            self._jobs[job] = dict(sorted(tasks.items()) if isinstance(tasks, Mapping) else enumerate(tasks))

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({self.as_dict()})"

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}")
        return self._jobs[job_name]

    def num_tasks(self, job_name: str) -> int:
        """How many tasks a job has."""
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        """The indices of a job's tasks, in order."""
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """The address of one task."""
        if task_index not in self._tasks(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """A job's addresses by index, with None in any gap."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """The addresses of each job: a list, or a dictionary if its indices have gaps."""
        listed = {job: self.job_tasks(job) for job in self._jobs}
        return {job: dict(self._jobs[job]) if None in tasks else tasks for job, tasks in listed.items()}

    def as_cluster_def(self) -> ClusterDef:
        """The same, as a proto."""
        return ClusterDef(job=[{"name": job, "tasks": self._jobs[job]} for job in sorted(self._jobs)])


class TPUClusterResolver:
    """Stands for this process's devices. It contacts nothing, so the arguments that find a TPU are hints."""

    environment = ""

    def __init__(
        self,
        tpu: Any = None,
        zone: str | None = None,
        project: str | None = None,
        job_name: str = "worker",
        coordinator_name: str | None = None,
        coordinator_address: str | None = None,
        credentials: Any = "default",
        service: Any = None,
        discovery_url: str | None = None,
    ) -> None:
        if isinstance(tpu, list) and len(tpu) != 1:
            raise ValueError(f"Exactly one TPU must be specified, but got {tpu}.")
        if tpu not in (None, "", "local", b"", b"local"):
            logs.warning(
                "graphlift runs on the devices of this machine, and does not contact the TPU %s.", tpu
            )
        self.task_type, self.task_id = job_name, 0

    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str:
        """The target of a Session in this process."""
        return ""

    get_master = master

    def get_job_name(self) -> str:
        """The `job_name` that was given."""
        return self.task_type

    def cluster_spec(self) -> ClusterSpec:
        """An empty cluster, as there are no other tasks."""
        return ClusterSpec({})

    def num_accelerators(self, task_type: Any = None, task_id: Any = None, config_proto: Any = None) -> Any:
        """How many TPU cores JAX has here."""
        return {"TPU": sum(device.device_type == "TPU" for device in list_local_devices())}
