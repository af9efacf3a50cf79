"""TensorShape and Dimension: shapes that may be known only in part."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

Shape = tuple[int | None, ...] | None
"""A shape as graphlift keeps it: None for an unknown rank, and None for each unknown size."""


def _size(value: Any) -> int | None:
    if isinstance(value, Dimension):
        return value.value
    if value is None:
        return None
    size = int(value)
    if size is not value and hasattr(value, "as_datatype_enum"):
        raise TypeError(f"Cannot convert {value!r} to Dimension")
    if size != value and not isinstance(value, str):
        raise ValueError(f"Ambiguous dimension: {value}")
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


def _lifted(function: Callable[[int, int], Any], wrap: bool = True, swap: bool = False) -> Any:
    """A method of Dimension whose result is unknown if either side is."""

    def method(self: Dimension, other: Any) -> Any:
        try:
            sizes = self.value, _size(other)
        except (TypeError, ValueError):
            return NotImplemented
        left, right = reversed(sizes) if swap else sizes
        result = None if left is None or right is None else function(left, right)
        return Dimension(result) if wrap else result

    return method


class Dimension:
    """The size of one axis; `value` is None if it is unknown."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = _size(value)

    def is_compatible_with(self, other: Any) -> bool:
        size = _size(other)
        return self.value is None or size is None or self.value == size

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self)

    __add__ = __radd__ = _lifted(operator.add)
    __mul__ = __rmul__ = _lifted(operator.mul)
    __sub__, __rsub__ = _lifted(operator.sub), _lifted(operator.sub, swap=True)
    __floordiv__, __rfloordiv__ = _lifted(operator.floordiv), _lifted(operator.floordiv, swap=True)
    __mod__, __rmod__ = _lifted(operator.mod), _lifted(operator.mod, swap=True)
    __eq__, __ne__ = _lifted(operator.eq, wrap=False), _lifted(operator.ne, wrap=False)
    __lt__, __le__ = _lifted(operator.lt, wrap=False), _lifted(operator.le, wrap=False)
    __gt__, __ge__ = _lifted(operator.gt, wrap=False), _lifted(operator.ge, wrap=False)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError(
                "An unknown Dimension is not an integer; use tf.shape for sizes known at run time"
            )
        return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


def to_sizes(dims: Any) -> Shape:
    """The plain form of anything that TensorShape accepts."""
    if dims is None:
        return None
    if isinstance(dims, TensorShape):
        return dims.sizes
    if hasattr(dims, "unknown_rank"):
        return None if dims.unknown_rank else tuple(None if d.size < 0 else d.size for d in dims.dim)
    if isinstance(dims, str | bytes):
        raise TypeError(f"A string has ambiguous TensorShape: {dims!r}")
    try:
        entries = iter(dims)
    except TypeError:
        return (_size(dims),)
    return tuple(map(_size, entries))


class TensorShape:
    """A shape whose rank, or any of whose sizes, may be unknown."""

    __slots__ = ("sizes",)
    _v2_behavior = False

    def __init__(self, dims: Any) -> None:
        self.sizes: Shape = to_sizes(dims)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else [Dimension(size) for size in self.sizes]

    _dims = dims

    def as_list(self) -> list[Any]:
        if self.sizes is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self.sizes)

    def as_proto(self) -> Any:
        from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto  # noqa: PLC0415 (slow to load)

        if self.sizes is None:
            return TensorShapeProto(unknown_rank=True)
        return TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in self.sizes])

    def is_fully_defined(self) -> bool:
        return self.sizes is not None and None not in self.sizes

    def num_elements(self) -> int | None:
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some fully known shape fits both."""
        mine, theirs = self.sizes, to_sizes(other)
        if mine is None or theirs is None:
            return True
        return len(mine) == len(theirs) and all(
            a == b or a is None or b is None for a, b in zip(mine, theirs)
        )

    def merge_with(self, other: Any) -> TensorShape:
        """A new shape that knows all that either knows."""
        mine, theirs = self.sizes, to_sizes(other)
        if mine is None or theirs is None:
            return TensorShape(theirs if mine is None else mine)
        if not self.is_compatible_with(theirs):
            raise ValueError(f"Shapes {self} and {TensorShape(theirs)} are not compatible")
        return TensorShape([b if a is None else a for a, b in zip(mine, theirs)])

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """A new shape that knows only what both know."""
        mine, theirs = self.sizes, to_sizes(other)
        if mine is None or theirs is None or len(mine) != len(theirs):
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(mine, theirs)])

    def concatenate(self, other: Any) -> TensorShape:
        theirs = to_sizes(other)
        return TensorShape(None if self.sizes is None or theirs is None else self.sizes + theirs)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def with_rank(self, rank: int | None) -> TensorShape:
        if rank is not None:
            self.assert_has_rank(rank)
        return self.merge_with(unknown_shape(rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        other = TensorShape(other)
        if None not in (self.rank, other.rank) and self.rank != other.rank:
            raise ValueError(f"Shapes {self} and {other} must have the same rank")

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {other} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice):
            return Dimension(None if self.sizes is None else self.sizes[key])
        if self.sizes is not None:
            return TensorShape(self.sizes[key])
        if key.step is not None:
            raise ValueError("A shape of unknown rank cannot be sliced with a step")
        start = key.start or 0
        return unknown_shape(None if key.stop is None or min(start, key.stop) < 0 else key.stop - start)

    def __len__(self) -> int:
        if self.sizes is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self.sizes)

    def __iter__(self) -> Iterator[Dimension]:
        if self.sizes is None:
            raise ValueError("Cannot iterate over a shape with unknown rank.")
        return map(Dimension, self.sizes)

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __eq__(self, other: object) -> bool:
        try:
            theirs = to_sizes(other)
        except (TypeError, ValueError):
            return NotImplemented
        # An unknown size equals nothing, not even another unknown size.
        return self.sizes == theirs and (self is other or None not in (theirs or ()))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self.sizes,)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        return "({}{})".format(", ".join(map(str, self)), "," if len(self.sizes) == 1 else "")


def as_shape(shape: Any) -> TensorShape:
    """`shape` itself if it is a TensorShape, or else one made from it."""
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def as_dimension(value: Any) -> Dimension:
    """`value` itself if it is a Dimension, or else one made from it."""
    return value if isinstance(value, Dimension) else Dimension(value)


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> TensorShape:
    """A shape of which at most the rank is known. `ndims` is the older name of `rank`."""
    rank = ndims if rank is None else rank
    return TensorShape(None if rank is None else [None] * rank)


def dimension_value(dimension: Any) -> Any:
    """The size in a Dimension; any other value as it is."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """One Dimension of `shape`."""
    return shape[index]


def scalar() -> TensorShape:
    """The shape of rank 0."""
    return TensorShape([])


def vector(length: Any) -> TensorShape:
    """A shape of rank 1."""
    return TensorShape([length])


def matrix(rows: Any, cols: Any) -> TensorShape:
    """A shape of rank 2."""
    return TensorShape([rows, cols])
