"""Barriers as a session holds them, and their kernels."""

from __future__ import annotations

import heapq
import itertools
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.components import stack
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.waiting import Meeting


class Barrier(Meeting):
    def __init__(self, op: Operation) -> None:
        super().__init__()
        self.title = f"Barrier '{op.name}'"
        self.types, self.shapes = op.attrs["component_types"], op.attrs["shapes"]
        self.incomplete: dict[bytes, tuple[int, list[Any]]] = {}
        self.ready: list[tuple[int, int, bytes, list[Any]]] = []
        self.number, self.arrivals = dtypes.int64.min, itertools.count()
        self.sealed = self.cancelled = False

    def refusal(self, problem: str) -> errors.OpError:
        return errors.CancelledError(None, None, f"{self.title} is closed{problem}")


@rule("Barrier")
def barrier(*, op: Operation, resources: dict[Any, Any]) -> Barrier:
    return shared(resources, op, lambda: Barrier(op))


@rule("BarrierInsertMany")
def insert(state: Barrier, keys: Array, values: Array, *, component_index: int, T: DType) -> None:
    if not 0 <= component_index < len(state.types) or state.types[component_index] != T:
        raise ValueError(f"{state.title} has no component {component_index} of type {T.name}")
    row_shape = state.shapes[component_index] if state.shapes else values.shape[1:]
    if keys.ndim != 1 or values.shape != (len(keys), *row_shape):
        raise ValueError(f"Shape mismatch: {describe(keys.shape)} keys for values {describe(values.shape)}")
    if 0 in row_shape:
        raise ValueError(
            f"Tensors with no elements are not supported: received shape {describe(values.shape)}"
        )
    with state.when():
        names, pending = keys.tolist(), state.incomplete
        is_new = any(key not in pending for key in names)
        if state.cancelled or (state.sealed and is_new):
            raise state.refusal(", but attempted to insert a brand new key")
        if len(set(names)) < len(names) or any(
            key in pending and pending[key][1][component_index] is not None for key in names
        ):
            raise ValueError(f"A key already has a value for component {component_index} in {state.title}")
        for row, key in enumerate(names):
            number, parts = pending.setdefault(key, (state.number, [None] * len(state.types)))
            parts[component_index] = values[row, ...].copy()
            if all(part is not None for part in parts):
                heapq.heappush(state.ready, (number, next(state.arrivals), key, pending.pop(key)[1]))
        state.number += is_new


@rule("BarrierTakeMany")
def take(state: Barrier, count: Array, *, allow_small_batch: bool) -> list[Array]:
    def reachable() -> int:
        return len(state.ready) + (0 if allow_small_batch else len(state.incomplete))

    # One who waits from before the closing also waits for what can still be completed.
    hasty = state.sealed
    with state.when(
        lambda: (
            len(state.ready) >= count
            or (state.sealed and reachable() < count and (hasty or not state.incomplete))
        )
    ):
        size = min(int(count), len(state.ready)) if allow_small_batch else int(count)
        if state.sealed and reachable() < max(size, 1):
            problem = f"is closed and has insufficient elements (requested {size}, total size {reachable()})"
            raise errors.OutOfRangeError(None, None, f"{state.title} {problem}")
        if size <= 0:
            shapes = state.shapes or [()] * len(state.types)
            return [np.empty((0, *shape)) for shape in ((), (), *shapes)]
        numbers, _, keys, parts = zip(*(heapq.heappop(state.ready) for _ in range(size)))
    return [np.array(numbers), stack(keys, 0), *map(stack, zip(*parts), itertools.count())]


@rule("BarrierClose")
def close(state: Barrier, *, cancel_pending_enqueues: bool) -> None:
    with state.when():
        if state.cancelled or (state.sealed and not cancel_pending_enqueues):
            raise state.refusal(" already.")
        state.sealed, state.cancelled = True, cancel_pending_enqueues
        if cancel_pending_enqueues:
            state.incomplete.clear()


@rule("BarrierReadySize")
def ready_size(state: Barrier) -> int:
    return len(state.ready)


@rule("BarrierIncompleteSize")
def incomplete_size(state: Barrier) -> int:
    return len(state.incomplete)
