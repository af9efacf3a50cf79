"""RaggedTensorSpec: what is known of a RaggedTensor while building."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.data import ops
from graphlift.frontend.data.specs import COMPOSITES, TypeSpec
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ragged.tensor import RaggedTensor, convert, is_ragged
from graphlift.frontend.ragged.values import RaggedTensorValue, nested_value
from graphlift.frontend.tensor_shape import TensorShape


class RaggedTensorSpec(TypeSpec):
    """The shape, dtypes and ragged rank of a RaggedTensor."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> None:
        self.shape = self._shape = TensorShape(shape)
        self.dtype = self._dtype = dtypes.as_dtype(dtype)
        self._row_splits_dtype, rank = dtypes.as_dtype(row_splits_dtype), self.shape.rank
        if ragged_rank is None and rank is None:
            raise ValueError("Must specify ragged_rank or a shape with a known rank.")
        self._ragged_rank: Any = self.shape.rank - 1 if ragged_rank is None else ragged_rank
        if not isinstance(self._ragged_rank, int):
            raise TypeError("ragged_rank must be an int")
        if rank is not None and self._ragged_rank >= rank:
            raise ValueError("ragged_rank must be less than rank.")
        self.value_type = RaggedTensor if self._ragged_rank else Tensor

    @classmethod
    def from_value(cls, value: Any) -> RaggedTensorSpec:
        """The spec of a RaggedTensor or a RaggedTensorValue."""
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    def _key(self) -> tuple[Any, ...]:
        return self.shape.sizes, self.dtype, self._ragged_rank, self._row_splits_dtype

    def _from_tensor(self, tensor: Tensor) -> Any:
        depth = self._ragged_rank
        types = [self.dtype, *[self._row_splits_dtype] * depth]
        flat = TensorShape([None]).concatenate(self.shape[depth + 1 :]) if depth else self.shape
        values, *splits = ops.Unbox(tensor, output_types=types, output_shapes=[flat, *[[None]] * depth])
        if depth and self.shape.rank and self.shape[0].value is not None:
            splits[0].set_shape([self.shape[0] + 1])
        return self._from_components([values, *splits])

    def _to_tensor(self, value: Any) -> Tensor:
        return ops.BoxRagged(self._to_components(convert(value)))

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, *self._key()[1:]

    def _to_components(self, value: Any) -> list[Any]:
        return [value.flat_values, *value.nested_row_splits] if is_ragged(value) else [value]

    def _from_components(self, components: list[Any]) -> Any:
        if all(isinstance(part, np.ndarray) for part in components):
            return nested_value(components[0], components[1:])
        return RaggedTensor.from_nested_row_splits(components[0], components[1:], validate=False)

    def _legacy_class(self) -> Any:
        return self

    def _with_shape(self, shape: Any, grown: int = 0) -> RaggedTensorSpec:
        return RaggedTensorSpec(shape, self.dtype, self._ragged_rank + grown, self._row_splits_dtype)

    _reshaped = _with_shape

    def _batch(self, size: int | None) -> TypeSpec:
        return self._with_shape(TensorShape([size]).concatenate(self.shape), 1)

    def _unbatch(self) -> TypeSpec:
        if not self._ragged_rank:
            raise ValueError("Unbatching a ragged tensor needs a ragged_rank of at least 1")
        return self._with_shape(self.shape[1:], -1)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could fit both."""
        other = self.from_value(spec_or_value) if is_ragged(spec_or_value) else spec_or_value
        return super().is_compatible_with(other) and self._key()[1:] == other._key()[1:]

    def __repr__(self) -> str:
        return f"RaggedTensorSpec{self._serialize()!r}"


COMPOSITES[RaggedTensor | RaggedTensorValue] = RaggedTensorSpec.from_value
