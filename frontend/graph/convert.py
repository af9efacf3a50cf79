"""Constants, and the conversion of anything else into a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import arrays
from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.tensor_shape import TensorShape

CONST = OpDef(
    "Const(*, value: tensor, dtype: dtype) -> dtype", shape=lambda *, value: value.shape, gradient=None
)

_CONVERTERS: list[tuple[int, Any, Callable[..., Any]]] = []


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    """A tensor that holds a copy of `value`. Given a larger `shape`, the last entry fills the rest."""
    if any(isinstance(leaf, Operators) for leaf in arrays.leaves(value)):
        raise TypeError("tf.constant takes no Tensors. Use tf.convert_to_tensor or tf.stack.")
    dtype = _marked_dtype(value) if dtype is None else dtypes.as_dtype(dtype).base_dtype
    array = arrays.to_array(value, dtype)
    if shape is not None:
        sizes = tuple(int(size) for size in (shape if np.iterable(shape) else [shape]))
        if verify_shape and sizes != array.shape:
            raise TypeError(f"Expected Tensor's shape: {sizes}, got {array.shape}.")
        array = arrays.fill_to_shape(array, sizes)
    return constant_from_array(array, name, dtype)


def _marked_dtype(value: Any) -> DType | None:
    """The quantized dtype that an array is marked with, by the name of its one field."""
    return dtypes.as_dtype(value.dtype) if isinstance(value, np.ndarray) and value.dtype.names else None


def constant_from_array(array: np.ndarray, name: str | None = None, dtype: DType | None = None) -> Tensor:
    """A Const op that takes `array` over, without a copy."""
    array.flags.writeable = False
    graph = get_default_graph()
    attrs = {"value": array, "dtype": dtype if dtype and dtype.is_quantized else dtypes.as_dtype(array.dtype)}
    tensor = graph.add(CONST, [], attrs, graph.scope_name(name or "Const")).outputs[0]
    tensor.static.known = array
    return tensor


def register_tensor_conversion_function(base_type: Any, conversion_func: Any, priority: int = 100) -> None:
    """Convert instances of `base_type` with `conversion_func(value, dtype=, name=, as_ref=)`.

    The function may return NotImplemented. Lower priorities are tried first.
    """
    _CONVERTERS.append((priority, base_type, conversion_func))
    _CONVERTERS.sort(key=lambda entry: entry[0])


def _convert(value: Any, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    for _, base_type, convert in _CONVERTERS:
        if isinstance(value, base_type):
            tensor = convert(value, dtype=dtype, name=name, as_ref=as_ref)
            if tensor is not NotImplemented:
                return tensor
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partially known TensorShape to a Tensor: {value}")
        dtype = dtype or (None if len(value) else dtypes.int32)
        if dtype is dtypes.int32 and (largest := max(value.as_list(), default=0)) > dtype.max:
            raise ValueError(f"Cannot convert a TensorShape to int32: a dimension is too large ({largest})")
    return constant_from_array(arrays.to_array(value, dtype), name, dtype or _marked_dtype(value))


def convert_to_tensor(
    value: TensorLike,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
    as_ref: bool = False,
) -> Tensor:
    """`value` as a Tensor of `dtype`, or failing that of the preferred dtype if the value fits it."""
    dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
    preferred = dtype_hint or preferred_dtype
    if not isinstance(value, Tensor) and dtype is None and preferred is not None:
        try:
            return _convert(value, dtypes.as_dtype(preferred).base_dtype, name, as_ref)
        except (TypeError, ValueError):
            pass
    tensor = value if isinstance(value, Tensor) else _convert(value, dtype, name, as_ref)
    if dtype is not None and tensor.dtype.base_dtype is not dtype:
        raise ValueError(
            f"Tensor conversion requested dtype {dtype.name} "
            f"for Tensor with dtype {tensor.dtype.name}: {tensor!r}"
        )
    return tensor


def convert_n_to_tensor(
    values: Iterable[TensorLike], dtype: Any = None, name: str | None = None, preferred_dtype: Any = None
) -> list[Tensor]:
    """Each of `values` as a Tensor."""
    return [
        convert_to_tensor(v, dtype, name and f"{name}_{i}", preferred_dtype) for i, v in enumerate(values)
    ]


def convert_alike(*values: TensorLike) -> list[Tensor]:
    """Tensors for `values`, in which the plain values take the dtype of the first tensor or variable."""
    like = next((value for value in values if isinstance(value, Operators)), None)
    tensors = []
    for value in values:
        own = like is None or isinstance(value, Operators)
        tensors.append(convert_to_tensor(value, None if own else like.dtype))  # type: ignore[union-attr]
        like = tensors[0] if like is None else like
    return tensors


def is_tensor(x: Any) -> bool:
    """Whether `x` is a Tensor, a Variable, a SparseTensor or an IndexedSlices."""
    return isinstance(x, Operators) or hasattr(x, "_components")


def constant_value(tensor: Any, partial: bool = False) -> Any:
    """The value of `tensor` if it is known while building, else None. A plain value is returned as it is.

    With `partial`, unknown entries are None. The caller may build on the answer, so the tensor and the
    constants that it comes from can no longer be fed.
    """
    if not is_tensor(tensor):
        return tensor
    if not isinstance(tensor, Tensor):
        return None
    value = tensor.static.value
    if value is None and partial and tensor.static.known is not None:
        value = np.array(tensor.static.ints, object).reshape(tensor.static.known.shape)
    sources = [] if value is None else [tensor]
    while sources:
        source = sources.pop()
        if source.static.value is not None and source not in source.graph._unfeedable:
            source.graph.prevent_feeding(source)
        elif source is not tensor:
            continue
        sources += source.op.inputs if source.op.definition.known else []
    return value


def shape_tensor(shape: Any) -> Tensor:
    """A vector of sizes as a tensor, which is int32 if it is empty."""
    return convert_to_tensor(
        shape, dtypes.int32 if isinstance(shape, list | tuple) and not shape else None, "shape"
    )


def constant_value_as_shape(tensor: TensorLike) -> TensorShape:
    """What is known of a vector of sizes, as a shape."""
    sizes = convert_to_tensor(tensor, preferred_dtype=dtypes.int32).static.vector
    return TensorShape(sizes and [None if size is None or size < 0 else size for size in sizes])
