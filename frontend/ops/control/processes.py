"""The ops by which independent processes exchange tensors. Each cuts the plan, and waits for all of them."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.math.reductions import reduce_sum


def _same_shapes(tensors: list[Operand]) -> list[Shape]:
    return [x.shape for x in tensors]


def _gathered_shape(tensor: Operand) -> Shape:
    if tensor.shape == ():
        raise ValueError("A scalar has no rows to gather")
    return tensor.shape and (None, *tensor.shape[1:])


def _sums_gradient(op: Operation, *gradients: Any) -> list[Any]:
    sums = iter(ProcessSum.build([g for g in gradients if g is not None]).outputs)
    return [None if g is None else next(sums) for g in gradients]


def _broadcast_gradient(op: Operation, *gradients: Any) -> list[Any]:
    is_root = op.attrs["rank"] == op.attrs["root_rank"]
    return [g if g is None or is_root else g * 0 for g in _sums_gradient(op, *gradients)]


def _gather_gradient(op: Operation, gradient: Tensor) -> list[Tensor]:
    rank = op.attrs["rank"]
    lengths = ProcessGather(shaping.shape(op.inputs[0])[:1], rank=rank)
    start = reduce_sum(lengths[:rank])
    return [_sums_gradient(op, gradient)[0][start : start + lengths[rank]]]


_EXCHANGE: Any = {"host": True, "stateful": True}
# With `takes_opaque`, the kernel gets arrays where they are, and not copies on the host.
ProcessSum: OpBuilder = define(
    "ProcessSum(tensors: Each[T]) -> Each[T]",
    shape=_same_shapes,
    gradient=_sums_gradient,
    takes_opaque=True,
    **_EXCHANGE,
)
ProcessBroadcast = define(
    "ProcessBroadcast(tensors: Each[T], *, root_rank: int, rank: int) -> Each[T]",
    shape=_same_shapes,
    gradient=_broadcast_gradient,
    hints=("rank",),
    **_EXCHANGE,
)
ProcessGather: OpBuilder = define(
    "ProcessGather(tensor: T, *, rank: int) -> T",
    shape=_gathered_shape,
    types={"T": {*dtypes.NUMBER, dtypes.bool}},
    gradient=_gather_gradient,
    hints=("rank",),
    **_EXCHANGE,
)
