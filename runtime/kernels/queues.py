"""Queues as a session holds them, and their kernels."""

from __future__ import annotations

import collections
import dataclasses
import heapq
import itertools
import random
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.waiting import wait_until

Element = tuple[Array, ...]


@dataclasses.dataclass(eq=False, slots=True)
class _Request:
    """An enqueue with the elements that it still has to add, or a dequeue with those that it has taken."""

    elements: collections.deque[Element]
    count: int = 0
    at_least: int = 0
    done: bool = False
    error: errors.OpError | None = None


class Queue:
    """A FIFO queue. Subclasses choose another order through `_push`, `_pop` and `_put_back`.

    The thread that changes the queue also serves the requests that wait, so their threads wake once, when
    they are done, and not for each element.
    """

    reserve = 0
    """How many elements stay until the queue is closed."""

    def __init__(self, op: Operation) -> None:
        self.title = f"{op.type.removesuffix('V2')} '{op.name}'"
        self.dtypes, self.shapes = op.attrs["component_types"], op.attrs["shapes"]
        self.capacity = op.attrs["capacity"] if op.attrs["capacity"] >= 0 else float("inf")
        self.elements: Any = collections.deque()
        self.closed = False
        self._finished = threading.Condition()
        self._writers: collections.deque[_Request] = collections.deque()
        self._readers: collections.deque[_Request] = collections.deque()

    def _push(self, element: Element) -> None:
        self.elements.append(element)

    def _pop(self) -> Element:
        return self.elements.popleft()

    def _put_back(self, taken: collections.deque[Element]) -> None:
        self.elements.extendleft(reversed(taken))

    def check(self, components: list[Array], types: Any, skip: int) -> None:
        """Refuse components that do not fit, once `skip` leading axes are left out."""
        if tuple(types) != self.dtypes:
            raise ValueError(f"Type mismatch: {self.title} holds {self.dtypes}, but got {types}")
        for index, (array, shape) in enumerate(zip(components, self.shapes)):
            found = array.shape[skip:]
            if len(found) != len(shape) or any(size not in (None, own) for size, own in zip(shape, found)):
                raise ValueError(
                    f"Shape mismatch in tuple component {index}. "
                    f"Expected {describe(array.shape[:skip] + shape)}, got {describe(array.shape)}"
                )

    def put(self, elements: Iterable[Element]) -> None:
        """Add elements, waiting for room for each."""
        request = _Request(collections.deque(elements))
        with self._finished:
            if self.closed:
                raise errors.CancelledError(None, None, f"{self.title} is closed.")
            self._await(request, self._writers)

    def take(self, count: int, at_least: int) -> collections.deque[Element]:
        """Remove `count` elements, or fewer from a closed queue. A call that fails removes none."""
        request = _Request(collections.deque(), count, at_least)
        with self._finished:
            self._await(request, self._readers)
        return request.elements

    def _await(self, request: _Request, line: collections.deque[_Request]) -> None:
        line.append(request)
        try:
            self._serve()
            wait_until(self._finished, lambda: request.done)
        except BaseException:  # A deadline, or Ctrl-C.
            if not request.done:
                line.remove(request)
            if line is self._readers and not request.error:
                self._put_back(request.elements)
            self._serve()
            raise
        if request.error:
            raise request.error

    def _finish_first(self, line: collections.deque[_Request], error: errors.OpError | None = None) -> None:
        request = line.popleft()
        request.error, request.done = error, True
        self._finished.notify_all()

    def _serve(self) -> None:
        """Move elements in and out for as long as any request can go on."""
        self._serve_writers()
        while self._readers:
            request, ended = self._readers[0], self.closed and not self._writers
            taken = request.elements
            if len(taken) < request.count and len(self.elements) > (0 if ended else self.reserve):
                taken.append(self._pop())
                self._serve_writers()
            elif len(taken) < request.count and not ended:
                return
            elif len(taken) >= request.at_least:
                self._finish_first(self._readers)
            else:
                self._put_back(taken)
                state = f"(requested {request.count}, current size {len(taken)})"
                problem = f"{self.title} is closed and has insufficient elements {state}"
                self._finish_first(self._readers, errors.OutOfRangeError(None, None, problem))

    def _serve_writers(self) -> None:
        while self._writers:
            waiting = self._writers[0].elements
            while waiting and len(self.elements) < self.capacity:
                self._push(waiting.popleft())
            if waiting:
                return
            self._finish_first(self._writers)

    def take_batch(self, count: int, at_least: int) -> list[Array]:
        """Like `take`, with each component stacked, and padded where its sizes may differ."""
        if len(self.shapes) != len(self.dtypes):
            raise ValueError(
                f"{self.title}: DequeueMany and DequeueUpTo require the components to have specified shapes."
            )
        columns = list(zip(*self.take(count, at_least))) or [()] * len(self.dtypes)
        return list(map(_stacked, columns, self.dtypes, self.shapes))

    def _cancel(self, line: collections.deque[_Request], action: str) -> None:
        while line:
            self._finish_first(line, errors.CancelledError(None, None, f"{action} operation was cancelled"))

    def seal(self, cancel_pending_enqueues: bool) -> None:
        """Accept no more elements."""
        with self._finished:
            self.closed = True
            if cancel_pending_enqueues:
                self._cancel(self._writers, "Enqueue")
            self._serve()

    def close(self) -> None:
        """Cancel all that waits, as the session ends."""
        with self._finished:
            self._cancel(self._readers, "Dequeue")
            self.seal(cancel_pending_enqueues=True)


