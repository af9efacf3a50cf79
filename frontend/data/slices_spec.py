"""`IndexedSlicesSpec`. It only describes: a dataset's element cannot be an IndexedSlices."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.data.specs import TypeSpec
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.tensor_shape import TensorShape


class IndexedSlicesSpec(TypeSpec):
    """The dense shape of an IndexedSlices, and the types of its parts."""

    value_type = IndexedSlices

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self.shape, self.dtype = TensorShape(shape), dtypes.as_dtype(dtype)
        self.indices_dtype = dtypes.as_dtype(indices_dtype)
        self.dense_shape_dtype = dense_shape_dtype and dtypes.as_dtype(dense_shape_dtype)
        self.indices_shape = TensorShape(indices_shape).with_rank(1)

    def _key(self) -> tuple[Any, ...]:
        return (
            self.shape.sizes,
            self.dtype,
            self.indices_dtype,
            self.dense_shape_dtype,
            self.indices_shape.sizes,
        )

    def _reshaped(self, shape: Any) -> TypeSpec:
        return IndexedSlicesSpec(shape, *self._key()[1:])

    def _from_tensor(self, tensor: Any) -> Any:
        raise NotImplementedError("A dataset's element cannot be an IndexedSlices")

    def _to_tensor(self, value: Any) -> Any:
        return self._from_tensor(value)
