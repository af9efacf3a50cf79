"""Resource variables by their handles, with no Variable around them."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.gathering import gather


def var_handle_op(
    dtype: Any, shape: Any, container: str = "", shared_name: str = "", name: str | None = None
) -> Tensor:
    """The handle of a variable that has no value yet."""
    return state.declare(state.VarHandleOp, shape, dtype, name, container, shared_name)


def read_variable_op(resource: Tensor, dtype: Any, name: str | None = None) -> Tensor:
    """The value of a variable."""
    return state.ReadVariableOp(resource, dtype=dtype, name=name)


def assign_variable_op(resource: Tensor, value: TensorLike, name: str | None = None) -> Operation:
    """An op that replaces the value, by one of any shape."""
    return state.Assign(resource, value, validate_shape=False, name=name)


def variable_shape(handle: Tensor, out_type: Any = dtypes.int32) -> Tensor:
    """The shape of the value."""
    return shaping.shape(state.ReadVariableOp(handle), out_type=out_type)


def resource_gather(
    resource: Tensor,
    indices: TensorLike,
    dtype: Any,
    batch_dims: int = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Some rows of the value. Indices are always checked."""
    value = read_variable_op(resource, dtype)
    return gather(value, indices, name=name, axis=batch_dims, batch_dims=batch_dims)
