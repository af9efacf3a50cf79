"""What a program's own copy of TensorFlow's TPUEstimator asks of the modules around that class."""

from __future__ import annotations

import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphlift.runtime.hosts import job
from graphlift.training.estimator.spec import ModeKeys
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.tpu.config import InputPipelineConfig, RunConfig
from graphlift.training.tpu.shards import TPUContext


class EstimatorContext:
    """The batch sizes and the input mode. There is one shard, as such a copy loops over the infeed."""

    num_hosts = num_replicas = num_cores = num_of_cores_per_host = num_of_replicas_per_host = 1
    master_job = device_assignment = input_partition_dims = None
    mode: str

    def __init__(
        self,
        config: RunConfig,
        train_batch_size: int | None,
        eval_batch_size: int | None,
        predict_batch_size: int | None,
        use_tpu: bool,
        eval_on_tpu: bool = True,
    ) -> None:
        if use_tpu and ((config.tpu_config.num_shards or 1) > 1 or job.count() > 1):
            raise NotImplementedError(
                "A program's own copy of TPUEstimator runs one shard in one process. Set num_shards=1 or "
                "use_tpu=False, or use tf.estimator.tpu.TPUEstimator, which runs any number."
            )
        self.config = self._config = config
        self._use_tpu, self._eval_on_tpu = use_tpu, eval_on_tpu
        self._batch_sizes = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }

    @contextlib.contextmanager
    def with_mode(self, mode: str) -> Iterator[EstimatorContext]:
        """A copy that answers for one mode."""
        own = copy.copy(self)
        own.mode = mode
        yield own

    def is_running_on_cpu(self, is_export_mode: bool = False) -> bool:
        """Whether the model is built as in a plain Estimator, with no infeed."""
        return is_export_mode or not self._use_tpu or (self.mode == ModeKeys.EVAL and not self._eval_on_tpu)

    @property
    def global_batch_size(self) -> int | None:
        return self._batch_sizes[self.mode]

    batch_size_for_input_fn = batch_size_for_model_fn = global_batch_size

    def _has_input_mode(self, wanted: int) -> bool:
        return self.config.tpu_config.per_host_input_for_training == wanted

    def is_input_sharded_per_core(self) -> bool:
        return self.mode == ModeKeys.TRAIN and self._has_input_mode(InputPipelineConfig.PER_SHARD_V1)

    def is_input_per_host_with_iterators(self) -> bool:
        return self._has_input_mode(InputPipelineConfig.PER_HOST_V2)

    def is_input_broadcast_with_iterators(self) -> bool:
        return self._has_input_mode(InputPipelineConfig.BROADCAST)

    def device_for_replica(self, replica_id: int) -> tuple[str, int]:
        """The device of the replica's host, and the ordinal of its core."""
        return TPUContext().device_for_replica(replica_id)

    def tpu_host_placement_function(self, *, replica_id: int = 0, host_id: int = 0) -> str:
        """The device of a host, or of a replica's host."""
        return self.device_for_replica(replica_id or host_id)[0]

    def tpu_ordinal_function(self, host_id: int) -> Callable[[int], int]:
        """Gives the ordinal of the core of each of a host's shards."""
        return lambda shard: self.device_for_replica(host_id + shard)[1]


class MultiHostDatasetInitializerHook(SessionRunHook):
    """Runs the initializers of iterators when the session is made."""

    def __init__(self, dataset_initializers: Sequence[Any]) -> None:
        self._initializers = dataset_initializers

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._initializers)


class TensorTracer:
    """graphlift has no tensor tracer. Programs ask whether it is on."""

    @staticmethod
    def is_enabled() -> bool:
        """False; it raises if the environment asks for tracing."""
        if re.search(r"--enable(=['\"]?(1|t|y)|\s|$)", os.environ.get("TENSOR_TRACER_FLAGS", "").lower()):
            raise NotImplementedError("graphlift has no tensor tracer: unset TENSOR_TRACER_FLAGS.")
        return False
