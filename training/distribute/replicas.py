"""A replica of a mirrored model: it shares its variables with the others, and merges their updates."""

from __future__ import annotations

import bisect
import collections
import contextlib
import enum
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.losses import LAST_REDUCTION, Reduction
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.processes import ProcessGather, ProcessSum
from graphlift.frontend.ops.math.elementwise import add_n
from graphlift.frontend.ops.state import VARIABLE_TYPES
from graphlift.frontend.variables.scope import get_variable_scope, pure_variable_scope
from graphlift.frontend.variables.variable import Variable, VariableAggregation, VariableSynchronization
from graphlift.training.distribute.lockstep import Lockstep


class ReduceOp(enum.Enum):
    """How the values of replicas become one."""

    SUM, MEAN = "SUM", "MEAN"


class Mirror:
    """The replicas of this process, one on each of `devices`. It is number `rank` of `processes`."""

    def __init__(self, strategy: Any, devices: Sequence[str], processes: int = 1, rank: int = 0) -> None:
        self.strategy, self.devices, self.processes, self.rank = strategy, devices, processes, rank
        self.total = len(devices) * processes
        self.loss_reduction = ReduceOp.SUM
        """How the loss that is trained on follows from those of the replicas."""
        self.lockstep = Lockstep(len(devices))
        self.variables: dict[Any, list[Variable]] = collections.defaultdict(list)
        """What the first replica has made with `tf.Variable`, by the name that it asked for."""
        self._turns: list[tuple[int, int | None]] = [(0, None)]
        """The size of the graph whenever a replica, or None for all together, started to build."""

    def take_turn(self, index: int | None) -> None:
        """Note who builds the coming ops, and drop any summaries but the first replica's."""
        graph = get_default_graph()
        if self._turns[-1][1]:
            summaries = graph.get_collection_ref(GraphKeys.SUMMARIES)
            summaries[:] = [x for x in summaries if x.op._id <= self._turns[-1][0]]
        self._turns.append((graph.version, index))

    def owner(self, op: Operation) -> int | None:
        """The replica that has built `op`."""
        return self._turns[bisect.bisect_left(self._turns, op._id, key=lambda turn: turn[0]) - 1][1]

    def run(self, function: Callable[[int], Any]) -> list[Any]:
        """What `function(index)` builds as each replica."""
        graph, scope, outer = get_default_graph(), get_variable_scope(), get_default_graph().scopes.devices

        def build(index: int) -> Any:
            with (
                graph.as_default(),
                graph.scopes.changed(replica=ReplicaContext(self, index), devices=outer),
                graph.name_scope(f"replica_{index}") if index else contextlib.nullcontext(),
                graph.device(self.devices[index]),
                pure_variable_scope(scope, reuse=index > 0, use_resource=True),
            ):
                self.take_turn(index)
                result = function(index)
                self.take_turn(None)
                return result

        return self.lockstep.run(build)

    def reduce(self, how: ReduceOp, columns: Sequence[Sequence[Any]]) -> list[Any]:
        """One value for each column, which has those of this process's replicas. Sparse ones stay so."""
        sums = list(map(_sum, columns))
        if self.processes > 1:
            dense = [x for x in sums if isinstance(x, Tensor)]
            joined = iter(ProcessSum.build(dense).outputs if dense else ())
            sums = [next(joined) if isinstance(x, Tensor) else x and self._gathered(x) for x in sums]
        return sums if how is ReduceOp.SUM else [x if x is None else self._divided(x) for x in sums]

    def _gathered(self, x: IndexedSlices) -> IndexedSlices:
        values, indices = (ProcessGather(part, rank=self.rank) for part in (x.values, x.indices))
        return IndexedSlices(values, indices, x.dense_shape)

    def _divided(self, x: Any) -> Any:
        if isinstance(x, IndexedSlices):
            return IndexedSlices(self._divided(x.values), x.indices, x.dense_shape)
        return x if self.total == 1 else x / self.total


def _sum(values: Sequence[Any]) -> Any:
    given = [x for x in values if x is not None]
    if not given:
        return None
    if all(isinstance(x, IndexedSlices) for x in given):
        parts = concat([x.values for x in given], 0), concat([x.indices for x in given], 0)
        return IndexedSlices(*parts, given[0].dense_shape)
    return add_n(list(map(convert_to_tensor, given)))


def _follows_local_sums(value: Tensor, variable: Variable) -> bool:
    """Whether `value` is computed from a variable of which TensorFlow gives each replica its own part."""
    known, pending, seen = value.graph.attachments[Variable], [value.op], set()
    while pending:
        op = pending.pop()
        if op in known and _is_local_sum(known[op]):
            return True
        if op not in seen and op._id >= variable.op._id:
            seen.add(op)
            pending += [x.op for x in op.inputs]
    return False


def _is_local_sum(variable: Variable) -> bool:
    on_read = variable.synchronization is VariableSynchronization.ON_READ
    return on_read and variable.aggregation is VariableAggregation.SUM


