"""Iterators, which hand the elements of a dataset to a graph, one in each run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.data import nest, ops, specs
from graphlift.frontend.data.specs import Optional
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.state import VARIABLE_TYPES

GLOBAL_ITERATORS = "iterators"


class Iterator(specs.HasElements):
    """A position in a dataset, which a session keeps from one run to the next."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self.element_spec = specs.from_legacy(output_types, output_shapes, output_classes)
        self._string_handle = ops.IteratorToStringHandle(iterator_resource)
        iterator_resource.graph.add_to_collection(GLOBAL_ITERATORS, iterator_resource)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """An iterator that `make_initializer` can point at any dataset with such elements."""
        spec = specs.from_legacy(output_types, output_shapes, output_classes)
        return _with_spec(ops.Iterator(shared_name=shared_name, **specs.as_attrs(spec)), spec)

    @staticmethod
    def from_string_handle(
        string_handle: TensorLike, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """The iterator whose `string_handle()` has this value, which is usually fed."""
        spec = specs.from_legacy(output_types, output_shapes, output_classes)
        return _with_spec(ops.IteratorFromStringHandle(string_handle, **specs.as_attrs(spec)), spec)

    @property
    def initializer(self) -> Operation:
        """The op that starts the dataset from its beginning."""
        if self._initializer is None:
            raise ValueError("Iterator does not have an initializer.")
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Operation:
        """An op that starts this iterator on `dataset`."""
        nest.assert_same_structure(self.element_spec, specs.get_structure(dataset))
        if not specs.are_compatible(self.element_spec, dataset.element_spec):
            raise TypeError(f"Expected elements like {self.element_spec} but got {dataset.element_spec}.")
        return ops.MakeIterator(_variant(dataset), self._iterator_resource, name=name or "make_initializer")

    def get_next(self, name: str | None = None) -> Any:
        """The next element. A run that needs it takes one, or raises OutOfRangeError at the end."""
        tensors = ops.IteratorGetNext(self._iterator_resource, name=name, **specs.as_attrs(self.element_spec))
        return specs.from_tensors(self.element_spec, tensors)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string that stands for this iterator within one session."""
        if name is None:
            return self._string_handle
        return ops.IteratorToStringHandle(self._iterator_resource, name=name)


def _with_spec(resource: Tensor, spec: Any, initializer: Operation | None = None) -> Iterator:
    return Iterator(resource, initializer, spec, None, None)


def _refuse_outer_state(dataset: Tensor) -> None:
    """A one-shot dataset is made apart from any run, so it can depend on no feed or initializer."""
    pending, seen = [dataset.op], {dataset.op}
    while pending:
        op = pending.pop()
        if op.type == "Placeholder" or op.type in VARIABLE_TYPES:
            raise ValueError(
                "`Dataset.make_one_shot_iterator()` does not support datasets that capture stateful objects, "
                f"such as '{op.name}' ({op.type}). Use `Dataset.make_initializable_iterator()` instead."
            )
        new = {tensor.op for tensor in op.inputs} - seen
        seen |= new
        pending += new


def _variant(dataset: Any) -> Tensor:
    """The tensor of a dataset, with the one option that has an effect."""
    stats = dataset._options and dataset._options.experimental_stats
    if stats and stats.aggregator:
        return ops.SetStatsAggregator(dataset._variant_tensor, stats.aggregator._resource, stats.prefix)
    return dataset._variant_tensor


def make_one_shot_iterator(dataset: Any) -> Iterator:
    """An iterator that needs no initializer, and goes through `dataset` once in each session."""
    spec = specs.get_structure(dataset)
    _refuse_outer_state(dataset._variant_tensor)
    return _with_spec(ops.OneShotIterator(_variant(dataset), **specs.as_attrs(spec)), spec)


def make_initializable_iterator(dataset: Any, shared_name: str | None = None) -> Iterator:
    """An iterator whose `initializer` must be run first, with any feeds that `dataset` needs."""
    spec = specs.get_structure(dataset)
    resource = ops.Iterator(shared_name=shared_name, **specs.as_attrs(spec))
    return _with_spec(resource, spec, ops.MakeIterator(_variant(dataset), resource))


class MultiDeviceIterator:
    """Deals the elements to `devices` in turn. The buffer sizes and `source_device` are hints."""

    def __init__(
        self,
        dataset: Any,
        devices: Sequence[str],
        max_buffer_size: int = 1,
        prefetch_buffer_size: int = 1,
        source_device: str = "/cpu:0",
    ) -> None:
        self._iterator, self._devices = make_initializable_iterator(dataset), list(devices)
        self.initializer, self.element_spec = self._iterator.initializer, self._iterator.element_spec

    def _next(self, shard: int) -> Any:
        attrs = {"shard": shard, "count": len(self._devices), **specs.as_attrs(self.element_spec)}
        tensors = ops.IteratorGetNextOfShard(self._iterator._iterator_resource, **attrs)
        return specs.from_tensors(self.element_spec, tensors)

    def get_next(self, device: str | None = None) -> Any:
        """The next element for `device`, or a list of one for each device."""
        if device is not None:
            return self._next(self._devices.index(device))
        return list(map(self._next, range(len(self._devices))))


def get_next_as_optional(iterator: Iterator) -> Optional:
    """The next element, or nothing at the end."""
    return Optional(ops.IteratorGetNextAsOptional(iterator._iterator_resource), iterator.element_spec)
