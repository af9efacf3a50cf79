"""Moving, selecting and joining the entries of SparseTensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import int32, int64
from graphlift.frontend.graph.composites import IndexedSlices, SparseTensor, is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.array import joining, shaping
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.selection import setdiff1d, where
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.checks import assert_equal, assert_less_equal
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math import elementwise, reductions, segments, sequences
from graphlift.frontend.ops.sparse.conversion import as_sparse, count_and_rank, sparse_tensor_to_dense


def _reorder_shape(indices: Operand, values: Operand, dense_shape: Operand) -> list[Shape]:
    count, rank = count_and_rank(indices, values, dense_shape)
    return [(count, rank), (count,)]


def _reshape_shape(indices: Operand, input_shape: Operand, new_shape: Operand) -> list[Shape]:
    count, rank = shapes.with_rank(indices.shape, 2)
    shapes.merge(input_shape.shape, (rank,))
    (new_rank,) = shapes.with_rank(new_shape.shape, 1)
    if input_shape.value is not None and new_shape.value is not None:
        resolved_shape(input_shape.value, new_shape.value)
    return [(count, new_rank), (new_rank,)]


def resolved_shape(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new`, with its -1 replaced so that it has as many elements as `old`."""
    if (new == -1).sum() > 1:
        raise ValueError(
            f"At most one dimension can be inferred: only one output dimension may be -1 in {new}"
        )
    result = np.where(new == -1, old.prod() // max(new[new != -1].prod(), 1), new)
    if result.prod() != old.prod() or (result < 0).any():
        needed = f"requires a multiple of {-new.prod()}" if -1 in new else f"has {new.prod()}"
        raise ValueError(
            f"Cannot reshape to {new.tolist()}. Input to reshape is a tensor with {old.prod()} dense values, "
            f"but the requested shape {needed}"
        )
    return result


SparseReorder = define(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64) -> (int64, T)",
    shape=_reorder_shape,
    linear=True,
)
SparseReshape = define(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) -> (int64, int64)",
    shape=_reshape_shape,
    constant=["input_shape", "new_shape"],
    gradient=None,
)


def checked(x: SparseTensor, ok: Tensor, *problem: Any) -> SparseTensor:
    """`x`, whose entries can be computed only if all of `ok` is true."""
    checks = [Assert(reductions.reduce_all(ok), list(problem))]
    return SparseTensor(
        with_dependencies(checks, x.indices), with_dependencies(checks, x.values), x.dense_shape
    )


def joined(parts: Sequence[SparseTensor], dense_shape: Tensor) -> SparseTensor:
    """The entries of all the parts, one after another."""
    indices, values = [x.indices for x in parts], [x.values for x in parts]
    return SparseTensor(joining.concat(indices, 0), joining.concat(values, 0), dense_shape)


def _axis_mask(x: SparseTensor, axis: TensorLike) -> Tensor:
    """A vector that is 1 at `axis` and 0 at the other axes of `x`."""
    rank = shaping.size(x.dense_shape)
    axes, axis = sequences.range(rank), cast(axis, int32)
    mask = elementwise.equal(axes, axis) | elementwise.equal(axes - rank, axis)
    check = Assert(reductions.reduce_any(mask), ["The axis is out of range:", axis])
    return with_dependencies([check], cast(mask, int64))


def sparse_reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same entries, in row-major order."""
    x = as_sparse(sp_input)
    indices, values = SparseReorder(*x._components(), name=name)
    return SparseTensor(indices, values, x.dense_shape)


def sparse_reshape(sp_input: Any, shape: TensorLike, name: str | None = None) -> SparseTensor:
    """The same entries in another dense shape, in which one size may be -1."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseReshape", [x.values]) as scope:
        shape = cast(shape, int64)
        indices, dense_shape = SparseReshape(x.indices, x.dense_shape, shape, name=scope)
        old, new = x.dense_shape.static.value, shape.static.value
        if old is not None and new is not None:
            dense_shape = resolved_shape(old, new)
        elif new is not None and -1 not in new:
            dense_shape = shape
        return SparseTensor(indices, x.values, dense_shape)


