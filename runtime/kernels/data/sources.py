"""Kernels of the datasets that come from tensors, numbers and Python generators."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.data import nest
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.arrays import to_bytes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import kept
from graphlift.runtime.kernels.data import components
from graphlift.runtime.kernels.data.recipes import INFINITE, Element, Pass, Recipe, Stream, invalid


def of_elements(elements: Sequence[Any]) -> Recipe:
    return Recipe(lambda run: iter(elements), len(elements))


@rule("TensorDataset")
def tensors(given: list[Any]) -> Recipe:
    return of_elements([list(map(kept, given))])


@rule("TensorSliceDataset")
def tensor_slices(given: list[Any]) -> Recipe:
    columns = list(map(kept, given))
    if not all(isinstance(column, np.ndarray) for column in columns):
        return of_elements(components.unstack(columns))
    count = components.common_length(columns)
    return Recipe(lambda run: iter(range(count)), count, columns)


@rule("RangeDataset")
def numbers(start: Array, stop: Array, step: Array) -> Recipe:
    if not step:
        raise ValueError("step must be a non-zero integer.")
    span = range(start, stop, step)
    count = max(0, -((span.start - span.stop) // span.step))
    return Recipe(lambda run: zip(map(np.int64, span)), min(count, dtypes.int64.max))


@rule("RandomDataset")
def random_numbers(seed: Array, seed2: Array, *, op: Operation) -> Recipe:
    seeds = int(seed), int(seed2)

    def items(run: Pass) -> Stream:
        source = run.random_source(op.name, *seeds)
        return ((np.array(source.getrandbits(32), np.int64),) for _ in itertools.count())

    return Recipe(items, INFINITE)


def _as_element(item: Any, structure: Any, types: Sequence[DType], wanted: Sequence[shapes.Shape]) -> Element:
    parts = nest.flatten_up_to(structure, item)
    arrays = []
    for x, dtype in zip(parts, types):
        try:
            arrays.append(to_bytes(x) if dtype is dtypes.string else np.array(x, dtype.numpy))
        except (TypeError, ValueError) as error:
            raise ValueError(f"The expected type was {dtype.name}: {error}") from None
    for array, shape in zip(arrays, wanted):
        if (
            shape is not None
            and array.shape != shape
            and not TensorShape(shape).is_compatible_with(array.shape)
        ):
            raise ValueError(
                f"It has shape {array.shape} where an element of shape {TensorShape(shape)} was expected"
            )
    return arrays


def _python_error(error: Exception) -> errors.OpError:
    kind = next((kind for cause, kind in _ERROR_CLASSES if isinstance(error, cause)), errors.UnknownError)
    return kind(None, None, f"{type(error).__name__}: {error}\n{''.join(traceback.format_exception(error))}")


_ERROR_CLASSES = [
    (ValueError | TypeError, errors.InvalidArgumentError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
]


@rule("GeneratorDataset")
def generated(
    args: list[Array],
    *,
    token: str,
    output_types: Sequence[DType],
    output_shapes: Sequence[Any],
    op: Operation,
) -> Recipe:
    if token not in op.graph.attachments:
        raise errors.NotFoundError(None, None, "The generator of `from_generator` is not saved with a graph")
    generator, structure = op.graph.attachments[token]
    args = list(map(kept, args))

    def items(run: Pass) -> Stream:
        source = None
        while True:
            run.check()
            try:
                if source is None:
                    source = iter(generator(*(x.copy() if x.ndim else x[()] for x in args)))
                item = next(source)
            except StopIteration:
                return
            except Exception as error:
                yield _python_error(error)
                continue
            try:
                yield _as_element(item, structure, output_types, output_shapes)
            except (TypeError, ValueError, OverflowError) as error:
                yield invalid(
                    "`generator` yielded an element that does not fit. "
                    f"The expected structure was {structure!r}. {error}"
                )

    return Recipe(items)
