"""Accumulators as a session holds them, and their kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.sharing import shared
from graphlift.runtime.waiting import Meeting


class Accumulator(Meeting):
    def __init__(self, op: Operation) -> None:
        super().__init__()
        self.shape, self.averages = op.attrs["shape"], op.attrs["reduction_type"] == "MEAN"
        self.step = self.count = 0
        self.total: Any = None
        """An array; or indices, their rows, and how many gradients had each."""

    def take(self, required: Array) -> tuple[Any, int]:
        if required <= 0:
            raise ValueError(f"Argument num_required must be positive, but was {required}")
        with self.when(lambda: self.count >= required):
            result = self.total, self.count
            self.total, self.count, self.step = None, 0, self.step + 1
        return result


@rule("ConditionalAccumulator", "SparseConditionalAccumulator")
def accumulator(*, op: Operation, resources: dict[Any, Any]) -> Accumulator:
    return shared(resources, op, lambda: Accumulator(op))


@rule("AccumulatorNumAccumulated")
def count(state: Accumulator) -> int:
    return state.count


@rule("AccumulatorSetGlobalStep")
def set_step(state: Accumulator, step: Array) -> None:
    state.step = int(step)


@rule("AccumulatorApplyGradient")
def add(state: Accumulator, step: Array, gradient: Array) -> None:
    with state.when():
        if step < state.step:
            return
        expected = state.total.shape if state.count else state.shape
        if not TensorShape(expected).is_compatible_with(gradient.shape):
            raise ValueError(f"Shape mismatch: expected {describe(expected)}, got {describe(gradient.shape)}")
        state.total = state.total + gradient if state.count else gradient.copy()
        state.count += 1


@rule("AccumulatorTakeGradient")
def take(state: Accumulator, required: Array) -> Array:
    total, count = state.take(required)
    return total / count if state.averages else total


def _check_sizes(what: str, found: Any, expected: Any, first: int, exact: bool = False) -> None:
    if len(found) < len(expected) or (exact and len(found) != len(expected)):
        bound = len(expected) if exact else f"at least {len(expected)}"
        raise ValueError(f"Shape mismatch: expected {what} rank {bound}, got {len(found)}")
    for axis in range(first, len(expected)):
        if expected[axis] not in (None, found[axis]):
            raise ValueError(
                f"Shape mismatch: expected {what} dim {axis} to be {expected[axis]}, got {found[axis]}"
            )


@rule("SparseAccumulatorApplyGradient")
def add_slices(
    state: Accumulator, step: Array, indices: Array, values: Array, shape: Array, *, has_known_shape: bool
) -> None:
    with state.when():
        if step < state.step:
            return
        if indices.ndim != 1:
            raise ValueError(f"Input indices should be vector but received shape: {describe(indices.shape)}")
        if not values.ndim:
            raise ValueError("Values cannot be 0-dimensional.")
        if len(values) != len(indices):
            raise ValueError(f"Expected {len(indices)} non-empty input values, got {len(values)}")
        declared = state.shape or ()
        if has_known_shape:
            _check_sizes("shape", shape.ravel(), declared, 0)
        if declared and declared[0] is not None and (outside := np.flatnonzero(indices >= declared[0])).size:
            raise ValueError(
                f"Shape mismatch: index of slice {outside[0]} exceeded limits of shape; "
                f"index is {indices[outside[0]]} exceeded {declared[0]}"
            )
        held, rows, counts = state.total if state.count else (indices[:0], values[:0], indices[:0])
        _check_sizes("values", values.shape, rows.shape if state.count else declared, 1, state.count > 0)
        merged = np.union1d(held, indices)
        sums, had = np.zeros((len(merged), *rows.shape[1:]), rows.dtype), np.zeros(len(merged), np.int64)
        old, new = merged.searchsorted(held), merged.searchsorted(indices)
        sums[old], had[old] = rows, counts
        np.add.at(sums, new, values)
        had[new] += 1
        state.total, state.count = (merged, sums, had), state.count + 1


@rule("SparseAccumulatorTakeGradient")
def take_slices(state: Accumulator, required: Array) -> tuple[Array, Array, Array]:
    (indices, sums, counts), _ = state.take(required)
    length = state.shape[0] if state.shape else None
    values = (sums.T / counts).T if state.averages else sums
    return indices, values, np.array([-1 if length is None else length, *sums.shape[1:]])
