"""Variables that are kept in several parts, and the partitioners that choose the parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor, register_tensor_conversion_function
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import init_scope, name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.tensor_shape import TensorShape

Partitioner = Callable[..., list[int]]


def checked_partitions(partitioner: Partitioner, shape: TensorShape, dtype: DType) -> list[int]:
    """The number of parts along each axis, as `partitioner` chooses them."""
    counts = partitioner(shape=shape, dtype=dtype)
    if not isinstance(counts, Sequence) or len(counts) != len(shape):
        raise ValueError(f"A partitioner must return one count for each axis of {shape}, not {counts}")
    if any(count < 1 for count in counts):
        raise ValueError(f"Partitioner returned zero partitions for some axes: {counts}")
    if sum(count > 1 for count in counts) > 1:
        raise ValueError(f"Can only slice a variable along one dimension: {shape}, partitioning: {counts}")
    if any(count > max(size, 1) for count, size in zip(counts, shape.as_list())):
        raise ValueError(f"Cannot cut a variable of shape {shape} into {counts} parts")
    return list(counts)


def _cut_axis(partitions: Sequence[int]) -> int:
    return partitions.index(max(partitions))


def part_bounds(shape: list[int], partitions: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The offset and shape of each part. The first parts take one row each of the remainder."""
    axis = _cut_axis(partitions)
    rows, spare = divmod(shape[axis], partitions[axis])
    for index in range(partitions[axis]):
        offset, sizes = [0] * len(shape), list(shape)
        offset[axis], sizes[axis] = index * rows + min(index, spare), rows + (index < spare)
        yield offset, sizes


class PartitionedVariable:
    """A list of variables that are the slices of one. As a tensor it is their concatenation."""

    def __init__(self, name: str, shape: Any, dtype: DType, variable_list: Any, partitions: Any) -> None:
        if not variable_list or not all(part._save_slice_info for part in variable_list):
            raise ValueError("variable_list must hold variables that each have a save_slice_info")
        if len(shape) != len(partitions):
            raise ValueError(f"len(shape) != len(partitions): {shape} vs. {partitions}")
        self.name, self.shape, self.dtype = name, TensorShape(shape), dtype
        self._variable_list = sorted(variable_list, key=lambda part: part._save_slice_info.var_offset)
        self._partitions = list(partitions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def get_shape(self) -> TensorShape:
        """The shape of the whole."""
        return self.shape

    def _get_variable_list(self) -> list[Any]:
        return self._variable_list

    def _get_partitions(self) -> list[int]:
        return self._partitions

    def as_tensor(self) -> Tensor:
        """The whole value, free of the current control dependencies."""
        with init_scope():
            with name_scope(f"{self.name}/ConcatPartitions/"):
                whole = concat(self._variable_list, _cut_axis(self._partitions))
            with name_scope(None):
                return identity(whole, self.name)

    def _update(self, method: str, value: Any, use_locking: bool, name: str | None, read: bool) -> list[Any]:
        if not (isinstance(value, PartitionedVariable | list) and len(value) == len(self)):
            whole = convert_to_tensor(value, self.dtype)
            self.shape.assert_is_compatible_with(whole.shape)
            boxes = [part._save_slice_info for part in self]
            value = [whole[tuple(slice(a, a + n) for a, n in zip(b.var_offset, b.var_shape))] for b in boxes]
        updates = [
            getattr(part, method)(piece, use_locking, name and f"{name}_{index}")
            for index, (part, piece) in enumerate(zip(self, value))
        ]
        return updates if read else [update.op for update in updates]

    def assign(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Set each part to its slice of `value`, or to its entry if that is a list."""
        return self._update("assign", value, use_locking, name, read_value)

    def assign_add(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Add to each part its share of `value`."""
        return self._update("assign_add", value, use_locking, name, read_value)

    def assign_sub(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Subtract from each part its share of `value`."""
        return self._update("assign_sub", value, use_locking, name, read_value)


register_tensor_conversion_function(PartitionedVariable, lambda value, **_: value.as_tensor())


def _along(axis: int, count: Callable[[int, int], int], string_bytes: int = 0) -> Partitioner:
    """A partitioner that cuts one axis into `count(its length, the bytes of the whole)` parts."""

    def partitioner(shape: Any, dtype: Any = dtypes.float32) -> list[int]:
        sizes, dtype = TensorShape(shape).as_list(), dtypes.as_dtype(dtype)
        if axis >= len(sizes):
            raise ValueError(f"Cannot partition variable along axis {axis} when shape is only {shape}")
        size = math.prod(sizes) * (string_bytes if dtype == dtypes.string else dtype.size)
        counts = [1] * len(sizes)
        counts[axis] = max(1, min(sizes[axis], count(sizes[axis], size) if sizes[axis] else 1))
        return counts

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Cuts `axis` into `num_shards` parts, or into single rows if it is shorter."""
    return _along(axis, lambda rows, size: num_shards)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    """Cuts `axis` into at most `max_partitions` parts of about `min_slice_size` bytes or more."""
    return _along(
        axis,
        lambda rows, size: min(max_partitions, math.ceil(size / min_slice_size)),
        bytes_per_string_element,
    )


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """Cuts `axis` into parts of at most `max_shard_bytes`, as far as rows and `max_shards` allow."""
    if max_shard_bytes < 1 or bytes_per_string_element < 1 or (max_shards or 1) < 1:
        raise ValueError("max_shard_bytes, bytes_per_string_element and max_shards must be positive.")

    def count(rows: int, size: int) -> int:
        rows_in_part = max(1, max_shard_bytes * rows // max(size, 1))
        return min(math.ceil(rows / rows_in_part), max_shards or rows)

    return _along(axis, count, bytes_per_string_element)
