"""Giving holes to the window of any op, by moving the cells between them to the batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array.blocks import (
    batch_to_space_nd,
    required_space_to_batch_paddings,
    space_to_batch_nd,
)
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.shaping import shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.nn import windows


def _axes(count: int, spatial_dims: Any, data_format: str | None) -> list[int]:
    first = 2 if windows.is_channels_first(data_format) else 1
    axes = list(range(first, first + count) if spatial_dims is None else map(int, spatial_dims))
    if axes != sorted(set(axes)) or min(axes) < 1:
        raise ValueError("spatial_dims must be a monotonically increasing sequence of positive integers")
    return axes


def with_space_to_batch(
    input: TensorLike,
    dilation_rate: TensorLike,
    padding: str,
    op: Callable[..., Tensor],
    filter_shape: TensorLike = None,
    spatial_dims: Any = None,
    data_format: str | None = None,
) -> Tensor:
    """`op(input, number of spatial axes, padding)`, as if its cells were `dilation_rate` apart.

    SAME padding needs the window's `filter_shape`.
    """
    input = convert_to_tensor(input, name="input")
    rate = convert_to_tensor(dilation_rate, dtypes.int32, "dilation_rate")
    (count,) = shapes.with_rank(rate.static.shape, 1, "rate must be rank 1")
    if count is None:
        raise ValueError("rate must have known shape")
    axes, known = _axes(count, spatial_dims, data_format), constant_value(rate)
    shapes.with_rank_at_least(input.static.shape, axes[-1] + 1)
    if known is not None and (known < 1).any():
        raise ValueError("dilation_rate must be positive")
    if known is not None and (known == 1).all():
        return op(input, count, padding)
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"Invalid padding method {padding!r}")
    if padding == "SAME" and filter_shape is None:
        raise ValueError("filter_shape must be specified for SAME padding")

    def spread(values: Tensor, default: int) -> Tensor:
        """A value for each spatial axis, as one for each axis from the second to the last spatial one."""
        return stack([values[axes.index(a)] if a in axes else default for a in range(1, axes[-1] + 1)])

    blocks = spread(rate, 1)
    reach = (cast(filter_shape, dtypes.int32)[:count] - 1) * rate if padding == "SAME" else zeros_like(rate)
    margins = stack([spread(reach // 2, 0), spread(reach - reach // 2, 0)], 1)
    paddings, crops = required_space_to_batch_paddings(shape(input)[1 : axes[-1] + 1], blocks, margins)
    return batch_to_space_nd(op(space_to_batch_nd(input, blocks, paddings), count, "VALID"), blocks, crops)
