"""What a model sees of the shards that it runs on: their number, and sums across them. There is one shard."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.losses import Reduction
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.optimizers.optimizer import Optimizer

_HOST = "/replica:0/task:0/device:CPU:0"


class TPUContext:
    """`params["context"]`: the place of an input or model function among the hosts and replicas."""

    num_replicas = num_hosts = num_of_replicas_per_host = 1
    current_host = 0
    device_assignment = None

    def __init__(self, call_from_input_fn: bool = True) -> None:
        self._call_from_input_fn = call_from_input_fn

    def current_input_fn_deployment(self) -> tuple[str, int, int, int]:
        """The host's device, the index of this call, the number of calls, and the replicas that it feeds."""
        if not self._call_from_input_fn:
            raise RuntimeError("This TPUContext instance must not be called from model_fn.")
        return _HOST, self.current_host, self.num_hosts, self.num_of_replicas_per_host

    def device_for_replica(self, replica_id: int) -> tuple[str, int]:
        """The device of a replica's host, and the replica's index on that host."""
        if not 0 <= replica_id < self.num_replicas:
            raise ValueError(f"There is no replica {replica_id} among {self.num_replicas}.")
        return _HOST, replica_id


def _check_groups(group_assignment: Any) -> None:
    if group_assignment is not None and [list(group) for group in group_assignment] != [[0]]:
        raise ValueError(f"group_assignment must be a permutation of the one shard. Got {group_assignment}")


def cross_replica_sum(x: Any, group_assignment: Any = None, name: str | None = None) -> Tensor:
    """The sum of `x` over the shards."""
    _check_groups(group_assignment)
    return identity(x, name or "CrossReplicaSum")


class CrossShardOptimizer(Optimizer):
    """Applies `opt` to the mean, or the sum, of the shards' gradients. Over one shard both are its own."""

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
        _check_groups(group_assignment)
        super().__init__(False, name)
        self._opt = opt

    def compute_gradients(self, loss: Any, var_list: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        """This shard's gradients."""
        return self._opt.compute_gradients(loss, var_list=var_list, **kwargs)

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        """Apply the gradients of all shards."""
        return self._opt.apply_gradients(grads_and_vars, global_step, name)

    def get_slot(self, var: Any, name: str) -> Any:
        """A slot of the wrapped optimizer."""
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        """The names of the wrapped optimizer's slots."""
        return self._opt.get_slot_names()

    def variables(self) -> list[Any]:
        """The wrapped optimizer's state."""
        return self._opt.variables()
