"""Kernels that gather elements into batches and windows, and take batches apart."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.formats.errors import OpError
from graphlift.frontend.graph.composites import SparseTensorValue
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import kept
from graphlift.runtime.kernels.data import columns, components
from graphlift.runtime.kernels.data.recipes import Pass, Recipe, Stream, invalid, positive
from graphlift.runtime.kernels.data.sources import of_elements
from graphlift.runtime.kernels.data.vectorizing import BlockFunction


def _groups(stream: Stream, size: int, drop_remainder: bool) -> Stream:
    """Lists of `size` elements. An error takes the place of the list that it interrupts."""
    group: list[Any] = []
    for item in stream:
        if isinstance(item, OpError):
            group = []
            yield item
            continue
        group.append(item)
        if len(group) == size:
            yield group
            group = []
    if group and not drop_remainder:
        yield group


def _stacked(stack: Callable[[Any, int], Any], parts: Iterable[Any]) -> Any:
    """A batch, from what there is of each component, or the error of making it."""
    try:
        return [stack(part, index) for index, part in enumerate(parts)]
    except ValueError as error:
        return invalid(str(error))
    except OpError as error:
        return error


def _stack_mapped(parts: Any, index: int) -> Any:
    try:
        return (columns.as_batch if isinstance(parts, columns.Column) else components.stack)(parts, index)
    except ValueError as error:
        raise ValueError(f"{error} The number of elements does not match.") from None


def _mapped_batches(source: Recipe, run: Pass, size: int, drop_remainder: bool) -> Stream:
    """TensorFlow fuses a map with the batch after it, so a failed call loses its whole batch."""
    assert source.mapped is not None
    inner, body, may_end = source.mapped
    function = BlockFunction(body, run, may_end)
    for group in _groups(inner.bare(run), size, False):
        if isinstance(group, list) and (found := function.many(group)):
            if len(group) == size or not drop_remainder:
                yield _stacked(_stack_mapped, found)
            continue
        results = [group] if isinstance(group, OpError) else list(map(function.one, group))
        failed = next((i for i, result in enumerate(results) if isinstance(result, OpError)), None)
        if failed is not None and not isinstance(results[failed], errors.OutOfRangeError):
            yield results[failed]
            continue
        results = results[:failed]
        if len(results) == size or (results and not drop_remainder):
            yield _stacked(_stack_mapped, zip(*results))
        if failed is not None:
            return


def _batches(source: Recipe, batch_size: Array, drop_remainder: Array, stack: Callable[..., Any]) -> Recipe:
    size, drop = positive(batch_size, "Batch size"), bool(drop_remainder)
    is_plain = stack is components.stack

    def from_table(run: Pass) -> Stream:
        rows = source.items(run)
        while len(chosen := np.fromiter(itertools.islice(rows, size), np.intp)) >= (size if drop else 1):
            yield [column.take(chosen, 0) for column in source.table or ()]

    def items(run: Pass) -> Stream:
        if is_plain and source.mapped:
            return _mapped_batches(source, run, size, drop)
        groups = _groups(source.bare(run), size, drop)
        return (group if isinstance(group, OpError) else _stacked(stack, zip(*group)) for group in groups)

    length = source.length if source.length < 0 else (source.length + (0 if drop else size - 1)) // size
    return Recipe(from_table if is_plain and source.table else items, length)


@rule("BatchDataset")
def batch(source: Recipe, batch_size: Array, drop_remainder: Array) -> Recipe:
    return _batches(source, batch_size, drop_remainder, components.stack)


@rule("PaddedBatchDataset")
def padded_batch(
    source: Recipe, batch_size: Array, drop_remainder: Array, shapes: list[Array], values: list[Array]
) -> Recipe:
    if any(shape.ndim != 1 for shape in shapes) or any(value.ndim for value in values):
        raise ValueError("All padded shapes must be vectors, and all padding values scalars")
    if any((shape < -1).any() for shape in shapes):
        raise ValueError(
            f"A padded size must be -1 or more, but the shapes are {[s.tolist() for s in shapes]}"
        )
    shapes, values = list(map(kept, shapes)), list(map(kept, values))

    def stack(parts: Sequence[Array], index: int) -> Array:
        return components.stack_padded(parts, index, shapes[index], values[index])

    return _batches(source, batch_size, drop_remainder, stack)


@rule("DenseToSparseBatchDataset")
def dense_to_sparse_batch(source: Recipe, batch_size: Array, row_shape: Array) -> Recipe:
    limits = row_shape.copy()

    def as_sparse(part: Array) -> SparseTensorValue:
        if part.ndim != len(limits):
            raise ValueError(
                f"Input element had shape {part.shape} that is incompatible with the row shape {limits}"
            )
        shape = np.where(limits < 0, part.shape, limits)
        if np.any(shape < part.shape):
            problem = f"Input element had shape {part.shape} that is larger than the row shape {limits}"
            raise errors.DataLossError(None, None, problem)
        return SparseTensorValue(np.argwhere(np.ones(part.shape, bool)), part.ravel(), shape)

    def stack(parts: Sequence[Array], index: int) -> SparseTensorValue:
        return components.stack_sparse(list(map(as_sparse, map(components.boxed, parts))))

    return _batches(source, batch_size, False, stack)


@rule("UnbatchDataset")
def unbatch(source: Recipe) -> Recipe:
    def items(run: Pass) -> Stream:
        for item in source.open(run):
            try:
                yield from [item] if isinstance(item, OpError) else components.unstack(item)
            except ValueError as error:
                yield invalid(str(error))

    return Recipe(items)


@rule("WindowDataset")
def window(source: Recipe, size: Array, shift: Array, stride: Array, drop_remainder: Array) -> Recipe:
    step, gap, drop = positive(shift, "Window shift"), positive(stride, "Window stride"), bool(drop_remainder)
    span = (positive(size, "Window size") - 1) * gap + 1

    def items(run: Pass) -> Stream:
        stream = source.open(run)
        held: collections.deque[Any] = collections.deque()
        while True:
            held.extend(itertools.islice(stream, span - len(held)))
            if len(held) < (span if drop else 1):
                return
            chosen = list(itertools.islice(held, 0, None, gap))
            failure = next((item for item in chosen if isinstance(item, OpError)), None)
            yield failure or [of_elements([(part,) for part in parts]) for parts in zip(*chosen)]
            for _ in range(step):
                if (held.popleft() if held else next(stream, None)) is None:
                    return

    length = source.length if source.length < 0 else len(range(0, source.length - (span - 1) * drop, step))
    return Recipe(items, length)