def _stacked(arrays: Any, dtype: DType, shape: Any) -> Array:
    if arrays and None not in shape:
        return np.stack(arrays) if dtype.on_host else np.array(arrays)
    sizes = [
        max((array.shape[axis] for array in arrays), default=size or 0) for axis, size in enumerate(shape)
    ]
    batch = np.full((len(arrays), *sizes), b"" if dtype.on_host else 0, dtype.numpy)
    for index, array in enumerate(arrays):
        corner: Any = (index, *map(slice, array.shape))
        batch[corner] = array
    return batch


class _ShuffledQueue(Queue):
    def __init__(self, op: Operation) -> None:
        super().__init__(op)
        self.reserve = op.attrs["min_after_dequeue"]
        if not 0 <= self.reserve < self.capacity:
            raise ValueError(f"min_after_dequeue {self.reserve} must be >= 0 and < capacity {self.capacity}")
        seeds = op.attrs["seed"], op.attrs["seed2"]
        self._random = random.Random(repr(seeds) if any(seeds) else None)
        self.elements = []

    def _pop(self) -> Element:
        elements, index = self.elements, self._random.randrange(len(self.elements))
        elements[index], elements[-1] = elements[-1], elements[index]
        return elements.pop()

    def _put_back(self, taken: collections.deque[Element]) -> None:
        self.elements += taken


class _PriorityQueue(Queue):
    def __init__(self, op: Operation) -> None:
        super().__init__(op)
        self.dtypes, self.shapes = (dtypes.int64, *self.dtypes), ((), *self.shapes)
        self.elements = []
        self._arrivals = itertools.count()

    def _push(self, element: Element) -> None:
        heapq.heappush(self.elements, (int(element[0]), next(self._arrivals), element))

    def _pop(self) -> Element:
        return heapq.heappop(self.elements)[-1]

    def _put_back(self, taken: collections.deque[Element]) -> None:
        for element in taken:
            self._push(element)


_KINDS = {
    "FIFOQueueV2": Queue,
    "PaddingFIFOQueueV2": Queue,
    "RandomShuffleQueueV2": _ShuffledQueue,
    "PriorityQueueV2": _PriorityQueue,
}


@rule(*_KINDS)
def queue(*, op: Operation, resources: dict[Any, Any]) -> Queue:
    return shared(resources, op, lambda: _KINDS[op.type](op))


