"""Kernels that keep tensors between runs."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import MutableMapping
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule


class TensorHandle:
    """A fetched handle. It can be fed in place of its value, and its `handle` to `get_session_tensor`."""

    def __init__(self, value: Array, resources: dict[Any, Any]) -> None:
        self.handle, self._value, self._resources = f"tensor-{uuid.uuid4().hex}", np.array(value), resources
        _table(resources)[self.handle] = self

    def eval(self) -> Any:
        """The value."""
        if self.handle not in _table(self._resources):
            raise TypeError(f"Persistent tensor {self.handle} may have already been deleted.")
        return self._value.copy()[()]

    def delete(self) -> None:
        """Free the value."""
        _table(self._resources).pop(self.handle, None)
        self._resources.pop((TensorHandle, self.handle), None)
        self._value = np.empty(0)

    def get_raw_handle(self) -> str:
        """The name, under which the value now stays until it is deleted."""
        self._resources[TensorHandle, self.handle] = self
        return self.handle

    def __array__(self, dtype: Any = None, **_: Any) -> np.ndarray:
        return np.asarray(self.eval(), dtype)

    def __str__(self) -> str:
        return self.handle


def _table(resources: dict[Any, Any]) -> MutableMapping[str, TensorHandle]:
    return resources.setdefault(TensorHandle, weakref.WeakValueDictionary())


def _find(handle: Array, resources: dict[Any, Any]) -> TensorHandle:
    name = handle.item()
    found = name if isinstance(name, TensorHandle) else _table(resources).get(name.decode())
    if found is None:
        raise ValueError(f"The tensor with handle '{name.decode()}' is not in the session store.")
    return found


@rule("GetSessionHandle")
def keep(value: Array, *, resources: dict[Any, Any]) -> Array:
    box = np.empty((), object)
    box.reshape(1)[0] = TensorHandle(value, resources)
    return box


@rule("GetSessionTensor")
def look_up(handle: Array, *, dtype: DType, resources: dict[Any, Any]) -> Array:
    value = _find(handle, resources)._value
    if value.dtype != dtype.numpy:
        raise ValueError(f"The tensor of this handle has type {value.dtype}, and not {dtype.name}.")
    return value


@rule("DeleteSessionTensor")
def delete(handle: Array, *, resources: dict[Any, Any]) -> None:
    _find(handle, resources).delete()
