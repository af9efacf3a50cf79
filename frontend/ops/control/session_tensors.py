"""Tensors that stay in a session between runs, behind handles."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.basic import placeholder

_HOST: dict[str, Any] = {"host": True, "stateful": True, "gradient": None}
GetSessionHandle = define("GetSessionHandle(value: T) -> string", shape=scalar_shape, **_HOST)
GetSessionTensor = define("GetSessionTensor(handle: string, *, dtype: dtype) -> dtype", **_HOST)
DeleteSessionTensor = define("DeleteSessionTensor(handle: string)", **_HOST)


def get_session_handle(data: TensorLike, name: str | None = None) -> Tensor:
    """A tensor whose fetched value is a handle to `data`, which lasts as long as that handle."""
    if not isinstance(data, Tensor):
        raise TypeError("`data` must be of type Tensor.")
    return GetSessionHandle(data, name=name)


def get_session_tensor(handle: str, dtype: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A placeholder for any handle's name, and the tensor that it names. `handle` is a hint of its device."""
    holder = placeholder(dtypes.string)
    return holder, GetSessionTensor(holder, dtype=dtype, name=name)


def delete_session_tensor(handle: str, name: str | None = None) -> tuple[Tensor, Operation]:
    """A placeholder for any handle's name, and the op that frees its tensor."""
    holder = placeholder(dtypes.string)
    return holder, DeleteSessionTensor(holder, name=name)