@rule("QueueSelect")
def select(index: Array, queues: list[Queue]) -> Queue:
    if not 0 <= index < len(queues):
        raise ValueError(f"Index {index} is not in [0, {len(queues)})")
    return queues[int(index)]


@rule("QueueEnqueueV2")
def enqueue(queue: Queue, components: list[Array], *, Tcomponents: Any) -> None:
    queue.check(components, Tcomponents, 0)
    queue.put([tuple(map(np.array, components))])  # Copies, as a fed array is still the caller's.


@rule("QueueEnqueueManyV2")
def enqueue_many(queue: Queue, components: list[Array], *, Tcomponents: Any) -> None:
    if len({array.shape[:1] for array in components}) > 1 or not components[0].ndim:
        raise ValueError("All input tensors must have the same size in the 0th dimension.")
    queue.check(components, Tcomponents, 1)
    queue.put(tuple(array[row, ...].copy() for array in components) for row in range(len(components[0])))


@rule("QueueDequeueV2")
def dequeue(queue: Queue) -> Element:
    return queue.take(1, 1)[0]


@rule("QueueDequeueManyV2")
def dequeue_many(queue: Queue, n: Array) -> list[Array]:
    return queue.take_batch(int(n), int(n))


@rule("QueueDequeueUpToV2")
def dequeue_up_to(queue: Queue, n: Array) -> list[Array]:
    return queue.take_batch(int(n), min(int(n), 1))


@rule("QueueCloseV2")
def close(queue: Queue, *, cancel_pending_enqueues: bool) -> None:
    queue.seal(cancel_pending_enqueues)


@rule("QueueIsClosedV2")
def is_closed(queue: Queue) -> bool:
    return queue.closed


@rule("QueueSizeV2")
def size(queue: Queue) -> int:
    return len(queue.elements)


_SPARSE_HANDLES = itertools.count()


def _keep(resources: dict[Any, Any], *sparse: Array) -> int:
    handle = next(_SPARSE_HANDLES)
    resources.setdefault("sparse tensors", {})[handle] = tuple(map(np.array, sparse))
    return handle


@rule("AddSparseToTensorsMap")
def keep_sparse(indices: Array, values: Array, shape: Array, *, resources: dict[Any, Any]) -> int:
    return _keep(resources, indices, values, shape)


@rule("AddManySparseToTensorsMap")
def keep_sparse_rows(indices: Array, values: Array, shape: Array, *, resources: dict[Any, Any]) -> list[int]:
    if len(shape) < 2:
        raise ValueError(f"Rank of input SparseTensor should be > 1, but saw rank: {len(shape)}")
    rows = indices[:, 0]
    if (np.diff(rows, prepend=0, append=shape[0] - 1) < 0).any() and len(rows):
        raise ValueError("The indices of the SparseTensor are out of order or out of bounds")
    bounds = itertools.pairwise(np.searchsorted(rows, np.arange(shape[0] + 1)))
    return [_keep(resources, indices[a:b, 1:], values[a:b], shape[1:]) for a, b in bounds]


@rule("TakeManySparseFromTensorsMap")
def take_sparse(handles: Array, *, dtype: DType, resources: dict[Any, Any]) -> tuple[Array, Array, Array]:
    try:
        indices, values, shapes = zip(*(resources["sparse tensors"].pop(h) for h in handles.tolist()))
    except KeyError as error:
        raise ValueError(f"Unable to find SparseTensor: {error}") from None
    if values[0].dtype != dtype.numpy:
        raise ValueError(f"Requested SparseTensor of type {dtype.name} but found {values[0].dtype}")
    rows = np.repeat(np.arange(len(values)), list(map(len, values)))
    return (
        np.column_stack([rows, np.concatenate(indices)]),
        np.concatenate(values),
        np.append(len(values), np.max(shapes, 0)),
    )
