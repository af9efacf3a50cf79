"""`contrib.training`'s buckets: queues that batch together the examples of a like length."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group, no_op
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math.elementwise import equal, logical_and
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.queues import FIFOQueue, PaddingFIFOQueue
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.scope import arguments
from graphlift.training.queue_runner import QueueRunner, add_queue_runner


def bucket(
    tensors: Any,
    which_bucket: Any,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Any, Any]:
    """A bucket's index, and a batch of its examples. `batch_size` and the capacities may be lists."""
    sizes, rooms = (
        list(x) if isinstance(x, list | tuple) else [x] * num_buckets
        for x in (batch_size, bucket_capacities or capacity)
    )
    if not len(sizes) == len(rooms) == num_buckets:
        raise ValueError("If batch_size or bucket_capacities is a list it must have num_buckets elements")
    with name_scope(name, "bucket", nest.flatten(tensors)):
        parts = [convert_to_tensor(part) for part in nest.flatten(tensors)]
        types, shapes = [part.dtype for part in parts], shapes or [part.shape for part in parts]
        which = cast(which_bucket, dtypes.int32)
        # Batches differ in their shapes, so the queue of batches cannot state any.
        ready = FIFOQueue(capacity, [dtypes.int32, *types], shared_name=shared_name, name="top_queue")
        buckets, entries = [], []
        for index, (size, room) in enumerate(zip(sizes, rooms)):
            queue = (PaddingFIFOQueue if dynamic_pad else FIFOQueue)(
                room, types, shapes, name=f"bucket_queue_{index}"
            )
            chosen = logical_and(keep_input, equal(which, index))
            entries.append(cond(chosen, functools.partial(queue.enqueue, parts), no_op))
            batch = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(size)
            buckets.append((queue, ready.enqueue([index, *nest.flatten(batch)])))
        closes: Any = [group([queue.close(cancel) for queue, _ in buckets]) for cancel in (False, True)]
        add_queue_runner(QueueRunner(buckets[0][0], [group(entries)] * num_threads, *closes))
        add_queue_runner(QueueRunner(ready, [move for _, move in buckets]))
        index, *batch = ready.dequeue()
        index.set_shape([])
        is_fixed = isinstance(batch_size, int) and not allow_smaller_final_batch
        for part, each in zip(batch, shapes):
            part.set_shape(TensorShape([batch_size if is_fixed else None]).concatenate(each))
        return index, nest.pack_sequence_as(tensors, batch)


def bucket_by_sequence_length(
    input_length: Any,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Any,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Any, Any]:
    """The lengths and a batch of examples that lie between the same two boundaries."""
    options = arguments(locals(), "input_length", "tensors", "bucket_boundaries", "shapes")
    bounds = list(bucket_boundaries)
    if not bounds or bounds != sorted(set(bounds)):
        raise ValueError(f"bucket_boundaries must be increasing and not empty: {bounds}")
    which = reduce_sum(cast(cast(input_length, dtypes.int32) >= bounds, dtypes.int32))
    shapes = shapes and [[], *shapes]
    return bucket((input_length, tensors), which, num_buckets=len(bounds) + 1, shapes=shapes, **options)[1]
