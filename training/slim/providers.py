"""Slim's input pipeline: a description of a data set, readers that fill a queue, and decoded items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphlift.formats import files
from graphlift.frontend import dtypes as types
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops import queues, summary
from graphlift.frontend.ops.basic import to_float
from graphlift.frontend.variables.scope import arguments
from graphlift.training.input import string_input_producer
from graphlift.training.queue_runner import QueueRunner, add_queue_runner


class Dataset:
    """Where records lie, and how to read and decode them. All arguments become attributes."""

    def __init__(
        self,
        data_sources: Any,
        reader: Any,
        decoder: Any,
        num_samples: Any,
        items_to_descriptions: Any,
        **kwargs: Any,
    ) -> None:
        vars(self).update(arguments(locals(), "kwargs"), **kwargs)


def get_data_files(data_sources: Any) -> list[str]:
    """The files of a name or a pattern, or of a list of them."""
    if isinstance(data_sources, list | tuple):
        found = [name for source in data_sources for name in get_data_files(source)]
    else:
        found = files.glob(data_sources) if set(data_sources) & set("*?[") else [data_sources]
    if not found:
        raise ValueError(f"No data files found in {data_sources}")
    return found


def _fill(queue: Any, enqueue_ops: list[Any], capacity: int) -> None:
    add_queue_runner(QueueRunner(queue, enqueue_ops))
    summary.scalar(f"fraction_of_{capacity}_full", to_float(queue.size()) / capacity)


def parallel_read(
    data_sources: Any,
    reader_class: Any,
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Any = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """The key and the value of the next record, from a queue that several readers fill."""
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(
            get_data_files(data_sources), num_epochs, shuffle, seed, name="filenames"
        )
        kinds = dtypes or [types.string, types.string]
        queue = (
            queues.RandomShuffleQueue(capacity, min_after_dequeue, kinds, seed=seed, name="common_queue")
            if shuffle
            else queues.FIFOQueue(capacity, kinds, name="common_queue")
        )
        readers = [reader_class(**reader_kwargs or {}) for _ in range(num_readers)]
        _fill(queue, [queue.enqueue(reader.read(names)) for reader in readers], capacity)
        return queue.dequeue()


def single_pass_read(
    data_sources: Any, reader_class: Any, reader_kwargs: Any = None, scope: str | None = None
) -> Any:
    """The key and the value of each record in turn, once."""
    with name_scope(scope, "single_pass_read"):
        names = string_input_producer(get_data_files(data_sources), 1, False, capacity=1, name="filenames")
        return reader_class(**reader_kwargs or {}).read(names)


class DataProvider:
    """Holds the tensors of one example, by the names of its items."""

    def __init__(self, items_to_tensors: Mapping[str, Any], num_samples: Any) -> None:
        self._items_to_tensors, self._num_samples = items_to_tensors, num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        """The tensors of these items."""
        if not isinstance(items, list | tuple):
            raise ValueError("items must be a list or tuple")
        if unknown := [item for item in items if item not in self._items_to_tensors]:
            raise ValueError(f"Item {unknown} is invalid. Valid entries include: {self.list_items()}")
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> list[str]:
        """The names of the items."""
        return list(self._items_to_tensors)

    def num_samples(self) -> Any:
        """The number of examples in the data set."""
        return self._num_samples


class DatasetDataProvider(DataProvider):
    """The decoded items of a Dataset's next record, and its key as the item `record_key`."""

    def __init__(
        self,
        dataset: Any,
        num_readers: int = 1,
        reader_kwargs: Any = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        items = list(dataset.decoder.list_items())
        if record_key in items:
            raise ValueError(
                f"The item name used for `record_key` cannot also be used for a dataset item: {record_key}"
            )
        key, record = parallel_read(
            dataset.data_sources,
            dataset.reader,
            num_epochs,
            num_readers,
            reader_kwargs,
            shuffle,
            capacity=common_queue_capacity,
            min_after_dequeue=common_queue_min,
            seed=seed,
            scope=scope,
        )
        super().__init__(
            dict(zip(items, dataset.decoder.decode(record, items))) | {record_key: key}, dataset.num_samples
        )


def prefetch_queue(
    tensors: Any,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """A queue that threads keep full of a list or a dict of tensors."""
    names, parts = (list(tensors), list(tensors.values())) if isinstance(tensors, dict) else (None, tensors)
    with name_scope(name, "prefetch_queue", parts) as scope:
        kind = queues.PaddingFIFOQueue if dynamic_pad else queues.FIFOQueue
        queue = kind(capacity, [x.dtype for x in parts], [x.shape for x in parts], names, shared_name, scope)
        _fill(queue, [queue.enqueue(tensors)] * num_threads, capacity)
        return queue
