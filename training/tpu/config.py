"""The settings of a TPUEstimator."""

from __future__ import annotations

import collections
import re
from typing import Any, Self

from graphlift.training.estimator import config


class InputPipelineConfig:
    """How often the input function is called, and how its batches reach the shards."""

    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


def check_positive_integer(value: Any, name: str) -> None:
    """Raise unless `value` is an int above zero."""
    if not isinstance(value, int):
        raise TypeError(f"{name} must be int, got {type(value)}")
    if value <= 0:
        raise ValueError(f"{name} must be positive, got {value}")


class TPUConfig(
    collections.namedtuple(
        "TPUConfig",
        "iterations_per_loop num_shards num_cores_per_replica per_host_input_for_training tpu_job_name "
        "initial_infeed_sleep_secs input_partition_dims eval_training_input_configuration "
        "experimental_host_call_every_n_steps",
    )
):
    """How steps and input are spread over a TPU.

    The job name, the infeed's sleep and the two options that partition one replica are hints.
    """

    def __new__(
        cls,
        iterations_per_loop: int | str = 2,
        num_shards: int | None = None,
        num_cores_per_replica: int | None = None,
        per_host_input_for_training: int = True,
        tpu_job_name: str | None = None,
        initial_infeed_sleep_secs: float | None = None,
        input_partition_dims: Any = None,
        eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1,
        experimental_host_call_every_n_steps: int = 1,
    ) -> Self:
        modes = InputPipelineConfig
        if not re.fullmatch(r"[1-9]\d*[smh]?", str(iterations_per_loop)):
            raise ValueError(
                "Invalid TPUConfig `iterations_per_loop` value. Give a positive integer, or a time such as "
                f"30s, 10m or 1h, and not {iterations_per_loop!r}."
            )
        if num_shards is not None:
            check_positive_integer(num_shards, "TPUConfig num_shards")
        check_positive_integer(experimental_host_call_every_n_steps, "experimental_host_call_every_n_steps")
        if num_cores_per_replica not in (None, 1, 2, 4, 8, 16, 32, 64, 128):
            raise ValueError(
                f"num_cores_per_replica must be 1, 2, 4, 8, 16, 32, 64, 128; got {num_cores_per_replica}"
            )
        if isinstance(per_host_input_for_training, bool):
            per_host_input_for_training = (
                modes.PER_HOST_V1 if per_host_input_for_training else modes.PER_SHARD_V1
            )
        if input_partition_dims is not None:
            if per_host_input_for_training != modes.PER_HOST_V2:
                raise ValueError("input_partition_dims is only supported in PER_HOST_V2 mode.")
            if num_cores_per_replica is None:
                raise ValueError("input_partition_dims requires setting num_cores_per_replica.")
        if eval_training_input_configuration not in (modes.PER_HOST_V1, modes.SLICED):
            raise ValueError(
                "eval_training_input_configuration must be PER_HOST_V1 or SLICED; "
                f"got {eval_training_input_configuration}"
            )
        given = locals()
        return super().__new__(cls, *[given[name] for name in cls._fields])


class RunConfig(config.RunConfig):
    """An Estimator's settings, and a TPUConfig."""

    def __init__(
        self,
        tpu_config: TPUConfig | None = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if master is not None and cluster is not None:
            raise ValueError("Both master and cluster are set.")
        self._tpu_config, self._cluster = tpu_config or TPUConfig(), cluster
        self._master = (master if cluster is None else cluster.master()) or ""
        self._evaluation_master = self._master if evaluation_master is None else evaluation_master

    def replace(self, **kwargs: Any) -> Self:
        """A copy with other settings, which may include `tpu_config`."""
        tpu_config = kwargs.pop("tpu_config", self._tpu_config)
        result = super().replace(**kwargs)
        result._tpu_config = tpu_config
        return result
