"""SyncReplicasOptimizer for one worker, which has nobody to wait for and no stale gradient to drop."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import control_dependencies, get_collection, name_scope
from graphlift.frontend.ops.array.shaping import zeros
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group, no_op
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.queues import FIFOQueue
from graphlift.frontend.optimizers.optimizer import Optimizer, Pairs
from graphlift.frontend.variables.collections import report_uninitialized_variables
from graphlift.frontend.variables.variable import Variable
from graphlift.training.hosts.servers import require_one_worker
from graphlift.training.hosts.wrapping import WrappingOptimizer
from graphlift.training.monitoring.protocol import SessionRunHook
from graphlift.training.queue_runner import QueueRunner


def _local_zeros(shape: Any, dtype: Any, name: str) -> Variable:
    local = [GraphKeys.LOCAL_VARIABLES]
    return Variable(lambda: zeros(shape, dtype), False, local, name=name)  # type: ignore[abstract]


class _IdleRunner(QueueRunner):
    """The training op applies the gradients itself, which leaves no work for a thread."""

    def create_threads(self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False) -> Any:
        return []


class _Hook(SessionRunHook):
    def __init__(self, optimizer: SyncReplicasOptimizer, num_tokens: int) -> None:
        self._optimizer, self._num_tokens = optimizer, num_tokens

    def begin(self) -> None:
        if self._optimizer.chief_init_op is None:
            raise ValueError("SyncReplicasOptimizer.apply_gradient should be called before using the hook.")
        self._optimizer.get_init_tokens_op(self._num_tokens)

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._optimizer.chief_init_op)


class SyncReplicasOptimizer(WrappingOptimizer):
    """Applies `opt` to the mean gradients of every `replicas_to_aggregate` runs of the training op."""

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        workers = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        require_one_worker("This SyncReplicasOptimizer", workers)
        if replicas_to_aggregate < 1:
            raise ValueError(f"replicas_to_aggregate must be at least 1, but is {replicas_to_aggregate}")
        super().__init__(opt, use_locking, name)
        self._count, self._averages, self._averaged = (
            replicas_to_aggregate,
            variable_averages,
            variables_to_average,
        )
        self.chief_init_op: Operation | None = None

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        """A tensor that trains, and gives the global step that it has reached."""
        pairs = list(grads_and_vars)
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        local_step = _local_zeros([], global_step.dtype.base_dtype, "sync_rep_local_step")
        self.ready_for_local_init_op = report_uninitialized_variables(
            get_collection(GraphKeys.GLOBAL_VARIABLES)
        )
        if self._count == 1:
            update, state = self._update(pairs, global_step, name), list[Variable]()
        else:
            update, state = self._accumulate(pairs, global_step, name)
        self.local_step_init_op = group(local_step.assign(global_step), *(v.initializer for v in state))
        self.chief_init_op = self.local_step_init_op
        with name_scope(self._name):
            self._runner = _IdleRunner(FIFOQueue(1, dtypes.int32, name="dummy_queue"), [no_op()])
        with control_dependencies([update]):
            return local_step.assign(global_step.read_value())

    def _update(self, pairs: Pairs, global_step: Any, name: str | None) -> Operation:
        update = self._optimizer.apply_gradients(pairs, global_step, name)
        if self._averages is None:
            return update
        with control_dependencies([update]):
            return self._averages.apply(self._averaged)

    def _accumulate(self, pairs: Pairs, global_step: Any, name: str | None) -> tuple[Any, list[Variable]]:
        pairs = [(gradient, var) for gradient, var in pairs if gradient is not None]
        if any(isinstance(gradient, IndexedSlices) for gradient, _ in pairs):
            raise NotImplementedError(
                "One worker cannot aggregate several sparse gradients; make them dense."
            )
        with name_scope(self._name):
            runs = _local_zeros([], dtypes.int32, "runs")
            sums = [_local_zeros(var.shape, var.dtype.base_dtype, "sum") for _, var in pairs]
            added = [total.assign_add(gradient) for total, (gradient, _) in zip(sums, pairs)]

        def apply() -> Operation:
            means = [(x / cast(self._count, x.dtype.base_dtype), var) for x, (_, var) in zip(added, pairs)]
            with control_dependencies([self._update(means, global_step, name)]):
                return group(*(v.assign(zeros(v.shape, v.dtype.base_dtype)) for v in [runs, *sums]))

        with control_dependencies(added):
            return cond(runs.assign_add(1) >= self._count, apply, no_op), [runs, *sums]

    def get_chief_queue_runner(self) -> QueueRunner:
        """A runner that starts no thread."""
        if self.chief_init_op is None:
            raise ValueError("Should be called after apply_gradients().")
        return self._runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """An op with no effect, if `num_tokens` would be enough for the first step."""
        if self.chief_init_op is None:
            raise ValueError("get_init_tokens_op() should be called after apply_gradients().")
        if -1 != num_tokens < self._count - 1:
            raise ValueError(
                f"Too few tokens to finish the first step: {num_tokens} (given) vs {self._count - 1} (needed)"
            )
        return no_op("no_init_tokens")

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """The hook that readies the optimizer in a MonitoredSession."""
        return _Hook(self, num_tokens)
