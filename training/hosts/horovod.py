"""`horovod.tensorflow`, on JAX's collectives. With one process it adds no exchange to the graph."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import get_collection, get_default_graph, name_scope
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.control.processes import ProcessBroadcast, ProcessGather, ProcessSum
from graphlift.frontend.optimizers.optimizer import Optimizer, Pairs
from graphlift.runtime.hosts import job, meetings
from graphlift.training.hosts.wrapping import WrappingOptimizer
from graphlift.training.monitoring.protocol import SessionRunHook

Average, Sum = "Average", "Sum"
_PLACE: dict[str, int] = {}


def init(comm: Any = None) -> None:
    """Wait for the other processes, if this is one of several."""
    if comm is not None:
        raise NotImplementedError("hvd.init takes no communicator: all the processes of the job take part.")
    if not _PLACE:
        found = job.join_independently()
        own, machines = (
            (found.rank, meetings.meet("hvd.init()", socket.gethostname())) if found else (0, [""])
        )
        _PLACE.update(rank=own, size=len(machines))
        _PLACE.update(
            local_rank=machines[:own].count(machines[own]), local_size=machines.count(machines[own])
        )


def shutdown() -> None:
    """Undo `init`. The process leaves its job when it ends."""
    _PLACE.clear()


def is_initialized() -> bool:
    """Whether `init` has been called."""
    return bool(_PLACE)


def _place(name: str) -> int:
    if not _PLACE:
        raise ValueError("Horovod has not been initialized; use hvd.init().")
    return _PLACE[name]


def size() -> int:
    """The number of processes."""
    return _place("size")


def rank() -> int:
    """This process's number among them."""
    return _place("rank")


def local_size() -> int:
    """The number of processes on this machine."""
    return _place("local_size")


def local_rank() -> int:
    """This process's number among those."""
    return _place("local_rank")


def mpi_threads_supported() -> bool:
    """False: there is no MPI to share with mpi4py."""
    return False


class Compression:
    """How tensors travel: as they are, or floating-point ones as float16."""

    class none:
        @staticmethod
        def compress(tensor: Tensor) -> tuple[Tensor, Any]:
            return tensor, None

        @staticmethod
        def decompress(tensor: Tensor, ctx: Any) -> Tensor:
            return tensor

    class fp16:
        @staticmethod
        def compress(tensor: Tensor) -> tuple[Tensor, Any]:
            return cast(tensor, dtypes.float16) if tensor.dtype.is_floating else tensor, tensor.dtype

        @staticmethod
        def decompress(tensor: Tensor, ctx: Any) -> Tensor:
            return cast(tensor, ctx.base_dtype)


def _averages(average: bool | None, op: str | None) -> bool:
    if op not in (None, Average, Sum):
        raise NotImplementedError(f"op must be hvd.Average or hvd.Sum, but is {op!r}")
    if op is not None and average is not None:
        raise ValueError("The op parameter supersedes average. Please provide only one of them.")
    return op != Sum if average is None else average


def _arrays(values: Sequence[Any]) -> list[Tensor]:
    tensors = [convert_to_tensor(value) for value in values]
    for tensor in tensors:
        if tensor.dtype.on_host:
            raise TypeError(f"Processes cannot exchange '{tensor.name}', of type {tensor.dtype.name}")
    return tensors


def _reduced(values: Sequence[Any], average: bool, compression: Any, name: str | None = None) -> list[Any]:
    """Each value over all processes, or None for None. All the dense ones travel together."""
    dense = _arrays([x for x in values if x is not None and not isinstance(x, IndexedSlices)])
    if any(x.dtype.is_bool for x in dense):
        raise TypeError("allreduce cannot add tensors of type bool")
    packed = [compression.compress(x) for x in dense]
    sums = [x for x, _ in packed]
    if sums and size() > 1:
        sums = ProcessSum.build(sums, name=name or "HorovodAllreduce").outputs
    unpacked = (compression.decompress(x, context) for x, (_, context) in zip(sums, packed))

    def scaled(x: Tensor) -> Tensor:
        return x / size() if average else x

    def result(x: Any) -> Any:
        if isinstance(x, IndexedSlices):
            return IndexedSlices(scaled(allgather(x.values)), allgather(x.indices), x.dense_shape)
        return None if x is None else scaled(next(unpacked))

    return list(map(result, values))


