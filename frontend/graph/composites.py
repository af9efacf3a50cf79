"""SparseTensor and IndexedSlices: values that are made of several tensors."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import sessions
from graphlift.frontend.graph.convert import constant_value_as_shape, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.tensor_shape import TensorShape


class SparseTensorValue(NamedTuple):
    """A SparseTensor as it is fed and fetched."""

    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    """An IndexedSlices as it is fed and fetched."""

    values: Any
    indices: Any
    dense_shape: Any


class Composite:
    """What both kinds share: they take their dtype, op and graph from `values`."""

    values: Tensor
    __array_priority__ = 100

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def graph(self) -> Graph:
        return self.values.graph

    def consumers(self) -> list[Operation]:
        """The ops that take any of the components."""
        return list(dict.fromkeys(op for part in self._components() for op in part.consumers()))

    def _as_dependency(self) -> Operation:
        return self.op

    def _components(self) -> list[Tensor]:
        raise NotImplementedError

    def _with_components(self, components: list[Any]) -> Any:
        return type(self)(*components)

    def _as_value(self, components: list[Any]) -> Any:
        raise NotImplementedError

    def _of_value(self, value: Any) -> list[Any]:
        """The arrays that a fed value holds for the components."""
        return list(value)


class SparseTensor(Composite):
    """A tensor of shape `dense_shape` that holds `values[i]` at `indices[i]`, and zeros elsewhere."""

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        count, rank = shapes.with_rank(self.indices.static.shape, 2, "the indices of a SparseTensor")
        shapes.merge(
            self.values.static.shape, (count,), problem="A SparseTensor has one value for each index"
        )
        shapes.merge(self.dense_shape.static.shape, (rank,), problem="dense_shape must fit the indices")

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """A SparseTensor with the components of a SparseTensorValue or a SparseTensor."""
        value = sparse_tensor_value
        if not is_sparse(value):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {value!r}.")
        return cls(value.indices, value.values, value.dense_shape)

    def get_shape(self) -> TensorShape:
        """What is known of the dense shape while building."""
        source = self.dense_shape
        # A sparse placeholder's shape is fed, but was declared.
        declared = source.op.annotations.get("_declared_shape")
        return constant_value_as_shape(source).merge_with(
            declared and [None if s < 0 else s for s in declared]
        )

    shape = property(get_shape)

    def eval(self, feed_dict: Any = None, session: sessions.Runner | None = None) -> SparseTensorValue:
        """The value in `session`, or in the default session."""
        return sessions.run(self, feed_dict, session)

    def _components(self) -> list[Tensor]:
        return [self.indices, self.values, self.dense_shape]

    def _as_value(self, components: list[Any]) -> SparseTensorValue:
        return SparseTensorValue(*components)

    def __mul__(self, dense: TensorLike) -> Any:
        return BUILDERS["sparse_mul"](self, dense)

    __rmul__ = __mul__

    def __truediv__(self, dense: TensorLike) -> Any:
        return BUILDERS["sparse_truediv"](self, dense)

    def __str__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


class IndexedSlices(Composite):
    """Some rows of a larger tensor: `values[i]` is added to row `indices[i]`. A gather's gradient is one."""

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    def _components(self) -> list[Tensor]:
        return [self.values, self.indices] + ([] if self.dense_shape is None else [self.dense_shape])

    def _as_value(self, components: list[Any]) -> IndexedSlicesValue:
        return IndexedSlicesValue(*(components + [None])[:3])

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


def is_sparse(x: Any) -> bool:
    """Whether `x` is a SparseTensor or a SparseTensorValue."""
    return isinstance(x, SparseTensor | SparseTensorValue)


def convert_to_tensor_or_composite(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A SparseTensor or an IndexedSlices as it is, and anything else as a Tensor."""
    if isinstance(value, SparseTensorValue):
        value = SparseTensor.from_value(value)
    if not isinstance(value, Composite):
        return convert_to_tensor(value, dtype, name)
    convert_to_tensor(getattr(value, "flat_values", value.values), dtype)
    return value