def sparse_transpose(sp_input: Any, perm: TensorLike = None, name: str | None = None) -> SparseTensor:
    """The axes in the order `perm`, or else reversed."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", [x.values]):
        perm = sequences.range(shaping.size(x.dense_shape) - 1, -1, -1) if perm is None else perm
        return sparse_reorder(
            SparseTensor(gather(x.indices, perm, axis=1), x.values, gather(x.dense_shape, perm))
        )


def sparse_expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """The same entries with a new axis of size 1, by default the last."""
    x = as_sparse(sp_input)
    with name_scope(name, "expand_dims", [x.values]):
        axis, rank = -1 if axis is None else axis, x.shape.ndims
        fixed = isinstance(axis, int) and rank is not None
        at = shapes.wrap_axis(axis, rank + 1) if fixed else axis % (shaping.size(x.dense_shape) + 1)
        zeros = shaping.zeros([shaping.shape(x.indices)[0], 1], int64)
        indices = joining.concat([x.indices[:, :at], zeros, x.indices[:, at:]], 1)
        return SparseTensor(
            indices, x.values, joining.concat([x.dense_shape[:at], [1], x.dense_shape[at:]], 0)
        )


def sparse_retain(sp_input: Any, to_retain: TensorLike) -> SparseTensor:
    """The entries for which the vector `to_retain` is true."""
    x, mask = as_sparse(sp_input), convert_to_tensor(to_retain)
    shapes.merge(shapes.with_rank(mask.static.shape, 1), x.values.static.shape)
    kept = shaping.reshape(where(mask), [-1])
    return SparseTensor(gather(x.indices, kept), gather(x.values, kept), x.dense_shape)


def sparse_mask(a: IndexedSlices, mask_indices: TensorLike, name: str | None = None) -> IndexedSlices:
    """The slices whose indices are not among `mask_indices`."""
    with name_scope(name, "sparse_mask", [a.values, mask_indices]):
        indices, kept = setdiff1d(a.indices, mask_indices)
        return IndexedSlices(gather(a.values, kept), indices, a.dense_shape)


def sparse_slice(sp_input: Any, start: TensorLike, size: TensorLike, name: str | None = None) -> SparseTensor:
    """The block of `size` that begins at `start`, cut off at the end of each axis."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSlice", [x.values]):
        start, size = convert_to_tensor(start, int64), convert_to_tensor(size, int64)
        shapes.merge(start.static.shape, size.static.shape, x.dense_shape.static.shape)
        sizes = elementwise.maximum(elementwise.minimum(size, x.dense_shape - start), 0)
        moved = x.indices - start
        inside = reductions.reduce_all((moved >= 0) & (moved < size), 1)
        return sparse_retain(SparseTensor(moved, x.values, sizes), inside)


