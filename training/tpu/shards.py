"""What a model sees of its shards: their number, its place among them, and their optimizer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from graphlift.frontend import logs
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.losses import Reduction
from graphlift.frontend.ops.control.replicas import cross_replica_sum, replica_count
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.training.hosts.wrapping import WrappingOptimizer

_ONE_SHARD = object()


class TpuContext:
    """Tells whether the default graph is being built for shards."""

    @property
    def number_of_shards(self) -> int | None:
        """None outside a sharded computation."""
        return replica_count() or get_default_graph().attachments.get(_ONE_SHARD)


def is_building_shards(graph: Graph) -> bool:
    """Whether a graph's new ops go into a computation for the TPU."""
    with graph.as_default():
        return TpuContext().number_of_shards is not None


@contextlib.contextmanager
def one_shard() -> Iterator[None]:
    """The block builds a computation of one shard, which is ordinary ops."""
    settings = get_default_graph().attachments
    before, settings[_ONE_SHARD] = settings.get(_ONE_SHARD), 1
    try:
        yield
    finally:
        settings[_ONE_SHARD] = before


class TPUContext:
    """`params["context"]`: the place of an input or model function among the hosts and replicas."""

    device_assignment = None

    def __init__(
        self,
        num_replicas: int = 1,
        num_hosts: int = 1,
        current_host: int = 0,
        call: tuple[int, int] | None = None,
        *,
        internal_ctx: Any = None,
        input_device: str | None = None,
        invocation_index: int = 0,
        call_from_input_fn: bool = True,
    ) -> None:
        """`call` is the index of a call of the input function, and the number of those on all hosts.

        A program's own copy of TPUEstimator gives the keywords instead. `input_device` is a hint.
        """
        if internal_ctx is not None:
            num_replicas, num_hosts = internal_ctx.num_replicas, internal_ctx.num_hosts
            call = (invocation_index, num_hosts) if call_from_input_fn else None
        self.num_replicas, self.num_hosts, self.current_host = num_replicas, num_hosts, current_host
        self.num_of_replicas_per_host = num_replicas // num_hosts
        self._call = call

    def current_input_fn_deployment(self) -> tuple[str, int, int, int]:
        """The host's device, the index of this call, the number of calls, and the replicas that it feeds."""
        if self._call is None:
            raise RuntimeError("This TPUContext instance must not be called from model_fn.")
        index, calls = self._call
        return _host_device(self.current_host), index, calls, self.num_replicas // calls

    def device_for_replica(self, replica_id: int) -> tuple[str, int]:
        """The device of a replica's host, and the replica's index on that host."""
        if not 0 <= replica_id < self.num_replicas:
            raise ValueError(f"There is no replica {replica_id} among {self.num_replicas}.")
        host, index = divmod(replica_id, self.num_of_replicas_per_host)
        return _host_device(host), index


def _host_device(host: int) -> str:
    return f"/replica:0/task:{host}/device:CPU:0"


class CrossShardOptimizer(WrappingOptimizer):
    """Applies `opt` to the mean, or the sum, of the shards' gradients.

    For the mean, `compute_gradients` divides the loss; `apply_gradients` always sums.
    """

    def __init__(
        self,
        opt: Optimizer,
        reduction: str = Reduction.MEAN,
        name: str = "CrossShardOptimizer",
        group_assignment: Any = None,
    ) -> None:
        if reduction not in (Reduction.SUM, Reduction.MEAN):
            raise ValueError(f"Unsupported reduction: {reduction}.")
        if not isinstance(opt, Optimizer):
            raise TypeError(f"CrossShardOptimizer only works with tf.training.Optimizer and not {opt!r}.")
        super().__init__(opt, False, name)
        self._reduction, self._groups = reduction, group_assignment

    def compute_gradients(self, loss: Any, var_list: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        """This shard's part of the gradients."""
        shards = TpuContext().number_of_shards
        if shards is None:
            logs.warning("CrossShardOptimizer is used outside a sharded computation, so there is one shard.")
        elif shards > 1 and self._reduction == Reduction.MEAN:
            summed_over = shards if self._groups is None else len(self._groups[0])
            loss = self._call_if_callable(loss) * (1 / summed_over)
        return self._opt.compute_gradients(loss, var_list=var_list, **kwargs)

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        """Apply the sum of the shards' gradients. IndexedSlices become dense, so all rows' slots decay."""
        summed = [(g if g is None else cross_replica_sum(g, self._groups), var) for g, var in grads_and_vars]
        return self._opt.apply_gradients(summed, global_step, name)
