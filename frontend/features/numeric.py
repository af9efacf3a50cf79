"""Columns of numbers: as they are, in buckets, and in sequences."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType, float32, int64
from graphlift.frontend.features.columns import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    Inputs,
    Weights,
    checked_key,
)
from graphlift.frontend.features.entries import Entries, flattened, reach
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.gathering import one_hot
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.features import bucketize
from graphlift.frontend.ops.math.reductions import reduce_any
from graphlift.frontend.ops.parsing.features import FixedLenFeature, VarLenFeature
from graphlift.frontend.tensor_shape import TensorShape


@dataclass(frozen=True)
class _Numbers(DenseColumn):
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: DType
    normalizer_fn: Callable[..., Any] | None

    @property
    def name(self) -> str:
        return self.key

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)

    def _normalized(self, x: Any) -> Any:
        return x if self.normalizer_fn is None else self.normalizer_fn(x)


class NumericColumn(_Numbers):
    """What `numeric_column` makes."""

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: FixedLenFeature(self.shape, self.dtype, self.default_value)}

    def transform(self, inputs: Inputs) -> Tensor:
        x = inputs[self.key]
        if isinstance(x, SparseTensor):
            raise ValueError(
                "The corresponding Tensor of numerical column must be a Tensor. "
                f"SparseTensor is not supported. key: {self.key}"
            )
        x = self._normalized(x)
        if x.dtype is dtypes.string:
            raise ValueError(
                f"The numeric column {self.key} was given strings, which it cannot cast to float."
            )
        return cast(x, float32)


class SequenceNumericColumn(_Numbers):
    """What `sequence_numeric_column` makes."""

    is_sequence = True

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self.dtype)}

    def transform(self, inputs: Inputs) -> Any:
        return self._normalized(inputs[self.key])

    def steps(self, inputs: Inputs, weights: Weights) -> tuple[Tensor, Tensor]:
        x = inputs[self]
        if not isinstance(x, SparseTensor):
            raise TypeError(f"Input must be a SparseTensor for the sequence column {self.key}, but got {x}.")
        places = Entries(cast(x.values, float32), layout=x).bags(None)
        filled = places.any(places.present)
        values = where_v2(filled, places.total(places.ids), float(self.default_value))
        examples, width = shape(values)[0], math.prod(self.shape)
        count = shape(flattened(values))[1] // width
        lengths = reach(reduce_any(reshape(filled, [examples, count, width]), 2))
        return reshape(values, [examples, count, *self.shape]), lengths


@dataclass(frozen=True)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    """What `bucketized_column` makes: one-hot in a network, and ids in a linear model or a cross."""

    source_column: NumericColumn
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.source_column.parse_example_spec

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([*self.source_column.shape, len(self.boundaries) + 1])

    @property
    def num_buckets(self) -> int:
        return math.prod(self.variable_shape.as_list())

    def transform(self, inputs: Inputs) -> Tensor:
        return bucketize(inputs[self.source_column], self.boundaries)

    def dense(self, inputs: Inputs, weights: Weights) -> Tensor:
        return one_hot(inputs[self], len(self.boundaries) + 1)

    def ids(self, inputs: Inputs) -> Entries:
        buckets = cast(inputs[self], int64)
        offsets = np.arange(0, self.num_buckets, len(self.boundaries) + 1)
        return Entries(reshape(buckets, [shape(buckets)[0], len(offsets)]) + offsets)


def _checked_shape(sizes: Any, key: str) -> tuple[int, ...]:
    sizes = tuple(sizes) if np.iterable(sizes) else (sizes,)
    if not all(isinstance(size, numbers.Integral) for size in sizes):
        raise TypeError(f"shape dimensions must be integer. shape: {sizes}, key: {key}")
    if min(sizes, default=1) < 1:
        raise ValueError(f"shape dimensions must be greater than 0. shape: {sizes}, key: {key}")
    return tuple(map(int, sizes))


def number_dtype(dtype: Any, key: str) -> DType:
    """`dtype`, which must be one of real numbers."""
    dtype = dtypes.as_dtype(dtype)
    if not (dtype.is_integer or dtype.is_floating):
        raise ValueError(f"dtype must be convertible to float. dtype: {dtype}, key: {key}")
    return dtype


def _checked_normalizer(function: Any) -> Any:
    if function is not None and not callable(function):
        raise TypeError(f"normalizer_fn must be a callable. Given: {function}")
    return function


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _checked_default(value: Any, sizes: tuple[int, ...], dtype: DType, key: str) -> Any:
    """A default as nested tuples of the column's shape, which keep the column hashable."""
    if value is None:
        return None
    array = np.array(value, object)
    if array.shape not in ((), sizes) or any(isinstance(x, list | tuple) for x in array.flat):
        raise ValueError(
            "The shape of default_value must be equal to given shape. "
            f"default_value: {value}, shape: {sizes}, key: {key}"
        )
    if not all(isinstance(x, numbers.Real if dtype.is_floating else numbers.Integral) for x in array.flat):
        raise TypeError(
            f"default_value must be compatible with dtype. default_value: {value}, dtype: {dtype}, key: {key}"
        )
    return _as_tuples(np.broadcast_to(array, sizes).tolist())


def numeric_column(
    key: str, shape: Any = (1,), default_value: Any = None, dtype: Any = float32, normalizer_fn: Any = None
) -> NumericColumn:
    """Numbers of a fixed `shape`, after `normalizer_fn`. `default_value` and `dtype` are for parsing."""
    shape, dtype = _checked_shape(shape, key), number_dtype(dtype, key)
    default_value = _checked_default(default_value, shape, dtype, key)
    return NumericColumn(checked_key(key), shape, default_value, dtype, _checked_normalizer(normalizer_fn))


def sequence_numeric_column(
    key: str, shape: Any = (1,), default_value: Any = 0.0, dtype: Any = float32, normalizer_fn: Any = None
) -> SequenceNumericColumn:
    """A sparse feature as steps of `shape`, with `default_value` after the end of each sequence."""
    shape, dtype = _checked_shape(shape, key), number_dtype(dtype, key)
    return SequenceNumericColumn(key, shape, default_value, dtype, _checked_normalizer(normalizer_fn))


def bucketized_column(source_column: FeatureColumn, boundaries: Sequence[float]) -> BucketizedColumn:
    """The interval that each number is in. An interval includes its lower boundary."""
    if not isinstance(source_column, NumericColumn):
        raise ValueError(
            f"source_column must be a column generated with numeric_column(). Given: {source_column}"
        )
    if len(source_column.shape) > 1:
        raise ValueError(f"source_column must be one-dimensional column. Given: {source_column}")
    if not isinstance(boundaries, list | tuple) or not all(a < b for a, b in itertools.pairwise(boundaries)):
        raise ValueError(f"boundaries must be a sorted list, with no repeats. Given: {boundaries}")
    if not boundaries:
        raise ValueError("boundaries must not be empty.")
    return BucketizedColumn(source_column, tuple(boundaries))
