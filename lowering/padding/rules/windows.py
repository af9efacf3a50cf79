"""Convolution and pooling. The padding is filled with what the op itself pads with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from graphlift.lowering.padding.equations import Step, changes, extreme, pads, resize
from graphlift.lowering.padding.rules.layout import surrounded
from graphlift.lowering.registry import Array


def _covered(
    step: Step,
    x: Array,
    fill: Any,
    axes: Sequence[int],
    counts: Sequence[Any],
    spans: Sequence[int],
    gaps: Any,
) -> tuple[Array, tuple[tuple[int, int], ...], tuple[int, ...]]:
    """`x`, its padding and its dilation, such that each of `axes` holds its count of windows."""
    lows = [low for low, _ in step.params["padding"]]
    room = [
        (count - 1) * stride + span
        for count, stride, span in zip(step.sizes.capacities(counts), step.params["window_strides"], spans)
    ]
    highs = [n - low - (x.shape[a] - 1) * gap - 1 for a, n, low, gap in zip(axes, room, lows, gaps)]
    if not changes(lows) and min(highs, default=0) >= 0:
        return x, tuple(zip(lows, highs)), tuple(gaps)

    def on_all_axes(values: Sequence[Any], others: Sequence[int]) -> list[Any]:
        return [dict(zip(axes, values)).get(axis, other) for axis, other in enumerate(others)]

    zeros, between = [0] * x.ndim, [gap - 1 for gap in gaps]
    amounts = on_all_axes(lows, zeros), on_all_axes(between, zeros), on_all_axes(room, x.shape)
    return surrounded(step, x, jnp.asarray(fill, x.dtype), *amounts), ((0, 0),) * len(axes), (1,) * len(axes)


@pads("conv_general_dilated")
def _convolution(step: Step) -> list[Array]:
    params = step.params
    (batch, depth, *space), (_, inputs, *cells), (_, _, *places) = params["dimension_numbers"]
    for count, axis in (params["feature_group_count"], depth), (params["batch_group_count"], batch):
        if count != 1:
            step.require_fixed(axis)
    x, filter = step.masked(0, [depth, *space], 0), step.masked(1, [inputs, *cells], 0)
    spans = [(filter.shape[axis] - 1) * gap + 1 for axis, gap in zip(cells, params["rhs_dilation"])]
    counts = [step.shape[axis] for axis in places]
    x, padding, gaps = _covered(step, x, 0, space, counts, spans, params["lhs_dilation"])
    return step.bind(x, filter, padding=padding, lhs_dilation=gaps)


def _pooled(step: Step, position: int, fill: Any, counts: Sequence[Any]) -> tuple[Array, Any, Any]:
    params, axes = step.params, range(len(counts))
    if changes([params["window_dimensions"], params["window_strides"]]):
        raise step.refuse("with a window that changes")
    ones = (1,) * len(axes)
    spans = [
        (n - 1) * gap + 1 for n, gap in zip(params["window_dimensions"], params.get("window_dilation", ones))
    ]
    x = step.masked(position, axes, fill)
    return _covered(step, x, fill, axes, counts, spans, params.get("base_dilation", ones))


@pads("reduce_window_sum", "reduce_window_max")
def _pool(step: Step) -> list[Array]:
    is_sum = step.equation.primitive.name == "reduce_window_sum"
    x, padding, gaps = _pooled(step, 0, 0 if is_sum else extreme(step.operands[0].dtype, -1), step.shape)
    return step.bind(x, padding=padding, base_dilation=gaps)


@pads("select_and_scatter_add")
def _unpool(step: Step) -> Array:
    lows = [low for low, _ in step.params["padding"]]
    if step.params["select_prim"].name != "ge" or changes(lows):
        raise step.refuse("after padding that changes")
    x, padding, _ = _pooled(step, 1, extreme(step.operands[1].dtype, -1), step.shapes[0])
    [spread] = step.bind(step.masked(0, range(x.ndim), 0), x, padding=padding)
    added = [low - left for low, (left, _) in zip(lows, padding)]
    return resize(spread[tuple(slice(n, None) for n in added)], step.sizes.capacities(step.shape))