def sparse_split(
    keyword_required: Any = None,
    sp_input: Any = None,
    num_split: Any = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    """`num_split` blocks along `axis`, of which the first are one longer if they cannot all be equal."""
    axis = renamed("axis", axis, "split_dim", split_dim)
    if keyword_required is not None:
        raise ValueError("Keyword arguments are required for sparse_split.")
    for key, value in ("sp_input", sp_input), ("num_split", num_split), ("axis", axis):
        if value is None:
            raise ValueError(f"{key} is required")
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSplit", [x.values]):
        along = _axis_mask(x, axis)
        length = reductions.reduce_sum(x.dense_shape * along)
        x = checked(x, length >= num_split, "num_split should be between 1 and the size of the axis:", length)
        edges = [
            i * (length // num_split) + elementwise.minimum(length % num_split, i)
            for i in range(num_split + 1)
        ]
        others = x.dense_shape * (1 - along)
        return [
            sparse_slice(x, along * edges[i], others + along * (edges[i + 1] - edges[i]))
            for i in range(num_split)
        ]


def sparse_concat(
    axis: Any,
    sp_inputs: Sequence[Any],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """SparseTensors joined along `axis`. With `expand_nonconcat_dim`, other axes take the largest size."""
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    parts = [as_sparse(x) for x in sp_inputs]
    if len(parts) == 1:
        return parts[0]
    with name_scope(name, "SparseConcat", [x.values for x in parts]):
        along, sizes = _axis_mask(parts[0], axis), joining.stack([x.dense_shape for x in parts])
        offsets = reductions.cumsum(sizes * along, exclusive=True)
        moved = [SparseTensor(x.indices + offsets[i], x.values, x.dense_shape) for i, x in enumerate(parts)]
        others = sizes * (1 - along)
        widest = reductions.reduce_max(others, 0)
        dense_shape: Any = widest + reductions.reduce_sum(sizes * along, 0)
        if (known := sizes.static.value) is not None:
            dense_shape, at = known.max(0), shapes.wrap_axis(axis, known.shape[1])
            dense_shape[at] = known[:, at].sum()
        result = joined(moved, dense_shape)
        if not (expand_nonconcat_dim or expand_nonconcat_dims):
            result = checked(result, elementwise.equal(others, widest), "Input shapes must match:", sizes)
        return sparse_reorder(result)


def sparse_fill_empty_rows(
    sp_input: Any, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The input with `default_value` at the start of each empty row, and which rows those were."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [x.values]):
        x = checked(x, x.indices[:, 0] >= 0, "A row index is negative")
        rows = x.indices[:, 0]
        empty = elementwise.equal(
            segments.unsorted_segment_sum(shaping.ones_like(rows), rows, x.dense_shape[0]), 0
        )
        added = where(empty) * _axis_mask(x, 0)
        defaults = shaping.fill(shaping.shape(added)[:1], convert_to_tensor(default_value, x.dtype))
        both = joined([x, SparseTensor(added, defaults, x.dense_shape)], x.dense_shape)
        # Sorting by row alone keeps the order within each row.
        _, order = SparseReorder(
            both.indices[:, :1], sequences.range(shaping.size(both.values)), x.dense_shape[:1]
        )
        return SparseTensor(gather(both.indices, order), gather(both.values, order), x.dense_shape), empty


def sparse_reset_shape(sp_input: Any, new_shape: TensorLike = None) -> SparseTensor:
    """The same entries in a larger dense shape, or else in the smallest that holds them."""
    x = as_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(
            x.indices, x.values, elementwise.maximum(reductions.reduce_max(x.indices, 0) + 1, 0)
        )
    result = SparseTensor(x.indices, x.values, cast(new_shape, int64))
    old, new = x.dense_shape.static.value, result.dense_shape.static.value
    problem = "Requested new_shape should have dimension sizes >= sp_input.shape."
    if old is not None and new is not None and (new < old).any():
        raise ValueError(f"{problem} Found {new} and {old}.")
    checks = [assert_equal(shaping.size(x.dense_shape), shaping.size(result.dense_shape), message=problem)]
    with control_dependencies(checks):
        checks = [assert_less_equal(x.dense_shape, result.dense_shape, message=problem)]
    indices, values = (with_dependencies(checks, part) for part in (x.indices, x.values))
    return SparseTensor(indices, values, result.dense_shape)


def sparse_merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """`sp_values`, with the last index of each entry replaced by its id, or by one id from each of a list."""
    all_ids, sizes = ([sp_ids], [vocab_size]) if is_sparse(sp_ids) else (sp_ids, vocab_size)
    all_ids, values = [as_sparse(ids) for ids in all_ids], as_sparse(sp_values).values
    with name_scope(name, "SparseMerge", [values]):
        columns = [shaping.expand_dims(cast(ids.values, int64), 1) for ids in all_ids]
        indices = joining.concat([all_ids[0].indices[:, :-1], *columns], 1)
        dense_shape = joining.concat([all_ids[0].dense_shape[:-1], [cast(size, int64) for size in sizes]], 0)
        result = SparseTensor(indices, values, dense_shape)
        return result if already_sorted else sparse_reorder(result)


def sparse_to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """A dense tensor whose last axis tells which ids are among the values of each row."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", [x.values]) as scope:
        present = SparseTensor(x.indices, shaping.fill(shaping.shape(x.values), True), x.dense_shape)
        return sparse_tensor_to_dense(
            sparse_merge(x, present, vocab_size, already_sorted=True), False, False, scope
        )
