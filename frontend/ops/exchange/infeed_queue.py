"""InfeedQueue: builds the infeed ops of all shards from one description of the input."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.dtypes import DType, as_dtype
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import device
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.exchange import feeds
from graphlift.frontend.tensor_shape import TensorShape

OfShard = Callable[[int], Any] | None


def _resized(shape: TensorShape, axis: int, times: int, parts: int = 1) -> TensorShape:
    if times == parts or shape.ndims is None:
        return shape
    sizes = shape.as_list()
    if axis >= len(sizes) or (sizes[axis] or 0) % parts:
        raise ValueError(f"shape {sizes} cannot be sharded {max(times, parts)} ways along dimension {axis}")
    return TensorShape([n * times // parts if i == axis and n else n for i, n in enumerate(sizes)])


class InfeedQueue:
    """The types and whole shapes of a tuple, and how shards divide it. The first op built settles them."""

    def __init__(
        self,
        number_of_tuple_elements: int | None = None,
        tuple_types: Any = None,
        tuple_shapes: Any = None,
        shard_dimensions: Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        if number_of_tuple_elements is None:
            lists = (x for x in (tuple_types, tuple_shapes, shard_dimensions) if x is not None)
            number_of_tuple_elements = len(next(lists, ()))
        if number_of_tuple_elements <= 0:
            raise ValueError("An InfeedQueue needs a positive number_of_tuple_elements, or a list that long")
        self.number_of_tuple_elements = number_of_tuple_elements
        self.tuple_types: list[DType] | None = None
        self.tuple_shapes: list[TensorShape] | None = None
        self.shard_dimensions: list[Any] = [None] * number_of_tuple_elements
        self.number_of_shards: int | None = None
        self._name, self._frozen = name or "InfeedQueue", False
        if tuple_types is not None:
            self.set_tuple_types(tuple_types)
        if tuple_shapes is not None:
            self.set_tuple_shapes(tuple_shapes)
        if shard_dimensions is not None:
            self.set_shard_dimensions(shard_dimensions)

    def _set(self, setting: str, value: Any) -> None:
        if isinstance(value, list) and len(value) != self.number_of_tuple_elements:
            raise ValueError(f"{setting} is {value}, but must have length {self.number_of_tuple_elements}")
        held = getattr(self, setting)
        # By their text, as unknown sizes are not equal.
        if self._frozen and str(value) != str(held):
            raise ValueError(f"Cannot set {setting} to {value} in a frozen InfeedQueue, which has {held}")
        setattr(self, setting, value)

    def set_tuple_types(self, tuple_types: Any) -> None:
        """Give a dtype for each element."""
        self._set("tuple_types", [as_dtype(dtype).base_dtype for dtype in tuple_types])

    def set_tuple_shapes(self, tuple_shapes: Any) -> None:
        """Give each element's shape, before it is divided."""
        self._set("tuple_shapes", list(map(TensorShape, tuple_shapes)))

    def set_shard_dimensions(self, shard_dimensions: Sequence[int]) -> None:
        """Give the axis along which each element is divided, by default the first."""
        if any(axis is not None and axis < 0 for axis in shard_dimensions):
            raise ValueError(f"shard_dimensions must not be negative, but are {shard_dimensions}")
        self._set("shard_dimensions", list(shard_dimensions))

    def set_number_of_shards(self, number_of_shards: int) -> None:
        """Give the number of parts, by default one."""
        if number_of_shards <= 0:
            raise ValueError(f"number_of_shards must be positive, but is {number_of_shards}")
        self._set("number_of_shards", number_of_shards)

    def set_configuration_from_input_tensors(self, input_tensors: Sequence[Tensor]) -> None:
        """Take the types and shapes from a whole tuple."""
        self.set_tuple_shapes([x.shape for x in input_tensors])
        self.set_tuple_types([x.dtype for x in input_tensors])

    def set_configuration_from_sharded_input_tensors(self, input_tensors: Sequence[Sequence[Tensor]]) -> None:
        """Take the types, the shapes and the number of shards from a tuple for each shard."""
        self.set_number_of_shards(count := len(input_tensors))
        first = input_tensors[0]
        for other in input_tensors:
            if [x.dtype.base_dtype for x in other] != [x.dtype.base_dtype for x in first]:
                raise TypeError(f"All shards must have the same types, but there are {first} and {other}")
            for x, y in zip(first, other):
                x.shape.assert_is_compatible_with(y.shape)
        self.set_tuple_types([x.dtype for x in first])
        self.set_tuple_shapes(_resized(x.shape, i or 0, count) for x, i in zip(first, self.shard_dimensions))

    def freeze(self) -> None:
        """Fill in the defaults, and refuse further changes."""
        self._shard_shapes()
        self.shard_dimensions = [axis or 0 for axis in self.shard_dimensions]
        self.number_of_shards, self._frozen = self.number_of_shards or 1, True

    def _shard_shapes(self) -> list[TensorShape]:
        if self.tuple_types is None or self.tuple_shapes is None:
            raise ValueError("Can't freeze an InfeedQueue without setting all tuple types and shapes.")
        pairs = zip(self.tuple_shapes, self.shard_dimensions)
        return [_resized(shape, axis or 0, 1, self.number_of_shards or 1) for shape, axis in pairs]

    def generate_dequeue_op(self, tpu_device: int | None = 0) -> list[Tensor]:
        """One shard's part of the next tuple. `tpu_device`, a core within the replica, is a hint."""
        self.freeze()
        return feeds.infeed_dequeue_tuple(self.tuple_types, self._shard_shapes(), f"{self._name}/dequeue")

    def generate_enqueue_ops(
        self,
        sharded_inputs: Sequence[Sequence[TensorLike]],
        tpu_ordinal_function: OfShard = None,
        placement_function: OfShard = None,
    ) -> list[Operation]:
        """For each shard, an op that leaves its tuple for its core: by default, the core of its index."""
        tuples = [list(map(convert_to_tensor, own)) for own in sharded_inputs]
        cores = [tpu_ordinal_function(i) if tpu_ordinal_function else -1 for i in range(len(tuples))]
        cores = [index if core < 0 else core for index, core in enumerate(cores)]
        if len(set(cores)) < len(cores):
            raise NotImplementedError(
                f"An InfeedQueue feeds the cores of one host, so the ordinals must differ, but are {cores}"
            )
        self.set_configuration_from_sharded_input_tensors(tuples)
        self.freeze()
        ops, shapes = [], self._shard_shapes()
        for index, own, core in zip(itertools.count(), tuples, cores):
            with device(placement_function(index)) if placement_function else contextlib.nullcontext():
                ops.append(feeds.infeed_enqueue_tuple(own, shapes, (), core, f"{self._name}/enqueue/{index}"))
        return ops

    def split_inputs_and_generate_enqueue_ops(
        self,
        inputs: Sequence[TensorLike],
        device_assignment: Any = None,
        placement_function: OfShard = None,
        tpu_ordinal_function: OfShard = None,
    ) -> list[Operation]:
        """`generate_enqueue_ops` for the parts of a whole tuple."""
        if device_assignment is not None:
            raise NotImplementedError("graphlift does not support `device_assignment`: it must be None.")
        whole = list(map(convert_to_tensor, inputs))
        self.set_configuration_from_input_tensors(whole)
        self.freeze()
        count = self.number_of_shards or 1
        parts = [split(x, count, i) if count > 1 else [x] for x, i in zip(whole, self.shard_dimensions)]
        return self.generate_enqueue_ops(list(zip(*parts)), tpu_ordinal_function, placement_function)


class PartitionedInfeedQueue(InfeedQueue):
    """A replica has one device here, and gets its tuple whole: the cores and the partitions are hints."""

    def __init__(
        self,
        number_of_tuple_elements: int,
        device_assignment: Any,
        host_id: int,
        input_partition_dims: Any = None,
        tuple_types: Any = None,
        tuple_shapes: Any = None,
        name: str | None = None,
    ) -> None:
        if host_id:
            raise NotImplementedError(f"An InfeedQueue feeds the first host only, and not host {host_id}")
        name = name or "PartitionedInfeedQueue"
        super().__init__(number_of_tuple_elements, tuple_types, tuple_shapes, None, name)
