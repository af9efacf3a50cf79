"""The descriptions of an Example's features, and their sorting into the dense and sparse ones of an op."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.arrays import to_array
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import constant_from_array, convert_to_tensor, is_tensor
from graphlift.frontend.graph.defining.shapes import Sizes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.sparse.layout import sparse_merge
from graphlift.frontend.tensor_shape import to_sizes


class VarLenFeature(NamedTuple):
    """Any number of values, parsed into a SparseTensor."""

    dtype: Any


class FixedLenFeature(NamedTuple):
    """Exactly the values that fill `shape`. The feature is required unless it has a default."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of blocks of `shape`. In a batch of Examples, `default_value` pads the shorter ones."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class SparseFeature(NamedTuple):
    """A SparseTensor whose values are in one feature, and whose indices are in one other for each axis."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class Layout:
    """The stored features that some descriptions need, in the order of a parsing op's results."""

    def __init__(self, features: Mapping[str, Any] | None, *supported: type) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, DType] = {}
        self.shapes: list[Sizes] = []
        """The shape of each dense feature, or of one step of a sequence."""
        for key, feature in self.features.items():
            if not issubclass(type(feature), supported):
                raise ValueError(f"Unsupported {type(feature).__name__} for feature {key}: {feature!r}.")
            for field in ("dtype", "shape", "index_key", "value_key", "size"):
                if getattr(feature, field, "") is None:
                    raise ValueError(f"Missing {field.removeprefix('d')} for feature {key}.")
            dtype = dtypes.as_dtype(feature.dtype)
            if isinstance(feature, VarLenFeature):
                self._add_sparse(key, dtype)
            elif isinstance(feature, SparseFeature):
                for index_key in _listed(feature.index_key):
                    self._add_sparse(index_key, dtypes.int64)
                self._add_sparse(feature.value_key, dtype)
            else:
                shape = to_sizes(feature.shape)
                if shape and shape[0] is None and isinstance(feature, FixedLenFeature):
                    raise ValueError(
                        f"First dimension of shape for feature {key} unknown. "
                        "Consider using FixedLenSequenceFeature."
                    )
                if shape is None or None in shape:
                    raise ValueError(
                        f"All dimensions of shape for feature {key} need to be known but received {shape}."
                    )
                self.dense[key] = dtype
                self.shapes.append(shape)
        if both := sorted(self.dense.keys() & self.sparse.keys()):
            raise ValueError(f"Dense and sparse keys must not intersect; intersection: {both}")

    def _add_sparse(self, key: str, dtype: DType) -> None:
        if self.sparse.setdefault(key, dtype) != dtype:
            raise ValueError(f"Conflicting type {dtype.name} vs {self.sparse[key].name} for feature {key}.")

    def _is_sequence(self, key: str) -> bool:
        return isinstance(self.features[key], FixedLenSequenceFeature)

    def example_shapes(self) -> list[Sizes]:
        """The shapes of the dense features within one Example."""
        for key in filter(self._is_sequence, self.dense):
            if not self.features[key].allow_missing:
                raise ValueError(
                    f"Unsupported: FixedLenSequenceFeature requires allow_missing to be True. See {key}."
                )
        return [(None, *s) if self._is_sequence(key) else s for key, s in zip(self.dense, self.shapes)]

    def defaults(self) -> list[Tensor]:
        """For each dense feature its default, an empty tensor if it is required, or else its padding."""
        tensors = []
        for (key, dtype), shape in zip(self.dense.items(), self.shapes):
            value, name = self.features[key].default_value, "key_" + re.sub(r"[^A-Za-z0-9_.\-/]", "_", key)
            if is_tensor(value):
                tensors.append(convert_to_tensor(value, dtype))
                continue
            if self._is_sequence(key):
                blank = b"" if dtype is dtypes.string else 0
                array = to_array(blank if value is None else value, dtype)
                if array.size != 1:
                    raise ValueError(
                        f"Cannot reshape a tensor with {array.size} elements to shape [], to pad {key}"
                    )
                array = array.reshape(())
            elif value is None:
                array = np.empty(0, dtype.numpy)
            else:
                array = to_array(value, dtype)
                if array.size != np.prod(shape):  # type: ignore[arg-type]
                    raise ValueError(
                        f"Cannot reshape the {array.size} default values of {key} to {list(shape)}"
                    )
                array = array.reshape(shape)  # type: ignore[arg-type]
            tensors.append(constant_from_array(array, name))
        return tensors

    def optional_lists(self) -> list[str]:
        """The dense feature lists that a SequenceExample may lack."""
        for key in self.dense:
            if self.features[key].default_value is not None:
                raise ValueError(f"The default_value of the feature list {key} must be None")
        return [key for key in self.dense if self.features[key].allow_missing]

    def take(self, outputs: Iterator[Tensor]) -> dict[str, Any]:
        """Draw these features from an op's results: sparse indices, values and shapes, then dense values."""
        parts = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        found: dict[str, Any] = dict(zip(self.sparse, map(SparseTensor, *parts)))
        return found | {key: next(outputs) for key in self.dense}

    def assemble(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The described features, given the stored ones."""
        found = {key: value for key, value in stored.items() if key in self.features}
        for key, feature in self.features.items():
            if isinstance(feature, SparseFeature):
                ids = [stored[index_key] for index_key in _listed(feature.index_key)]
                found[key] = sparse_merge(
                    ids, stored[feature.value_key], _listed(feature.size), None, feature.already_sorted
                )
        return found
