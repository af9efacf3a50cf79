"""RunConfig: where an Estimator keeps its model, and how often it saves and logs."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from typing import Any, Self

from tensorboard.compat.proto.config_pb2 import ConfigProto

from graphlift.frontend import logs
from graphlift.frontend.inspection import fn_args
from graphlift.runtime.hosts import job as own_job
from graphlift.runtime.hosts.description import TRAINING_JOBS, tf_config
from graphlift.training.cluster import ClusterSpec
from graphlift.training.distribute.strategies import Strategy

_UNSET: Any = object()
_NOT_NEGATIVE = (lambda value: value >= 0, "should be >= 0")
_POSITIVE = (lambda value: value > 0, "should be > 0")
_STRATEGY = (lambda value: isinstance(value, Strategy), "must be a tf.distribute.Strategy")
_SETTINGS: dict[str, tuple[Callable[[Any], Any], str] | None] = {
    "model_dir": (bool, "should be non-empty"),
    "tf_random_seed": (lambda value: isinstance(value, int), "must be integer."),
    "save_summary_steps": _NOT_NEGATIVE,
    "save_checkpoints_steps": _NOT_NEGATIVE,
    "save_checkpoints_secs": _NOT_NEGATIVE,
    "session_config": (lambda value: isinstance(value, ConfigProto), "must be instance of ConfigProto"),
    "keep_checkpoint_max": _NOT_NEGATIVE,
    "keep_checkpoint_every_n_hours": _POSITIVE,
    "log_step_count_steps": _POSITIVE,
    "train_distribute": _STRATEGY,
    "device_fn": (
        lambda value: callable(value) and fn_args(value) == ("op",),
        'must be callable with exactly one argument "op".',
    ),
    "protocol": (lambda value: value in ("grpc", "grpc+verbs"), "should be grpc or grpc+verbs"),
    "eval_distribute": _STRATEGY,
    "experimental_distribute": None,
    "experimental_max_worker_delay_secs": _NOT_NEGATIVE,
    "session_creation_timeout_secs": _POSITIVE,
}
"""What a value other than None must satisfy. A setting without a test is not supported."""


class RunConfig:
    """Read-only settings; `replace` makes a changed copy. The task's place in a cluster comes from TF_CONFIG.

    Checkpoints are written every 600 seconds unless one of the two periods is given. `protocol` and the two
    last arguments concern waiting for other tasks, and are hints.
    """

    def __init__(
        self,
        model_dir: Any = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: int | None = _UNSET,
        save_checkpoints_secs: float | None = _UNSET,
        session_config: Any = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: Any = None,
        device_fn: Any = None,
        protocol: str | None = None,
        eval_distribute: Any = None,
        experimental_distribute: Any = None,
        experimental_max_worker_delay_secs: float | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        given = locals()
        settings = {name: None if given[name] is _UNSET else given[name] for name in _SETTINGS}
        if save_checkpoints_steps is _UNSET and save_checkpoints_secs is _UNSET:
            settings["save_checkpoints_secs"] = 600
        if environment := tf_config():
            logs.info("TF_CONFIG environment variable: %s", environment)
        if "model_dir" in environment:
            if model_dir is not None and os.fspath(model_dir) != environment["model_dir"]:
                raise ValueError(
                    f"`model_dir` provided in RunConfig construct, {model_dir}, must have the same value as "
                    f"the model_dir in TF_CONFIG, {environment['model_dir']}."
                )
            settings["model_dir"] = environment["model_dir"]
        vars(self).update({f"_{name}": None for name in _SETTINGS})
        self._apply(settings)
        self._join_cluster(environment)

    def _apply(self, settings: dict[str, Any]) -> None:
        periods = {"save_checkpoints_steps", "save_checkpoints_secs"}
        chosen = [name for name in periods if settings.get(name) is not None]
        if len(chosen) == 2:
            raise ValueError("`save_checkpoints_steps` and `save_checkpoints_secs` cannot be both set.")
        for name, value in (dict.fromkeys(periods if chosen else ()) | settings).items():
            if name not in _SETTINGS:
                raise ValueError(f"Replacing {name} is not supported. Allowed properties are {[*_SETTINGS]}.")
            if value is not None:
                if (test := _SETTINGS[name]) is None:
                    raise NotImplementedError(
                        f"{name} must be None: use train_distribute and eval_distribute."
                    )
                if not test[0](value):
                    raise ValueError(f"{name} {test[1]}")
            setattr(self, f"_{name}", os.fspath(value) if isinstance(value, os.PathLike) else value)

    def _join_cluster(self, environment: dict[str, Any]) -> None:
        cluster, task = ClusterSpec(environment.get("cluster") or {}), environment.get("task") or {}
        if not cluster and (launched := own_job.shared()):  # Only the chief's address is known.
            cluster = ClusterSpec({"worker": [launched.coordinator, *[""] * (launched.size - 1)]})
            task = {"index": launched.rank}
        kind, index = task.get("type", "worker"), int(task.get("index", 0))
        order = [*TRAINING_JOBS, *sorted({*cluster.jobs} - {*TRAINING_JOBS})]
        tasks = [(job, i) for job in order if job in cluster.jobs for i in cluster.task_indices(job)]
        tasks = tasks or [("worker", 0)]
        if (kind, index) not in tasks and not (cluster and kind == "evaluator"):
            raise ValueError(f"The task in TF_CONFIG, {task}, is not among those of its cluster: {tasks}")
        self._service, self._cluster_spec = environment.get("service"), cluster
        self._task_type, self._task_id = kind, index
        self._global_id_in_cluster = tasks.index((kind, index)) if (kind, index) in tasks else None
        self._master = self._evaluation_master = ""
        self._is_chief = self._global_id_in_cluster == 0
        self._num_ps_replicas = sum(job == "ps" for job, _ in tasks)
        self._num_worker_replicas = sum(job in TRAINING_JOBS for job, _ in tasks)

    def __getattr__(self, name: str) -> Any:
        # Programs also read and set `config._master` and the like, so that is where the values are.
        if name.startswith("_") or f"_{name}" not in vars(self):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return vars(self)[f"_{name}"]

    def __setattr__(self, name: str, value: Any) -> None:
        if f"_{name}" in vars(self):
            raise AttributeError(f"can't set attribute {name}: use replace({name}=...)")
        super().__setattr__(name, value)

    def replace(self, **kwargs: Any) -> Self:
        """A copy with other settings. Giving one checkpoint period turns off the other."""
        result = copy.copy(self)
        result._apply(kwargs)
        return result
