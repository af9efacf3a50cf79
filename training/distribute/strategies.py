"""The strategies that a RunConfig takes as `train_distribute` and `eval_distribute`."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.devices import DeviceSpec
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.lowering.devices import placement
from graphlift.runtime.hosts import job
from graphlift.training.distribute.replicas import Mirror


class CrossDeviceOps:
    """How sums travel between devices. That is up to XLA, so this and all its arguments are hints."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("accumulation_fn") is not None:
            raise NotImplementedError("The values of replicas are added: accumulation_fn must be None.")


class CollectiveCommunication(enum.Enum):
    """A hint."""

    AUTO, RING, NCCL = "AUTO", "RING", "NCCL"


@dataclasses.dataclass(frozen=True)
class InputContext:
    """What an input function gets as `input_context`: each process has one pipeline."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """A replica's share of a batch."""
        if global_batch_size % self.num_replicas_in_sync:
            raise ValueError(
                f"The `global_batch_size` {global_batch_size} is not divisible by "
                f"`num_replicas_in_sync` {self.num_replicas_in_sync}"
            )
        return global_batch_size // self.num_replicas_in_sync


class Strategy:
    """A replica for each of `devices`, in each process of the job. None stands for all that are present."""

    def __init__(self, devices: Sequence[str] | None) -> None:
        if devices is not None:
            specs = [DeviceSpec.from_string(name) for name in devices]
            if not devices or len({spec.to_string() for spec in specs}) < len(specs):
                raise ValueError(f"`devices` must be one or more distinct names, but is {devices}")
            if len({(spec.job, spec.task) for spec in specs}) > 1:
                raise NotImplementedError(
                    "Name the devices of this process only, and start one for each host."
                )
            # A numbered GPU is the name by which ops reach any kind of device.
            all_gpus = all(spec.device_type == "GPU" for spec in specs)
            devices = [f"/gpu:{(spec.device_index or 0) if all_gpus else i}" for i, spec in enumerate(specs)]
        self._devices = devices

    def mirror(self) -> Mirror:
        """The replicas, for one graph."""
        job.join()
        devices = self._devices or [f"/gpu:{i}" for i in range(len(placement.local_devices()))]
        return Mirror(self, devices, job.count(), job.index())

    @property
    def num_replicas_in_sync(self) -> int:
        replica = get_default_graph().scopes.replica
        return replica.num_replicas_in_sync if replica and replica.strategy is self else self.mirror().total


def _gpus(count: int | None) -> list[str] | None:
    if count is not None and count < 0:
        raise ValueError(f"The number of GPUs must not be negative, but is {count}")
    return None if count is None else [f"/gpu:{i}" for i in range(count or 1)]


class MirroredStrategy(Strategy):
    """Each replica takes a batch of its own, and all apply the sum of their gradients."""

    def __init__(self, devices: Sequence[str] | None = None, cross_device_ops: Any = None) -> None:
        super().__init__(devices)


class ContribMirroredStrategy(Strategy):
    """MirroredStrategy, which may also be given a number of GPUs."""

    def __init__(
        self,
        devices: Sequence[str] | None = None,
        num_gpus: int | None = None,
        num_gpus_per_worker: int | None = None,
        cross_device_ops: Any = None,
        auto_shard_dataset: bool = False,
        cross_tower_ops: Any = None,
    ) -> None:
        if sum(x is not None for x in (devices, num_gpus, num_gpus_per_worker)) > 1:
            raise ValueError("Must only specify one of `devices`, `num_gpus` and `num_gpus_per_worker`.")
        if auto_shard_dataset:
            raise NotImplementedError("auto_shard_dataset is not supported: shard by `input_context`.")
        super().__init__(_gpus(num_gpus_per_worker if num_gpus is None else num_gpus) or devices)


class OneDeviceStrategy(Strategy):
    """One replica."""

    def __init__(self, device: str) -> None:
        super().__init__([device])


class MultiWorkerMirroredStrategy(Strategy):
    """MirroredStrategy over all devices. The workers are those of TF_CONFIG."""

    def __init__(
        self, communication: Any = CollectiveCommunication.AUTO, cluster_resolver: Any = None
    ) -> None:
        if cluster_resolver is not None:
            raise NotImplementedError("The workers are those of TF_CONFIG: cluster_resolver must be None.")
        super().__init__(None)


class CollectiveAllReduceStrategy(Strategy):
    """MultiWorkerMirroredStrategy with a given number of replicas on each worker."""

    def __init__(
        self, num_gpus_per_worker: int = 0, communication: Any = CollectiveCommunication.AUTO
    ) -> None:
        super().__init__(_gpus(num_gpus_per_worker))


class _NoStrategy:
    num_replicas_in_sync = 1
    scope = staticmethod(contextlib.nullcontext)


def get_strategy() -> Any:
    """The strategy under which a model is being built, or else one that tells of a single replica."""
    replica = get_default_graph().scopes.replica
    return replica.strategy if replica else _NoStrategy()
