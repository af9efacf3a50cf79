"""`tf.train.batch` and its kin, which gather examples into batches through a queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor, convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops import queues, summary
from graphlift.frontend.ops.array.selection import boolean_mask
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.math.elementwise import maximum
from graphlift.training.queue_runner import QueueRunner, add_queue_runner


def _parts(example: Any) -> dict[Any, Any]:
    """The tensors of a list or a dictionary, by position or by key."""
    items = (
        sorted(example.items(), key=lambda item: str(item[0]))
        if isinstance(example, dict)
        else enumerate(example)
    )
    return {key: convert_to_tensor_or_composite(value) for key, value in items}


def _queued(part: Any, many: bool) -> Tensor:
    if not isinstance(part, SparseTensor):
        return part
    keep = queues.AddManySparseToTensorsMap if many else queues.AddSparseToTensorsMap
    return keep(part.indices, part.values, part.dense_shape)


def _restored(batch: Tensor, part: Any, many: bool) -> Any:
    if not isinstance(part, SparseTensor):
        return batch
    indices, values, shape = queues.TakeManySparseFromTensorsMap(batch, dtype=part.dtype)
    if (rank := part.shape.ndims) is not None:
        indices.set_shape([None, rank + (not many)])
        shape.set_shape([rank + (not many)])
    return SparseTensor(indices, values, shape)


class _Batcher(NamedTuple):
    """The arguments of any of the batching functions, but for the tensors."""

    batch_size: TensorLike
    capacity: int
    enqueue_many: bool
    shapes: Any
    allow_smaller_final_batch: bool
    shared_name: str | None
    name: str | None
    keep_input: TensorLike = True
    num_threads: int = 1
    dynamic_pad: bool = False
    min_after_dequeue: int | None = None
    seed: int | None = None

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> _Batcher:
        return cls(**{name: arguments[name] for name in cls._fields if name in arguments})

    def build(self, default_name: str, examples: Sequence[Any]) -> Any:
        sources = [_parts(example) for example in examples]
        if not sources or not sources[0]:
            raise ValueError(f"Expected at least one tensor in {default_name}().")
        first = sources[0]
        for source in sources:
            if list(source) != list(first):
                raise ValueError(
                    f"All inputs must have the same keys or length: {list(source)} vs. {list(first)}"
                )
            if [part.dtype.base_dtype for part in source.values()] != [
                p.dtype.base_dtype for p in first.values()
            ]:
                raise TypeError(f"Expected types to be consistent: {source} vs. {first}")
        with name_scope(self.name, default_name, list(first.values())) as scope:
            inputs = [[_queued(part, self.enqueue_many) for part in source.values()] for source in sources]
            queue = self._queue(inputs)
            add_queue_runner(QueueRunner(queue, [self._enqueue(queue, x) for x in inputs] * self.num_threads))
            self._summarize(queue)
            take = queue.dequeue_up_to if self.allow_smaller_final_batch else queue.dequeue_many
            taken = take(self.batch_size, name=scope)
            batches = [
                _restored(batch, part, self.enqueue_many)
                for batch, part in zip(taken if len(first) > 1 else [taken], first.values())
            ]
        if isinstance(examples[0], dict):
            return dict(zip(first, batches))
        return batches if len(batches) > 1 else batches[0]

    def _queue(self, inputs: list[list[Tensor]]) -> queues.QueueBase:
        types, shapes = [tensor.dtype for tensor in inputs[0]], self.shapes
        if shapes is None:
            shapes = [None] * len(types)
            for tensors in inputs:
                own = [x.shape.with_rank_at_least(1)[1:] if self.enqueue_many else x.shape for x in tensors]
                shapes = [shape.merge_with(known) for shape, known in zip(own, shapes)]
        if self.min_after_dequeue is None:
            kind = queues.PaddingFIFOQueue if self.dynamic_pad else queues.FIFOQueue
            return kind(self.capacity, types, shapes, shared_name=self.shared_name)
        if self.capacity <= self.min_after_dequeue:
            raise ValueError(
                f"capacity {self.capacity} must be bigger than min_after_dequeue {self.min_after_dequeue}."
            )
        return queues.RandomShuffleQueue(
            self.capacity, self.min_after_dequeue, types, shapes, seed=self.seed, shared_name=self.shared_name
        )

    def _enqueue(self, queue: queues.QueueBase, tensors: list[Tensor]) -> Any:
        enqueue = queue.enqueue_many if self.enqueue_many else queue.enqueue
        keep = convert_to_tensor(self.keep_input, dtypes.bool)
        rank = keep.shape.ndims
        if rank is None:
            raise ValueError("`keep_input` dimensions must be known at graph construction.")
        if rank > 1:
            raise ValueError("`keep_input` must be 0 or 1 dimensions.")
        if rank and not self.enqueue_many:
            raise ValueError("`keep_input` cannot be a vector when `enqueue_many=False`.")
        if rank:
            return enqueue([boolean_mask(tensor, keep) for tensor in tensors])
        return enqueue(tensors) if constant_value(keep) else cond(keep, lambda: enqueue(tensors), no_op)

    def _summarize(self, queue: queues.QueueBase) -> None:
        size, room, tag = queue.size(), self.capacity, "fraction"
        if self.min_after_dequeue is not None:
            size, room = maximum(0, size - self.min_after_dequeue), room - self.min_after_dequeue
            tag = f"fraction_over_{self.min_after_dequeue}"
        summary.scalar(f"{tag}_of_{room}_full", cast(size, dtypes.float32) * (1 / room))


def batch(
    tensors: Any,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches of a list or dictionary of tensors: one example or, with `enqueue_many`, several."""
    return _Batcher.of(locals()).build("batch", [tensors])


def maybe_batch(
    tensors: Any,
    keep_input: TensorLike,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, of the examples for which `keep_input` holds."""
    return _Batcher.of(locals()).build("batch", [tensors])


def batch_join(
    tensors_list: Sequence[Any],
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, from several sources with a thread each."""
    return _Batcher.of(locals()).build("batch_join", tensors_list)


def maybe_batch_join(
    tensors_list: Sequence[Any],
    keep_input: TensorLike,
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch_join`, of the examples for which `keep_input` holds."""
    return _Batcher.of(locals()).build("batch_join", tensors_list)


def shuffle_batch(
    tensors: Any,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, drawing at random from a pool of at least `min_after_dequeue` examples."""
    return _Batcher.of(locals()).build("shuffle_batch", [tensors])


def maybe_shuffle_batch(
    tensors: Any,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch`, of the examples for which `keep_input` holds."""
    return _Batcher.of(locals()).build("shuffle_batch", [tensors])


def shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch`, from several sources with a thread each."""
    return _Batcher.of(locals()).build("shuffle_batch_join", tensors_list)


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch_join`, of the examples for which `keep_input` holds."""
    return _Batcher.of(locals()).build("shuffle_batch_join", tensors_list)
