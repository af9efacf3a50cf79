"""The ops under feature columns: bucketizing, and two that keep the shapes of a sparse lookup steady."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.array.shaping import size


def _bucketize_shape(input: Operand, *, boundaries: tuple[float, ...]) -> Shape:
    if list(boundaries) != sorted(boundaries):
        raise ValueError("Expected sorted boundaries")
    return input.shape


def _padded_shape(parts: list[Operand]) -> list[Shape]:
    bags, indices, *vectors = parts
    count, rank = shapes.with_rank(indices.shape, 2)
    problem = "A sparse feature must have one value, and one weight, for each index"
    shapes.merge((count,), *(x.shape for x in vectors), problem=problem)
    return [bags.shape, (None, rank)] + [(None,)] * len(vectors)


def _unpadded_gradient(op: Operation, *gradients: Any) -> list[Tensor | None]:
    return [None if g is None else convert_to_tensor(g)[: size(x)] for x, g in zip(op.inputs, gradients)]


Bucketize = define(
    "Bucketize(input: T, *, boundaries: list[float]) -> int32",
    shape=_bucketize_shape,
    types={"T": (dtypes.float32, dtypes.float64, *dtypes.INDEX)},
    gradient=None,
)
# The operands are a tensor with one element for each bag, and the indices and values of some entries.
# These grow at the end, with -1 or for floats 0, to one of a few lengths. Whatever uses them must skip
# such entries, so that IdentityN, which has the same signature, may always take this op's place.
PadEntries = define(
    "PadEntries(input: Each[T]) -> Each[T]", shape=_padded_shape, gradient=_unpadded_gradient, host=True
)
# The rows of each repeated id are added into one of them, and the others become zeros.
SumRepeats = define(
    "SumRepeats(rows: T, ids: int64) -> T", shape=shapes.same_shape, linear=True, exportable=False
)


def bucketize(input: TensorLike, boundaries: Sequence[float], name: str | None = None) -> Tensor:
    """For each element, how many of the sorted `boundaries` it has reached."""
    return Bucketize(input, boundaries=boundaries, name=name)