class ReplicaContext:
    """`tf.distribute.get_replica_context()`. Variables, their updates and optimizers also consult it."""

    def __init__(self, mirror: Mirror, index: int) -> None:
        self._mirror, self._index = mirror, index
        self.strategy, self.num_replicas_in_sync = mirror.strategy, mirror.total
        self.devices = (mirror.devices[index],)
        self._taken: collections.Counter[Any] = collections.Counter()

    @property
    def replica_id_in_sync_group(self) -> Tensor:
        return constant(self._mirror.rank * len(self._mirror.devices) + self._index, dtypes.int32)

    def _merge(self, purpose: str, value: Any, merge: Callable[[Sequence[Any]], Any]) -> Any:
        """Build `merge(values)` once, after the control dependencies of all replicas."""
        scopes = get_default_graph().scopes
        if scopes.region is not None and self.num_replicas_in_sync > 1:
            raise RuntimeError(
                f"Replicas cannot meet for {purpose} inside a cond or a loop. Move it outside."
            )

        def once(given: Sequence[Any]) -> Any:
            waits = tuple(dict.fromkeys(op for _, own in given for op in own))
            with scopes.changed(replica=None, control_inputs=waits):
                return merge([x for x, _ in given])

        self._mirror.take_turn(None)
        merged = self._mirror.lockstep.meet(self._index, purpose, (value, scopes.control_inputs), once)
        self._mirror.take_turn(self._index)
        return merged

    def all_reduce(self, reduce_op: Any, value: Any) -> Any:
        """The sum or the mean over the replicas of each tensor in `value`."""
        how = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        merged = self._merge(
            "all_reduce", nest.flatten(value), lambda x: self._mirror.reduce(how, list(zip(*x)))
        )
        return nest.pack_sequence_as(value, merged)

    # What the frontend calls.

    def variable(self, name: str | None, new: Variable) -> Variable:
        """`new` in the first replica, and in any other what the first has made at the same point."""
        made = self._mirror.variables[name]
        if not self._index:
            made.append(new)
        self._taken[name] += 1
        if self._taken[name] > len(made):
            raise RuntimeError(
                f"Replica {self._index} makes a variable {name!r} that replica 0 has not made."
            )
        return made[self._taken[name] - 1]

    def borrowed(self, ys: Sequence[Tensor]) -> list[Tensor]:
        """The tensors of other replicas that `ys` use, as a total of the shared collection of losses does.

        In TensorFlow those follow from other copies of the variables, and so pass back no gradient.
        """
        owner, pending, seen, found = self._mirror.owner, list(ys), set(), []
        while pending:
            if (tensor := pending.pop()) in seen or tensor.op.type in VARIABLE_TYPES:
                continue
            seen.add(tensor)
            if owner(tensor.op) == self._index:
                pending += tensor.op.inputs
            elif owner(tensor.op) is not None:
                found.append(tensor)
        return found

    def scaled_loss(self, loss: Any) -> Any:
        """The loss whose gradients, summed, are the replicas' mean; or sum, after a summed `tf.losses`."""
        averages = get_default_graph().attachments.get(LAST_REDUCTION) != Reduction.SUM
        self._mirror.loss_reduction = ReduceOp.MEAN if averages else ReduceOp.SUM
        count = self.num_replicas_in_sync
        return loss * (1 / count) if averages and count > 1 else loss

    def apply_summed(self, apply: Callable[[Any], Any], pairs: Sequence[tuple[Any, Any]]) -> Any:
        """Call `apply` once, on the sums of the replicas' gradients."""
        variables = [var for _, var in pairs]

        def merge(gradients: Sequence[Any]) -> Any:
            return apply(zip(self._mirror.reduce(ReduceOp.SUM, list(zip(*gradients))), variables))

        purpose = f"the gradients of {[var.name for var in variables]}"
        return self._merge(purpose, [gradient for gradient, _ in pairs], merge)

    def update(self, apply: Callable[[Any], Any], ref: Any, value: Any, how: Any = None) -> Any:
        """Call `apply` once, on the replicas' values, joined by `how` or else the variable's aggregation."""
        how = how or getattr(ref, "aggregation", VariableAggregation.NONE)
        name = ref.name
        if self.num_replicas_in_sync > 1:
            if how is VariableAggregation.NONE:
                raise ValueError(
                    f"You must specify an aggregation method to update {name} in Replica Context: "
                    "make it with `aggregation=tf.VariableAggregation.MEAN`, SUM or ONLY_FIRST_REPLICA."
                )
            value = convert_to_tensor(value, ref.dtype.base_dtype)
            if isinstance(ref, Variable) and _is_local_sum(ref) and _follows_local_sums(value, ref):
                raise NotImplementedError(
                    f"The update of {name} reads a sum that each replica keeps for itself in TensorFlow, but "
                    "graphlift keeps only the total. Compute it without a distribution strategy."
                )

        def merge(values: Sequence[Any]) -> Any:
            if self.num_replicas_in_sync == 1:
                return apply(value)
            if how is not VariableAggregation.ONLY_FIRST_REPLICA:
                return apply(cast(self._mirror.reduce(ReduceOp[how.name], [values])[0], value.dtype))
            own = value * int(self._mirror.rank == 0) if self._mirror.processes > 1 else value
            return apply(self._mirror.reduce(ReduceOp.SUM, [[own]])[0])

        return self._merge(f"an update of {name}", value, merge)


def get_replica_context() -> ReplicaContext:
    """The replica that is being built. Without a strategy there is one."""
    return get_default_graph().scopes.replica or ReplicaContext(Mirror(None, [""]), 0)


def in_cross_replica_context() -> bool:
    """False, since a program's own code only ever runs as a replica."""
    return False


def has_strategy() -> bool:
    """Whether a model is being built under a distribution strategy."""
    return get_default_graph().scopes.replica is not None
