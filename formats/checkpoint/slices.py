"""Rectangular parts of tensors, and the keys that checkpoints store them under."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.formats.protos import TensorSliceProto

# The length of an extent that spans its whole axis.
_WHOLE = -1


class Region(NamedTuple):
    """The part of a tensor that has `shape` and starts at `offset`."""

    offset: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def inside(cls, full_shape: Sequence[int], offset: Sequence[int], shape: Sequence[int]) -> "Region":
        """Make a region, or raise ValueError if a tensor of `full_shape` has no such part."""
        region = cls(tuple(map(int, offset)), tuple(map(int, shape)))
        if not len(offset) == len(shape) == len(full_shape) or not all(
            0 <= start <= start + size <= full for start, size, full in zip(*region, full_shape)
        ):
            raise ValueError(f"{region} does not lie in a tensor of shape {list(full_shape)}")
        return region

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Region":
        """Return all of a tensor."""
        return cls((0,) * len(shape), shape)

    @classmethod
    def from_proto(cls, proto: Any, full_shape: Sequence[int]) -> "Region":
        """Decode a TensorSliceProto."""
        starts, lengths = _extents(proto)
        shape = [full if length == _WHOLE else length for length, full in zip(lengths, full_shape)]
        return cls.inside(full_shape, starts, shape)

    def to_proto(self) -> Any:
        """Encode as a TensorSliceProto."""
        return TensorSliceProto(extent=[{"start": start, "length": size} for start, size in zip(*self)])

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def overlap(self, other: "Region") -> "Region":
        """Return the part, perhaps empty, that both regions have."""
        starts = tuple(map(max, self.offset, other.offset))
        ends = map(min, map(sum, zip(*self)), map(sum, zip(*other)))
        return Region(starts, tuple(max(end - start, 0) for start, end in zip(starts, ends)))

    def index_in(self, outer: "Region") -> tuple[Any, ...]:
        """Return the index of this region in an array that holds `outer`."""
        axes = zip(self.offset, self.shape, outer.offset)
        return (*(slice(start - base, start - base + size) for start, size, base in axes), ...)

    def __str__(self) -> str:
        return f"the slice of shape {list(self.shape)} at {list(self.offset)}"


def any_overlap(regions: Sequence[Region]) -> bool:
    """Tell whether two of these non-empty regions share an element."""
    if len(regions) < 2:
        return False
    if not regions[0].shape:
        return True
    starts = np.array([region.offset for region in regions])
    ends = starts + np.array([region.shape for region in regions])
    # Sorted along the axis that is cut most, a region can only meet those that start before it ends.
    axis = max(range(starts.shape[1]), key=lambda axis: len(np.unique(starts[:, axis])))
    order = np.argsort(starts[:, axis])
    starts, ends = starts[order], ends[order]
    stops = np.searchsorted(starts[:, axis], ends[:, axis])
    return any(
        ((starts[i + 1 : stop] < ends[i]) & (ends[i + 1 : stop] > starts[i])).all(axis=1).any()
        for i, stop in enumerate(stops)
    )


def _extents(proto: Any) -> tuple[list[int], list[int]]:
    lengths = [extent.length if extent.HasField("length") else _WHOLE for extent in proto.extent]
    return [extent.start for extent in proto.extent], lengths


def _ordered_signed(number: int) -> bytes:
    """Encode in two's complement with one top bit flipped per byte, so that bytes sort as numbers do."""
    width = max(number, ~number).bit_length() // 7 + 1
    return ((number % (1 << 8 * width)) ^ (((1 << width) - 1) << 7 * width)).to_bytes(width, "big")


def slice_key(name: str, proto: Any) -> bytes:
    """Return the table key of a tensor's slice: a zero, the name, the rank, then each start and length."""
    rank = len(proto.extent)
    # UTF-8 has no 0xFF, the other byte that would need an escape.
    key = b"\0" + name.encode().replace(b"\0", b"\0\xff") + b"\0\1" + (bytes([1, rank]) if rank else b"\0")
    return key + b"".join(_ordered_signed(number) for extent in zip(*_extents(proto)) for number in extent)
