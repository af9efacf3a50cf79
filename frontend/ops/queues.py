"""Queues, through which the threads of a session hand tensors to each other."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes as types_
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.defining import shapes as partial
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.random import seed_attrs
from graphlift.frontend.tensor_shape import Dimension, TensorShape, to_sizes


def _taken_shape(handle: Operand, n: Operand, *, component_types: Any) -> list[Shape]:
    count = n.scalar("n")
    if count is not None and count < 0:
        raise ValueError(f"Input 'n' must be >= 0, but is {count}")
    return [None] * len(component_types)


define_stateful = functools.partial(define, host=True, stateful=True, gradient=None)
SHARING = "container: str = '', shared_name: str = ''"


def _queue_op(kind: str, more: str = "") -> OpBuilder:
    attrs = "component_types: list[dtype] = [], shapes: list[shape] = [], capacity: int = -1"
    return define_stateful(f"{kind}(*, {attrs}, {SHARING}, {more}) -> resource", shape=scalar_shape)


FIFOQueueOp = _queue_op("FIFOQueueV2")
PaddingFIFOQueueOp = _queue_op("PaddingFIFOQueueV2")
PriorityQueueOp = _queue_op("PriorityQueueV2")
RandomShuffleQueueOp = _queue_op(
    "RandomShuffleQueueV2", "min_after_dequeue: int = 0, seed: int = 0, seed2: int = 0"
)

# TensorFlow declares `timeout_ms`, but has never let it be set.
_transfer = functools.partial(define_stateful, hints=["timeout_ms", "component_types"])
_GIVES = "*, component_types: list[dtype], timeout_ms: int = -1) -> Each[component_types]"
_TAKES = "(handle: resource, components: Each[Tcomponents], *, timeout_ms: int = -1)"
QueueEnqueue = _transfer(f"QueueEnqueueV2{_TAKES}", hints=["timeout_ms"])
QueueEnqueueMany = _transfer(f"QueueEnqueueManyV2{_TAKES}", hints=["timeout_ms"])
QueueDequeue = _transfer(f"QueueDequeueV2(handle: resource, {_GIVES}")
QueueDequeueMany = _transfer(f"QueueDequeueManyV2(handle: resource, n: int32, {_GIVES}", shape=_taken_shape)
QueueDequeueUpTo = _transfer(f"QueueDequeueUpToV2(handle: resource, n: int32, {_GIVES}", shape=_taken_shape)
QueueClose = define_stateful("QueueCloseV2(handle: resource, *, cancel_pending_enqueues: bool = False)")
QueueSelect = define_stateful(
    "QueueSelect(index: int32, handles: N * resource) -> resource", shape=scalar_shape
)
QueueIsClosed = define_stateful("QueueIsClosedV2(handle: resource) -> bool", shape=scalar_shape)
QueueSize = define_stateful("QueueSizeV2(handle: resource) -> int32", shape=scalar_shape)

# A sparse tensor passes through a queue as a number under which the session keeps it.
_kept = functools.partial(define_stateful, hints=["container", "shared_name"])
_SPARSE = f"(sparse_indices: int64, sparse_values: T, sparse_shape: int64, *, {SHARING}) -> int64"
AddSparseToTensorsMap = _kept(f"AddSparseToTensorsMap{_SPARSE}", shape=scalar_shape)
AddManySparseToTensorsMap = _kept(f"AddManySparseToTensorsMap{_SPARSE}", shape=lambda *_: (None,))
TakeManySparseFromTensorsMap = _kept(
    f"TakeManySparseFromTensorsMap(sparse_handles: int64, *, dtype: dtype, {SHARING})"
    " -> (int64, dtype, int64)",
    shape=lambda handles: [(None, None), (None,), (None,)],
)


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def shape_list(shapes: Any, padded: bool = False) -> list[Shape] | None:
    """A shape for each component, given those or the shape of the only one."""
    if shapes is None:
        return None
    is_one = isinstance(shapes, TensorShape) or all(
        size is None or isinstance(size, Dimension) or hasattr(size, "__index__") for size in shapes
    )
    found = [to_sizes(shape) for shape in ([shapes] if is_one else shapes)]
    if None in found:
        raise ValueError(f"All shapes must have a defined rank: {shapes}")
    if not padded and any(None in shape for shape in found if shape):
        raise ValueError(f"All shapes must be fully defined: {shapes}")
    return found


class QueueBase:
    """A queue of elements, each a tuple of tensors, or a dictionary of them if the queue has `names`."""

    def __init__(self, dtypes: Any, shapes: Any, names: Any, queue_ref: Tensor) -> None:
        self.dtypes = [types_.as_dtype(dtype).base_dtype for dtype in listed(dtypes)]
        self.shapes = [
            TensorShape(shape) for shape in ([None] * len(self.dtypes) if shapes is None else shapes)
        ]
        self.names = None if names is None else listed(names)
        for role, given in (("shapes", self.shapes), ("names", self.names)):
            if given is not None and len(given) != len(self.dtypes):
                raise ValueError(f"Queue {role} must have the same length as dtypes")
        self.queue_ref = queue_ref

    @staticmethod
    def from_list(index: TensorLike, queues: Sequence[QueueBase]) -> QueueBase:
        """The one of `queues` that `index` picks in each run."""
        if not queues or not isinstance(queues, list) or not all(isinstance(q, QueueBase) for q in queues):
            raise TypeError("A list of queues expected")
        first = queues[0]
        if any(q.dtypes != first.dtypes or q.names != first.names for q in queues):
            raise TypeError("Queues do not have matching component dtypes and names.")
        each = zip(*(q.shapes for q in queues))
        shapes = [functools.reduce(TensorShape.most_specific_compatible_shape, found) for found in each]
        return QueueBase(first.dtypes, shapes, first.names, QueueSelect(index, [q.queue_ref for q in queues]))

    @property
    def name(self) -> str:
        return self.queue_ref.op.name

    def _op_name(self, name: str | None, action: str) -> str:
        return name or f"{self.name.rpartition('/')[2]}_{action}"

    def _components(self, vals: Any) -> list[Tensor]:
        if isinstance(vals, dict) != bool(self.names):
            raise ValueError(
                "You must enqueue a dictionary in a Queue with names. To take one, it must have names."
            )
        if self.names:
            if sorted(vals) != sorted(self.names):
                raise ValueError(
                    f"Keys in dictionary to enqueue do not match names of Queue {self.names}: {list(vals)}"
                )
            vals = [vals[name] for name in self.names]
        vals = listed(vals)
        if len(vals) < len(self.dtypes):
            raise ValueError(f"The queue has {len(self.dtypes)} components, but got {len(vals)}")
        # Programs rely on values beyond the last component being dropped, as in `enqueue([1.0, 2.0])`.
        return [
            convert_to_tensor(v, dtype, f"component_{i}")
            for i, (v, dtype) in enumerate(zip(vals, self.dtypes))
        ]

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds one element, waiting for room. It raises CancelledError if the queue is closed."""
        with name_scope(self._op_name(name, "enqueue"), None, [self.queue_ref]) as scope:
            tensors = self._components(vals)
            for tensor, shape in zip(tensors, self.shapes):
                tensor.shape.assert_is_compatible_with(shape)
            return QueueEnqueue(self.queue_ref, tensors, name=scope)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds an element for each row of `vals`."""
        with name_scope(self._op_name(name, "EnqueueMany"), None, [self.queue_ref]) as scope:
            tensors = self._components(vals)
            count = Dimension(None)
            for tensor, shape in zip(tensors, self.shapes):
                count = count.merge_with(tensor.shape.with_rank_at_least(1)[0])
                tensor.shape[1:].assert_is_compatible_with(shape)
            return QueueEnqueueMany(self.queue_ref, tensors, name=scope)

    def _take(self, build: OpBuilder, name: str, leading: Shape, *count: TensorLike) -> Any:
        tensors = build(self.queue_ref, *count, component_types=self.dtypes, name=name)
        for tensor, shape in zip(tensors, self.shapes):
            tensor.set_shape(partial.join(leading, to_sizes(shape)))
        if self.names:
            return dict(zip(self.names, tensors))
        return tensors[0] if len(tensors) == 1 else tensors

    def dequeue(self, name: str | None = None) -> Any:
        """The next element, once there is one. It raises OutOfRangeError if the queue is closed and empty."""
        return self._take(QueueDequeue, self._op_name(name, "Dequeue"), ())

    def dequeue_many(self, n: TensorLike, name: str | None = None) -> Any:
        """The next `n` elements, stacked. It raises OutOfRangeError if the queue is closed with fewer."""
        n = convert_to_tensor(n, types_.int32)
        known = constant_value(n)
        leading = None if known is None or known.ndim else int(known)
        return self._take(QueueDequeueMany, self._op_name(name, "DequeueMany"), (leading,), n)

    def dequeue_up_to(self, n: TensorLike, name: str | None = None) -> Any:
        """Like `dequeue_many`, but a closed queue gives what it has left."""
        return self._take(QueueDequeueUpTo, self._op_name(name, "DequeueUpTo"), (None,), n)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which nothing can be enqueued. Enqueues that are waiting finish, unless cancelled."""
        name = self._op_name(name, "Close")
        return QueueClose(self.queue_ref, cancel_pending_enqueues=cancel_pending_enqueues, name=name)

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether the queue is closed."""
        return QueueIsClosed(self.queue_ref, name=self._op_name(name, "Is_Closed"))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements in the queue."""
        return QueueSize(self.queue_ref, name=self._op_name(name, "Size"))


