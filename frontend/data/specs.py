"""What is known of a dataset's elements while building, and how each component travels as one tensor."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.data import nest, ops
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.tensor_shape import TensorShape


class TypeSpec(abc.ABC):
    """The kind, dtype and shape of one component."""

    value_type: Any
    shape: Any
    dtype: Any

    @abc.abstractmethod
    def _key(self) -> tuple[Any, ...]:
        """What equal specs share."""

    @abc.abstractmethod
    def _from_tensor(self, tensor: Tensor) -> Any:
        """The component that `tensor` carries."""

    @abc.abstractmethod
    def _to_tensor(self, value: Any) -> Tensor:
        """The tensor that carries a component."""

    def _carrier(self) -> Operand:
        """The dtype and shape of the tensor that carries the component."""
        return Operand(dtypes.variant, ())

    def _legacy_class(self) -> Any:
        """Its class; or the spec itself, where a class, a dtype and a shape do not say all."""
        return self.value_type if self.value_type in (Tensor, SparseTensor) else self

    def _reshaped(self, shape: Any) -> TypeSpec:
        return type(self)(shape, self.dtype)  # type: ignore[call-arg]

    def _batch(self, size: int | None) -> TypeSpec:
        return self._reshaped(TensorShape([size]).concatenate(self.shape))

    def _unbatch(self) -> TypeSpec:
        if self.shape.rank == 0:
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        return self._reshaped(self.shape[1:])

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could fit both."""
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else spec_of(spec_or_value)
        return (
            type(self) is type(other)
            and self.dtype == other.dtype
            and self.shape.is_compatible_with(other.shape)
        )

    def most_specific_compatible_type(self, other: TypeSpec) -> TypeSpec:
        """The narrowest spec that the values of both fit."""
        if type(self) is not type(other) or self.dtype != other.dtype:
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        return self._reshaped(self.shape.most_specific_compatible_shape(other.shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


class TensorSpec(TypeSpec):
    """The shape and dtype of a tensor."""

    value_type = Tensor

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape, self.dtype, self.name = TensorShape(shape), dtypes.as_dtype(dtype), name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy of `spec`, with another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        """The spec of `tensor`, named for its op unless a name is given."""
        if not isinstance(tensor, Tensor):
            raise ValueError("`tensor` should be a tf.Tensor")
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether the dtypes are the same and the shapes could be."""
        other = spec_or_tensor
        return self.dtype.is_compatible_with(other.dtype) and self.shape.is_compatible_with(other.shape)

    def _key(self) -> tuple[Any, ...]:
        return self.shape.sizes, self.dtype, self.name

    def _carrier(self) -> Operand:
        return Operand(self.dtype, self.shape.sizes)

    def _from_tensor(self, tensor: Tensor) -> Tensor:
        return tensor

    def _to_tensor(self, value: Any) -> Tensor:
        return value

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class SparseTensorSpec(TypeSpec):
    """The dense shape and dtype of a SparseTensor."""

    value_type = SparseTensor

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self.shape, self.dtype = TensorShape(shape), dtypes.as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        """The spec of a SparseTensor or a SparseTensorValue."""
        value = SparseTensor.from_value(value)
        return cls(value.shape, value.dtype.base_dtype)

    def _key(self) -> tuple[Any, ...]:
        return self.shape.sizes, self.dtype

    def _from_tensor(self, tensor: Tensor) -> SparseTensor:
        op = ops.UnboxSparse.build(tensor, dtype=self.dtype, shape=self.shape)
        if self.shape.sizes:
            op.annotations["_declared_shape"] = tuple(-1 if s is None else s for s in self.shape.sizes)
        return SparseTensor(*op.outputs)

    def _to_tensor(self, value: Any) -> Tensor:
        return ops.BoxSparse(*value._components())

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self.shape!r}, {self.dtype!r})"


class DatasetSpec(TypeSpec):
    """The spec of a dataset that is itself a component. It stands for its own dtype, shape and class."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        if TensorShape(dataset_shape).rank != 0:
            raise NotImplementedError("graphlift has no batches of datasets")
        self._element_spec = element_spec
        self.dtype = self.shape = self

    def _key(self) -> tuple[Any, ...]:
        return tuple(nest.flatten(self._element_spec))

    def _from_tensor(self, tensor: Tensor) -> Any:
        return self.value_type(tensor, self._element_spec)

    def _to_tensor(self, value: Any) -> Tensor:
        return value._variant_tensor

    def _batch(self, size: int | None = None) -> TypeSpec:
        raise NotImplementedError("graphlift has no batches of datasets: use flat_map on each window")

    _unbatch = _batch

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one dataset could fit both."""
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else spec_of(spec_or_value)
        return type(other) is type(self) and are_compatible(self._element_spec, other._element_spec)

    def most_specific_compatible_type(self, other: TypeSpec) -> TypeSpec:
        """The narrowest spec that the datasets of both fit."""
        if not isinstance(other, DatasetSpec) or type(other) is not type(self):
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        return type(self)(common(self._element_spec, other._element_spec))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._element_spec!r}, TensorShape([]))"


class TensorArraySpec(TypeSpec):
    """The dtype, the shape of the elements and the settings of a TensorArray."""

    value_type = TensorArray

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self.shape, self.dtype = TensorShape(element_shape), dtypes.as_dtype(dtype)
        self._dynamic_size, self._infer_shape = dynamic_size, infer_shape

    @classmethod
    def from_value(cls, value: TensorArray) -> TensorArraySpec:
        """The spec of a TensorArray."""
        return cls(value.element_shape, value.dtype, value.dynamic_size, value._infer_shape)

    def _key(self) -> tuple[Any, ...]:
        return self.shape.sizes, self.dtype, self._dynamic_size, self._infer_shape

    def _reshaped(self, shape: Any) -> TypeSpec:
        return TensorArraySpec(shape, *self._key()[1:])

    def _batch(self, size: int | None = None) -> TypeSpec:
        raise NotImplementedError("graphlift has no batches of TensorArrays: stack each first")

    _unbatch = _batch

    def _from_tensor(self, tensor: Tensor) -> TensorArray:
        flow, handle = ops.Unbox(tensor, output_types=[self.dtype, dtypes.int32], output_shapes=[None, None])
        settings: dict[str, Any] = {"dynamic_size": self._dynamic_size, "infer_shape": self._infer_shape}
        return TensorArray(self.dtype, handle=handle, flow=flow, element_shape=self.shape, **settings)

    def _to_tensor(self, value: Any) -> Tensor:
        return ops.Box(value._components())

    def __repr__(self) -> str:
        return f"TensorArraySpec({self.shape!r}, {self.dtype!r}, {self._dynamic_size}, {self._infer_shape})"


class Optional:
    """An element, or nothing."""

    def __init__(self, variant: Tensor, value_structure: Any) -> None:
        self._variant_tensor, self.value_structure = variant, value_structure

    @staticmethod
    def from_value(value: Any) -> Optional:
        """An Optional that holds `value`."""
        tensors, spec = to_tensors(value)
        return Optional(ops.Box(tensors), spec)

    @staticmethod
    def none_from_structure(value_structure: Any) -> Optional:
        """An Optional that holds nothing, in place of a value of this spec."""
        return Optional(ops.Box([]), value_structure)

    def has_value(self, name: str | None = None) -> Tensor:
        """Whether there is an element."""
        return ops.OptionalHasValue(self._variant_tensor, name=name)

    def get_value(self, name: str | None = None) -> Any:
        """The element. The run fails if there is none."""
        tensors = ops.OptionalGetValue(self._variant_tensor, name=name, **as_attrs(self.value_structure))
        return from_tensors(self.value_structure, tensors)


class OptionalSpec(DatasetSpec):
    """The spec of an Optional that is itself a component."""

    value_type = Optional


COMPOSITES: dict[Any, Callable[[Any], TypeSpec]] = {
    SparseTensor: SparseTensorSpec.from_value,
    TensorArray: TensorArraySpec.from_value,
    Optional: lambda value: OptionalSpec(value.value_structure),
}
"""For each class of component other than tensors, how to get its spec."""


def _described(value: Any, name: str | None = None) -> tuple[Any, TypeSpec]:
    """A component as the graph holds it, and its spec."""
    if is_sparse(value) and not isinstance(value, SparseTensor):
        value = SparseTensor.from_value(value)
    for kind, describe in COMPOSITES.items():
        if isinstance(value, kind):
            return value, describe(value)
    tensor = convert_to_tensor(value, name=name)
    return tensor, TensorSpec(tensor.shape, tensor.dtype.base_dtype)


def spec_of(value: Any) -> TypeSpec:
    """The spec of one component."""
    return _described(value)[1]


def type_spec_from_value(element: Any) -> Any:
    """The spec of each component of an element."""
    return nest.map_structure(spec_of, element)


def to_tensors(element: Any) -> tuple[list[Tensor], Any]:
    """A tensor for each component of `element`, and the element's spec."""
    tensors, found = [], []
    for index, value in enumerate(nest.flatten(element)):
        if value is None:
            raise TypeError(f"None cannot be part of a dataset's element, but it is in {element!r}")
        value, spec = _described(value, f"component_{index}")
        tensors.append(spec._to_tensor(value))
        found.append(spec)
    if not tensors:
        raise ValueError("A dataset's element needs at least one component")
    return tensors, nest.pack_sequence_as(element, found)


def from_tensors(spec: Any, tensors: Sequence[Tensor]) -> Any:
    """The element that `tensors` carry."""
    parts = [part._from_tensor(tensor) for part, tensor in zip(nest.flatten(spec), tensors, strict=True)]
    return nest.pack_sequence_as(spec, parts)


def as_attrs(spec: Any) -> dict[str, Any]:
    """The attributes of an op whose results carry an element."""
    carriers = [part._carrier() for part in nest.flatten(spec)]
    return {"output_types": [x.dtype for x in carriers], "output_shapes": [x.shape for x in carriers]}


def are_compatible(first: Any, second: Any) -> bool:
    """Whether one element could fit both specs."""
    try:
        nest.assert_same_structure(first, second)
    except (TypeError, ValueError):
        return False
    return all(a.is_compatible_with(b) for a, b in zip(nest.flatten(first), nest.flatten(second)))


def common(first: Any, second: Any, problem: str = "The elements must have the same types") -> Any:
    """The narrowest spec that the elements of both fit."""
    try:
        return nest.map_structure(lambda a, b: a.most_specific_compatible_type(b), first, second)
    except (TypeError, ValueError):
        raise TypeError(f"{problem}: {first} and {second}") from None


def from_legacy(output_types: Any, output_shapes: Any = None, output_classes: Any = None) -> Any:
    """The spec for nested dtypes, shapes and classes. By default the components are tensors of any shape."""

    def combine(dtype: DType, shape: Any, kind: Any) -> TypeSpec:
        if isinstance(dtype, TypeSpec):
            return dtype
        if isinstance(kind, TypeSpec):
            return kind
        if kind not in (Tensor, SparseTensor):
            raise TypeError(f"Could not build a structure for output class {kind!r}")
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)

    types = nest.flatten(output_types)
    shapes, classes = (
        [default] * len(types) if given is None else nest.flatten_up_to(output_types, given)
        for given, default in ((output_shapes, None), (output_classes, Tensor))
    )
    return nest.pack_sequence_as(output_types, list(map(combine, types, shapes, classes)))


def get_structure(dataset_or_iterator: Any) -> Any:
    """The spec of each component of an element."""
    if not isinstance(dataset_or_iterator, HasElements):
        raise TypeError(f"Expected a Dataset or an Iterator, but got {type(dataset_or_iterator)}.")
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtype of each component of an element."""
    return nest.map_structure(lambda part: part.dtype, get_structure(dataset_or_iterator))


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The shape of each component of an element."""
    return nest.map_structure(lambda part: part.shape, get_structure(dataset_or_iterator))


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """Tensor or SparseTensor, for each component of an element."""
    return nest.map_structure(
        lambda part: part._legacy_class(),
        get_structure(dataset_or_iterator),
    )


def TensorStructure(dtype: Any, shape: Any) -> TensorSpec:
    """A TensorSpec, by its older name and order of arguments."""
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: Any, shape: Any) -> SparseTensorSpec:
    """A SparseTensorSpec, by its older name and order of arguments."""
    return SparseTensorSpec(shape, dtype)


def TensorArrayStructure(
    dtype: Any, element_shape: Any, dynamic_size: bool, infer_shape: bool
) -> TensorArraySpec:
    """A TensorArraySpec, by its older name and order of arguments."""
    return TensorArraySpec(element_shape, dtype, dynamic_size, infer_shape)


class HasElements:
    """What datasets and iterators tell of their elements."""

    element_spec: Any
    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)
