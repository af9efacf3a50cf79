"""Infeed and outfeed: for each core of a session, a host queue into its computation and one out of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.shapes import Operand, Shape, describe
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.control.replicas import replica_count
from graphlift.frontend.ops.queues import define_stateful
from graphlift.frontend.tensor_shape import TensorShape


def _fitting(inputs: Sequence[Operand], *, shapes: Sequence[Shape]) -> None:
    found = [x.shape for x in inputs]
    if len(found) != len(shapes) or not all(
        TensorShape(a).is_compatible_with(b) for a, b in zip(found, shapes)
    ):
        raise ValueError(f"The inputs must have the shapes {', '.join(map(describe, shapes))}")


def _declared(*, dtypes: Sequence[Any], shapes: Sequence[Shape]) -> list[Shape]:
    if len(dtypes) != len(shapes):
        raise ValueError(f"There are {len(dtypes)} dtypes, but {len(shapes)} shapes")
    return list(shapes)


_CORE = "device_ordinal: int = -1"
_TAKEN = "dtypes: list[dtype], shapes: list[shape]"
_InfeedEnqueue = define_stateful(
    f"InfeedEnqueueTuple(inputs: Each[dtypes], *, shapes: list[shape], layouts: list[int] = [], {_CORE})",
    shape=_fitting,
    hints=["layouts"],
)
_InfeedDequeue = define_stateful(f"InfeedDequeueTuple(*, {_TAKEN}) -> Each[dtypes]", shape=_declared)
_OutfeedEnqueue = define_stateful("OutfeedEnqueueTuple(inputs: Each[dtypes])")
_OutfeedDequeue = define_stateful(
    f"OutfeedDequeueTuple(*, {_TAKEN}, {_CORE}) -> Each[dtypes]", shape=_declared
)


def _in_computation(build: OpBuilder, *operands: Any, **attrs: Any) -> Any:
    if shards := replica_count():
        raise NotImplementedError(
            f"{build.__name__} waits on the host, which a computation of {shards} shards cannot do: it is "
            "one compiled program. Use one shard, or give `tf.tpu.shard` an `infeed_queue` and return the "
            "results, or use tf.estimator.tpu.TPUEstimator."
        )
    return build(*operands, **attrs)


def infeed_enqueue_tuple(
    inputs: Sequence[TensorLike],
    shapes: Any,
    layouts: Sequence[int] = (),
    device_ordinal: int = -1,
    name: str | None = None,
) -> Operation:
    """An op that leaves tensors for a core's computation, and never waits. `layouts` is a hint."""
    return _InfeedEnqueue(inputs, shapes=shapes, layouts=layouts, device_ordinal=device_ordinal, name=name)


def infeed_dequeue_tuple(dtypes: Any, shapes: Any, name: str | None = None) -> list[Tensor]:
    """The oldest tensors that were left for this core, once there are some."""
    return _in_computation(_InfeedDequeue, dtypes=dtypes, shapes=shapes, name=name)


def outfeed_enqueue_tuple(inputs: Sequence[TensorLike], name: str | None = None) -> Operation:
    """An op that leaves tensors for the host, and never waits."""
    return _in_computation(_OutfeedEnqueue, inputs, name=name)


def outfeed_dequeue_tuple(
    dtypes: Any, shapes: Any, device_ordinal: int = -1, name: str | None = None
) -> list[Tensor]:
    """The oldest tensors that a core has left for the host, once there are some."""
    return _OutfeedDequeue(dtypes=dtypes, shapes=shapes, device_ordinal=device_ordinal, name=name)


def infeed_enqueue(
    input: TensorLike,
    shape: Any = (),
    layout: Sequence[int] = (),
    device_ordinal: int = -1,
    name: str | None = None,
) -> Operation:
    """`infeed_enqueue_tuple` for one tensor. The default shape stands for any."""
    x = convert_to_tensor(input)
    return infeed_enqueue_tuple([x], [shape or x.shape], layout, device_ordinal, name)


def infeed_dequeue(dtype: Any, shape: Any, name: str | None = None) -> Tensor:
    """`infeed_dequeue_tuple` for one tensor."""
    return infeed_dequeue_tuple([dtype], [shape], name)[0]


def outfeed_enqueue(input: TensorLike, name: str | None = None) -> Operation:
    """`outfeed_enqueue_tuple` for one tensor."""
    return outfeed_enqueue_tuple([input], name)


def outfeed_dequeue(dtype: Any, shape: Any, device_ordinal: int = -1, name: str | None = None) -> Tensor:
    """`outfeed_dequeue_tuple` for one tensor."""
    return outfeed_dequeue_tuple([dtype], [shape], device_ordinal, name)[0]
