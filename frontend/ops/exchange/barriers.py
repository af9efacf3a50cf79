"""Barrier: elements that are put together by key, one component at a time, and taken once complete."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.defining import shapes as partial
from graphlift.frontend.graph.defining.shapes import scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.ops.queues import SHARING, define_stateful, listed, shape_list

_Barrier = define_stateful(
    f"Barrier(*, component_types: list[dtype], shapes: list[shape] = [], {SHARING}) -> resource",
    shape=scalar_shape,
)
_Insert = define_stateful(
    "BarrierInsertMany(handle: resource, keys: string, values: T, *, component_index: int)"
)
_Take = define_stateful(
    """BarrierTakeMany(handle: resource, num_elements: int32, *, component_types: list[dtype],
        allow_small_batch: bool = False) -> (int64, string, Each[component_types])""",
    hints=["component_types"],
)
_Close = define_stateful("BarrierClose(handle: resource, *, cancel_pending_enqueues: bool = False)")
_ReadySize = define_stateful("BarrierReadySize(handle: resource) -> int32", shape=scalar_shape)
_IncompleteSize = define_stateful("BarrierIncompleteSize(handle: resource) -> int32", shape=scalar_shape)


class Barrier:
    """Holds, for each string key, a tuple of tensors of `types`."""

    def __init__(
        self, types: Any, shapes: Any = None, shared_name: str | None = None, name: str = "barrier"
    ) -> None:
        self._types, given = [dtypes.as_dtype(dtype) for dtype in listed(types)], shape_list(shapes)
        self._shapes = given or [None] * len(self._types)
        for index, shape in enumerate(self._shapes):
            if shape and 0 in shape:
                raise ValueError(
                    f"Empty tensors are not supported, but received shape '{shape}' at index {index}"
                )
        self.barrier_ref = _Barrier(
            component_types=self._types, shapes=given or [], shared_name=shared_name, name=name
        )
        self.name = self.barrier_ref.op.name.rpartition("/")[2]

    def insert_many(
        self, component_index: int, keys: TensorLike, values: TensorLike, name: str | None = None
    ) -> Operation:
        """An op that gives each key a row of `values` as that component."""
        values = convert_to_tensor(values, preferred_dtype=self._types[component_index])
        name = name or f"{self.name}_BarrierInsertMany"
        return _Insert(self.barrier_ref, keys, values, component_index=component_index, name=name)

    def take_many(
        self,
        num_elements: TensorLike,
        allow_small_batch: bool = False,
        timeout: int | None = None,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The insertion numbers, keys and stacked components of the oldest complete elements."""
        if timeout not in (None, -1):
            raise NotImplementedError("A Barrier has no timeout of its own: use RunOptions.timeout_in_ms")
        count = convert_to_tensor(num_elements, dtypes.int32)
        indices, keys, *values = results = _Take(
            self.barrier_ref,
            count,
            component_types=self._types,
            allow_small_batch=allow_small_batch,
            name=name or f"{self.name}_BarrierTakeMany",
        )
        known = None if allow_small_batch else constant_value(count)
        for tensor, shape in zip(results, [(), (), *self._shapes]):
            tensor.set_shape(partial.join((None if known is None else int(known),), shape))
        return indices, keys, values

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which no key is new. Incomplete elements can be completed, unless cancelled."""
        name = name or f"{self.name}_BarrierClose"
        return _Close(self.barrier_ref, cancel_pending_enqueues=cancel_pending_enqueues, name=name)

    def ready_size(self, name: str | None = None) -> Tensor:
        """The number of complete elements."""
        return _ReadySize(self.barrier_ref, name=name or f"{self.name}_BarrierReadySize")

    def incomplete_size(self, name: str | None = None) -> Tensor:
        """The number of elements that lack a component."""
        return _IncompleteSize(self.barrier_ref, name=name or f"{self.name}_BarrierIncompleteSize")
