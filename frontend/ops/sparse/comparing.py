"""Comparing the rows along the last axis of two tensors: as sets, and as sequences."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.sparse.conversion import as_sparse, count_and_rank

_MEMBERS = (dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64, dtypes.uint8, dtypes.uint16, dtypes.string)


def _row_shape(*parts: Operand) -> Shape:
    """The shape of a dense tensor, or of the components of a sparse one, without its last axis."""
    if len(parts) == 3:
        count_and_rank(*parts)
    sizes = shapes.with_rank_at_least(parts[0].shape if len(parts) == 1 else parts[2].ints, 2, "Invalid rank")
    return sizes and sizes[:-1]


def _operation_shape(*parts: Operand) -> list[Shape]:
    split = 3 if len(parts) == 6 else 1
    rows = [_row_shape(*side) for side in (parts[:split], parts[split:])]
    # Sizes are compared by the run, as in TensorFlow, unless both are dense.
    known = shapes.merge(*(x if len(parts) == 2 else x and (None,) * len(x) for x in rows))
    rank = None if known is None else len(known) + 1
    return [(None, rank), (None,), (rank,)]


def _distance_shape(*parts: Operand) -> Shape:
    first, second = _row_shape(*parts[:3]), _row_shape(*parts[3:])
    if first is None or second is None:
        return None
    shapes.with_rank(first, len(second), "Expected hypothesis and truth to have equal rank")
    return tuple(None if a is None or b is None else max(a, b) for a, b in zip(first, second))


def _sparse(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


_define = functools.partial(define, types={"T": _MEMBERS}, gradient=None, host=True)
DenseToDense, DenseToSparse, SparseToSparse = (
    _define(
        f"{kind}SetOperation({operands}, *, set_operation: {{'a-b', 'b-a', 'intersection', 'union'}},"
        " validate_indices: bool = True) -> (int64, T, int64)",
        shape=_operation_shape,
    )
    for kind, operands in [
        ("DenseToDense", "set1: T, set2: T"),
        ("DenseToSparse", f"set1: T, {_sparse('set2')}"),
        ("SparseToSparse", f"{_sparse('set1')}, {_sparse('set2')}"),
    ]
)
SetSize = _define(f"SetSize({_sparse('set')}, *, validate_indices: bool = True) -> int32")
EditDistance = _define(
    f"EditDistance({_sparse('hypothesis')}, {_sparse('truth')}, *, normalize: bool = True) -> float32",
    shape=_distance_shape,
    types={},
)


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values in each row of a SparseTensor."""
    return SetSize(*as_sparse(a)._components(), validate_indices=validate_indices)


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    if is_sparse(a) and not is_sparse(b):
        return _combine(b, a, operation[::-1] if "-" in operation else operation, validate_indices)
    parts = [x for side in (a, b) for x in (as_sparse(side)._components() if is_sparse(side) else [side])]
    build = SparseToSparse if is_sparse(a) else DenseToSparse if is_sparse(b) else DenseToDense
    return SparseTensor(*build(*parts, set_operation=operation, validate_indices=validate_indices))


def set_intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each row, the values that both have, in rising order. Either may be dense or sparse."""
    return _combine(a, b, "intersection", validate_indices)


def set_union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each row, the values that either has, in rising order."""
    return _combine(a, b, "union", validate_indices)


def set_difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """For each row, the values that only `a` has, or without `aminusb` only `b`, in rising order."""
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """The Levenshtein distance of each pair of sparse rows, by default over the length of the true one."""
    parts = (*as_sparse(hypothesis)._components(), *as_sparse(truth)._components())
    return EditDistance(*parts, normalize=normalize, name=name)
