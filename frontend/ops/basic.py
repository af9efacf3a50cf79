"""Placeholders, identity and casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.composites import (
    Composite,
    IndexedSlices,
    SparseTensor,
    convert_to_tensor_or_composite,
)
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, same_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph, name_scope


def pass_gradients(op: Operation, *gradients: Any) -> tuple[Any, ...]:
    """The gradient of an op whose outputs are its inputs."""
    return gradients


def _default_shape(input: Operand, *, shape: Shape) -> Shape:
    shapes.merge(input.shape, shape)
    return shape


def _cast_known(x: np.ndarray, *, DstT: DType) -> np.ndarray:
    if x.dtype.kind == "c":
        raise TypeError("complex values are left to the rule")
    return x if x.dtype == object else x.astype(DstT.numpy)


Placeholder = define(
    "Placeholder(*, dtype: dtype, shape: shape = None) -> dtype", shape=lambda *, shape: shape
)
PlaceholderWithDefault = define(
    "PlaceholderWithDefault(input: dtype, *, shape: shape) -> dtype",
    shape=_default_shape,
    gradient=pass_gradients,
    hints=["shape"],
)
Identity = define(
    "Identity(input: T) -> T", shape=same_shape, known=lambda x: x, gradient=pass_gradients, takes_opaque=True
)
IdentityN = define(
    "IdentityN(input: Each[T]) -> Each[T]", shape=lambda xs: [x.shape for x in xs], gradient=pass_gradients
)
StopGradient = define(
    "StopGradient(input: T) -> T", shape=same_shape, known=lambda x: x, gradient=None, takes_opaque=True
)
Cast = define(
    "Cast(x: SrcT, *, DstT: dtype, Truncate: bool = False) -> DstT",
    shape=same_shape,
    known=_cast_known,
    linear=True,
)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor whose value is fed at each run."""
    graph = get_default_graph()
    # Feeds are given to the whole run, so a placeholder belongs to no cond or loop.
    with graph.scopes.changed() if graph.scopes.region is None else graph.building(None):
        return Placeholder(dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """A tensor that is `input` unless it is fed."""
    return PlaceholderWithDefault(input, shape=shape, name=name)


def identity(input: TensorLike, name: str | None = None) -> Any:
    """The same value under a new op, which takes on the current control dependencies."""
    if isinstance(input, Composite):
        with name_scope(name, "Identity", [input]):
            return input._with_components([Identity(part) for part in input._components()])
    return Identity(input, name=name)


def identity_n(input: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """The same values under one new op."""
    return IdentityN(input, name=name)


def guarantee_const(input: TensorLike, name: str | None = None) -> Tensor:
    """`identity`. The promise that the value never changes is only a hint."""
    return Identity(input, name=name or "GuaranteeConst")


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    """The same value, through which no gradient passes."""
    return StopGradient(input, name=name)


def cast(x: TensorLike, dtype: Any, name: str | None = None) -> Any:
    """`x` in another dtype. Floats are cut towards zero, and complex numbers lose their imaginary part."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if isinstance(x, Operators | Composite) and x.dtype is dtype:  # type: ignore[union-attr]
        return x
    with name_scope(name, "Cast", [x]) as scope:
        x = convert_to_tensor_or_composite(x, name="x")
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, cast(x.values, dtype, scope), x.dense_shape)
        if isinstance(x, IndexedSlices):
            return IndexedSlices(cast(x.values, dtype, scope), x.indices, x.dense_shape)
        return convert_to_tensor(x) if x.dtype.base_dtype is dtype else Cast(x, DstT=dtype, name=scope)


def _cast_to(dtype: DType, default_name: str) -> Callable[..., Any]:
    def convert(x: TensorLike, name: str | None = default_name) -> Any:
        return cast(x, dtype, name)

    convert.__doc__ = f"`x` as {dtype.name}."
    return convert


to_float, to_double = _cast_to(dtypes.float32, "ToFloat"), _cast_to(dtypes.float64, "ToDouble")
to_int32, to_int64 = _cast_to(dtypes.int32, "ToInt32"), _cast_to(dtypes.int64, "ToInt64")
to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
to_complex64, to_complex128 = (
    _cast_to(dtypes.complex64, "ToComplex64"),
    _cast_to(dtypes.complex128, "ToComplex128"),
)


def _bitcast_shape(input: Operand, *, type: DType) -> Shape:
    have, want = input.dtype.size, type.size
    if input.shape is None or have == want:
        return input.shape
    if have > want:
        return (*input.shape, have // want)
    problem = f"Cannot bitcast due to shape, from {input.dtype.name} to {type.name}"
    shapes.merge(input.shape[-1:], (want // have,), problem=problem)
    return input.shape[:-1]


Bitcast = define(
    "Bitcast(input: T, *, type: dtype) -> type",
    shape=_bitcast_shape,
    types=dict.fromkeys(("T", "type"), dtypes.NUMBER + dtypes.QUANTIZED),
    gradient=None,
    exportable=False,
)


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A narrower one adds a last axis, and a wider one drops it."""
    return Bitcast(input, type=type, name=name)


Timestamp = define(
    "Timestamp() -> float64", shape=shapes.scalar_shape, gradient=None, host=True, stateful=True
)


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since 1970 at the moment that the op runs."""
    return Timestamp(name=name)


MaxBytesInUse = define(
    "MaxBytesInUse() -> int64", shape=shapes.scalar_shape, gradient=None, host=True, stateful=True
)