def allreduce(
    tensor: Any,
    average: bool | None = None,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Any = Compression.none,
    op: str | None = None,
    name: str | None = None,
) -> Any:
    """The mean, or the sum, of a tensor or of IndexedSlices over the processes. The devices are hints."""
    return _reduced([tensor], _averages(average, op), compression, name)[0]


def allgather(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The rows of `tensor` in all processes, in the order of their ranks. Their numbers may differ."""
    if size() == 1:
        return identity(tensor, name)
    return ProcessGather(_arrays([tensor])[0], rank=rank(), name=name or "HorovodAllgather")


def _broadcast(values: Sequence[Any], root_rank: int, name: str | None = None) -> list[Tensor]:
    if not 0 <= root_rank < size():
        raise ValueError(f"root_rank must be one of the {size()} ranks, but is {root_rank}")
    if size() == 1 or not values:
        return [identity(value, name) for value in values]
    attributes: Any = {"root_rank": root_rank, "rank": rank(), "name": name or "HorovodBroadcast"}
    return ProcessBroadcast.build(_arrays(values), **attributes).outputs


def broadcast(tensor: TensorLike, root_rank: int, name: str | None = None) -> Tensor:
    """The value of `tensor` in the process `root_rank`."""
    return _broadcast([tensor], root_rank, name)[0]


def broadcast_variables(variables: Sequence[Any], root_rank: int) -> Operation:
    """The op that gives `variables` the values that they have in the process `root_rank`."""
    variables = list(variables) if size() > 1 else []
    return group(*(v.assign(value) for v, value in zip(variables, _broadcast(variables, root_rank))))


def broadcast_global_variables(root_rank: int) -> Operation:
    """`broadcast_variables` for all global variables."""
    return broadcast_variables(get_collection(GraphKeys.GLOBAL_VARIABLES), root_rank)


class BroadcastGlobalVariablesHook(SessionRunHook):
    """Starts each session from the variables of the process `root_rank`. `device` is a hint."""

    def __init__(self, root_rank: int, device: str = "") -> None:
        self.root_rank, self.device = root_rank, device
        self.bcast_op: Operation | None = None

    def begin(self) -> None:
        if self.bcast_op is None or self.bcast_op.graph is not get_default_graph():
            self.bcast_op = broadcast_global_variables(self.root_rank)

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self.bcast_op)


class DistributedOptimizer(WrappingOptimizer):
    """Its `compute_gradients` averages those of `optimizer` over the processes. The devices are hints."""

    def __init__(
        self,
        optimizer: Optimizer,
        name: str | None = None,
        use_locking: bool = False,
        device_dense: str = "",
        device_sparse: str = "",
        compression: Any = Compression.none,
        sparse_as_dense: bool = False,
        backward_passes_per_step: int = 1,
        op: str = Average,
    ) -> None:
        if backward_passes_per_step != 1:
            raise NotImplementedError("DistributedOptimizer does not support backward_passes_per_step")
        super().__init__(optimizer, use_locking, name or f"Distributed{type(optimizer).__name__}")
        self._compression, self._sparse_as_dense = compression, sparse_as_dense
        self._average = _averages(None, op)

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Pairs:
        pairs = self._optimizer.compute_gradients(*args, **kwargs)
        if size() == 1:
            return pairs
        with name_scope(f"{self._name}_Allreduce"):
            own = [convert_to_tensor(g) if self._sparse_as_dense and g is not None else g for g, _ in pairs]
            return list(zip(_reduced(own, self._average, self._compression), (var for _, var in pairs)))
