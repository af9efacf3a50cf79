"""Stacks components into a batch, and takes a batch apart."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.composites import SparseTensorValue
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import Rows, kept

_SHAPE = operator.attrgetter("shape")


@rule("BoxSparse")
def box_sparse(indices: Array, values: Array, dense_shape: Array) -> SparseTensorValue:
    return SparseTensorValue(np.array(indices), np.array(values), np.array(dense_shape))


@rule("UnboxSparse")
def unbox_sparse(boxed: SparseTensorValue, *, dtype: Any, shape: Any) -> SparseTensorValue:
    return boxed


def _own(part: Any) -> Any:
    """The versions of a TensorArray share their rows, but an element may be read many times."""
    return Rows(part.size, dict(part.entries), part.base) if isinstance(part, Rows) else kept(part)


@rule("Box", "Unbox")
def box(parts: Sequence[Any]) -> list[Any]:
    return list(map(_own, parts))


class RaggedParts(tuple[Array, ...]):
    """The flat values of a ragged tensor, and then its row splits from the outermost in."""


@rule("BoxRagged")
def box_ragged(parts: list[Array]) -> RaggedParts:
    return RaggedParts(map(np.array, parts))


def _stack_ragged(parts: Sequence[RaggedParts]) -> RaggedParts:
    values, *levels = zip(*parts)
    lengths = [[len(x) - 1 for x in levels[0]] if levels else list(map(len, values))]
    lengths += [np.concatenate(list(map(np.diff, level))) for level in levels]  # type: ignore[misc]
    return RaggedParts([np.concatenate(values), *(np.append(0, np.cumsum(x, dtype=int)) for x in lengths)])


def _ragged_rows(component: RaggedParts) -> list[RaggedParts]:
    values, outer, *inner = component
    rows = []
    for start, end in itertools.pairwise(outer):
        levels = []
        for splits in inner:
            levels.append(splits[start : end + 1] - splits[start])
            start, end = splits[start], splits[end]
        rows.append(RaggedParts([values[start:end], *levels]))
    return rows


def byte_count(parts: Iterable[Any]) -> int:
    """The size of the numbers and the strings in some components."""
    arrays = (
        x for part in parts for x in (part if isinstance(part, SparseTensorValue | RaggedParts) else [part])
    )
    return sum(
        sum(map(len, x.flat)) if x.dtype == object else x.nbytes for x in arrays if isinstance(x, np.ndarray)
    )


def stack_sparse(parts: Sequence[SparseTensorValue]) -> SparseTensorValue:
    indices, values, shapes = zip(*parts)
    if len(set(map(len, shapes))) > 1:
        raise ValueError("Cannot batch sparse tensors of different ranks")
    rows = np.repeat(np.arange(len(parts)), list(map(len, values)))
    shape = np.array([len(parts), *np.max(shapes, 0)], np.int64)
    return SparseTensorValue(np.column_stack([rows, np.concatenate(indices)]), np.concatenate(values), shape)


def boxed(part: Any) -> Any:
    """A component, as an array if it is a bare scalar."""
    return (
        np.array(part, object)
        if type(part) is bytes
        else np.array(part)
        if isinstance(part, np.generic)
        else part
    )


def stack(parts: Sequence[Any], index: int) -> Any:
    """The batch of component `index`."""
    first, kinds = parts[0], set(map(type, parts))
    if isinstance(first, SparseTensorValue):
        return stack_sparse(parts)
    if isinstance(first, RaggedParts):
        return _stack_ragged(parts)
    if len(kinds) > 1:
        return stack(list(map(boxed, parts)), index)
    if not isinstance(first, np.ndarray):
        return np.fromiter(parts, getattr(first, "dtype", object), len(parts))
    if len(set(map(_SHAPE, parts))) > 1:
        position = next(i for i, part in enumerate(parts) if part.shape != first.shape)
        raise ValueError(
            f"Cannot batch tensors with different shapes in component {index}. First element had shape "
            f"{describe(first.shape)} and element {position} had shape {describe(parts[position].shape)}."
        )
    # NumPy would keep scalar arrays of objects as the entries of the new array.
    return np.array(parts if first.ndim else [part[()] for part in parts], first.dtype)


def stack_padded(parts: Sequence[Array], index: int, sizes: Array, padding: Array) -> Array:
    shapes = [getattr(part, "shape", ()) for part in parts]
    if set(map(len, shapes)) != {len(sizes)}:
        raise ValueError(
            f"All elements in a batch must have the rank of the padded shape in component {index}"
        )
    if not len(sizes):
        return stack(parts, index)
    longest = list(map(max, zip(*shapes)))
    shape = [found if size < 0 else size for size, found in zip(sizes.tolist(), longest)]
    if any(found > size for size, found in zip(shape, longest)):
        problem = f"Attempted to pad to a smaller size than the input element: {longest} to {shape}."
        raise errors.DataLossError(None, None, problem)
    batch = np.empty([len(parts), *shape], parts[0].dtype)
    batch[...] = padding
    if len(shape) == 1:
        batch[np.arange(shape[0]) < np.array(shapes)] = np.concatenate(parts)
        return batch
    for row, part in enumerate(parts):
        place: Any = (row, *map(slice, part.shape), ...)
        batch[place] = part
    return batch


def _rows(component: Any) -> list[Any]:
    if isinstance(component, RaggedParts):
        return _ragged_rows(component)
    sparse = isinstance(component, SparseTensorValue)
    if not (len(component.dense_shape) if sparse else component.ndim):
        raise ValueError("Input element must have a non-scalar value in each component.")
    if not sparse:
        return [component[row, ...] for row in range(len(component))]
    indices, values, shape = component
    order = np.argsort(indices[:, 0], kind="stable")
    indices, values = indices[order], values[order]
    bounds = np.searchsorted(indices[:, 0], np.arange(shape[0] + 1))
    if bounds[-1] - bounds[0] != len(indices):
        raise ValueError(f"A sparse tensor of {shape[0]} rows has an index outside them")
    return [
        SparseTensorValue(indices[a:b, 1:], values[a:b], shape[1:]) for a, b in itertools.pairwise(bounds)
    ]


def common_length(columns: Sequence[Any]) -> int:
    lengths = list(map(len, columns))
    if len(set(lengths)) > 1:
        raise ValueError(f"All components must have the same size in the 0th dimension, not {lengths}")
    return lengths[0]


def unstack(element: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The rows of an element."""
    columns = list(map(_rows, element))
    common_length(columns)
    return list(zip(*columns))