def _declare(build: OpBuilder, dtypes: Any, shapes: Any, names: Any, **attrs: Any) -> tuple[Any, ...]:
    """The arguments of QueueBase for a new queue."""
    shapes = shape_list(shapes, padded=build is PaddingFIFOQueueOp)
    return dtypes, shapes, names, build(component_types=listed(dtypes), shapes=shapes or [], **attrs)


class FIFOQueue(QueueBase):
    """Gives its elements in the order in which they came. Taking several at once needs `shapes`."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        super().__init__(
            *_declare(
                FIFOQueueOp, dtypes, shapes, names, capacity=capacity, shared_name=shared_name, name=name
            )
        )


class PaddingFIFOQueue(QueueBase):
    """A FIFO queue whose shapes may have unknown sizes. A batch is padded with zeros or empty strings."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        if shapes is None:
            raise ValueError("When providing partial shapes, a list of shapes must be provided.")
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        super().__init__(*_declare(PaddingFIFOQueueOp, dtypes, shapes, names, **attrs))


class RandomShuffleQueue(QueueBase):
    """Gives its elements in random order, and keeps `min_after_dequeue` of them back until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Sequence[str] | None = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        if seed is None and shared_name and seed_attrs(None)["seed"] is not None:
            seed = zlib.crc32(shared_name.encode())  # Every declaration of one queue must agree.
        attrs = seed_attrs(seed) | {"capacity": capacity, "shared_name": shared_name, "name": name}
        super().__init__(
            *_declare(
                RandomShuffleQueueOp, dtypes, shapes, names, min_after_dequeue=min_after_dequeue, **attrs
            )
        )


class PriorityQueue(QueueBase):
    """Gives the lowest priority first. The priority is an int64 scalar before the other components."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        _, shapes, _, handle = _declare(PriorityQueueOp, types, shapes, names, **attrs)
        super().__init__([types_.int64, *listed(types)], shapes and [(), *shapes], names, handle)
