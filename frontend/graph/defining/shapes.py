"""What shape functions work with: a view of each operand, and arithmetic on partial shapes.

A shape function raises ValueError. It is called while building, when sizes may be None, and again when
lowering, when they are all known (but for the symbolic sizes of an export) and the error becomes an
InvalidArgumentError. So a rule never validates shapes or constant operands itself.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.tensor_shape import Shape

__all__ = ["UNKNOWN", "Operand", "Shape", "Size", "Sizes"]

Size = int | None
Sizes = tuple[Size, ...]


class _Unknown:
    """An unknown entry of a partly known integer array. Arithmetic passes it on; a comparison raises."""

    def _absorb(self, *_: Any) -> _Unknown:
        return self

    def _refuse(self, *_: Any) -> bool:
        raise TypeError("the entry is unknown")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __bool__ = _refuse

    def __repr__(self) -> str:
        return "?"


UNKNOWN = _Unknown()


class Operand:
    """What is known of a tensor without running it."""

    __slots__ = ("dtype", "known", "length", "shape")

    def __init__(
        self, dtype: DType, shape: Shape, known: np.ndarray | None = None, length: Size = None
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self.known = known
        """The value, if any of it is known. A partly known one is an object array with UNKNOWN entries."""
        self.length = length
        """Where the rank is unknown: the size that it has if it is a vector."""

    @property
    def rank(self) -> Size:
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def value(self) -> np.ndarray | None:
        """The value, if all of it is known."""
        known = self.known
        return None if known is None or (known.dtype == object and not self.dtype.on_host) else known

    @property
    def ints(self) -> Sizes | None:
        """The entries of an integer operand, flattened; None for each unknown one, or if their number is."""
        if self.known is not None:
            return tuple(None if entry is UNKNOWN else int(entry) for entry in self.known.flat)
        return None if self.size is None else (None,) * self.size

    @property
    def vector(self) -> Sizes | None:
        """`ints`, of an operand that must be a vector."""
        return self.ints if self.length is None or self.shape is not None else (None,) * self.length

    def scalar(self, name: str) -> Any:
        """The Python value of an operand that must have rank 0, or None if the value is unknown."""
        if self.rank:
            raise ValueError(f"Shape must be rank 0 but is rank {self.rank}: {name} must be a scalar")
        return None if self.value is None else self.value.item()


def describe(shape: Any) -> str:
    """A shape as messages print it: `[2,?]`, or `?` for an unknown rank."""
    return "?" if shape is None else "[{}]".format(",".join("?" if s is None else str(s) for s in shape))


def product(sizes: Iterable[Size] | None) -> Size:
    """The product of sizes, if it is known."""
    if sizes is None:
        return None
    known: list[Any] = list(sizes)
    return 0 if 0 in known else None if None in known else math.prod(known)


def total(sizes: Iterable[Size]) -> Size:
    """The sum of sizes, if it is known."""
    known: list[Any] = list(sizes)
    return None if None in known else sum(known)


def unknown_sizes(rank: Size) -> Shape:
    """The shape of which only the rank, if that, is known."""
    return None if rank is None else (None,) * rank


def join(*shapes: Shape) -> Shape:
    """The axes of the shapes, one after another."""
    return None if None in shapes else tuple(size for shape in shapes for size in shape or ())


def with_rank(shape: Shape, rank: int, problem: str = "") -> Sizes:
    """`shape`, which must have this rank. `problem` is added to the message if it has not."""
    if shape is not None and len(shape) != rank:
        raise ValueError(f"Shape must be rank {rank} but is rank {len(shape)}{problem and ': '}{problem}")
    return (None,) * rank if shape is None else shape


def with_rank_at_least(shape: Shape, rank: int, problem: str = "") -> Shape:
    """`shape`, which must have at least this rank."""
    if shape is not None and len(shape) < rank:
        raise ValueError(
            f"Shape must be at least rank {rank} but is rank {len(shape)}{problem and ': '}{problem}"
        )
    return shape


def merge_size(a: Size, b: Size, problem: str = "") -> Size:
    """The size that both must be."""
    if a is not None and b is not None and a != b:
        raise ValueError(f"{problem}{problem and ': '}Dimensions must be equal, but are {a} and {b}")
    return b if a is None else a


def merge(*shapes: Shape, problem: str = "") -> Shape:
    """The shape that all must have."""
    merged = None
    for shape in shapes:
        if merged is None or shape is None or shape == merged:
            merged = shape if merged is None else merged
        elif len(shape) != len(merged):
            ranks = f"Shapes must be equal rank, but are {len(merged)} and {len(shape)}"
            raise ValueError(f"{problem}{problem and ': '}{ranks}")
        else:
            merged = tuple(merge_size(a, b, problem) for a, b in zip(merged, shape))
    return merged


def broadcast(a: Shape, b: Shape) -> Shape:
    """The shape that NumPy's broadcasting gives."""
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b)
    problem = f"Incompatible shapes: {describe(a)} vs. {describe(b)}"
    return tuple(y if x == 1 else x if y == 1 else merge_size(x, y, problem) for x, y in pairs)


def wrap_axis(axis: int, rank: int, problem: str = "") -> int:
    """`axis` counted from the front. `problem` is added to the message if there is no such axis."""
    if not -rank <= axis < rank:
        raise ValueError(f"{problem or 'An axis is out of range'}: axis = {axis} not in [{-rank}, {rank})")
    return axis % rank


def sizes_from(operand: Operand, problem: str = "shape must be a vector") -> Shape:
    """The shape that a vector operand spells out."""
    with_rank(operand.shape, 1, problem)
    sizes = operand.vector
    for size in sizes or ():
        if size is not None and size < 0:
            raise ValueError(f"Dimension {size} must be >= 0")
    return sizes


def same_shape(x: Operand, *_: Any) -> Shape:
    """The shape function of an op whose result is shaped like its first operand."""
    return x.shape


def broadcast_shape(x: Operand, y: Operand) -> Shape:
    """The shape function of an elementwise op of two operands."""
    return broadcast(x.shape, y.shape)


def scalar_shape(*_: Any) -> Shape:
    """The shape function of an op whose result is a scalar."""
    return ()
