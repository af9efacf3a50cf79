"""Moves the channel axis of a test's tensor, or of a list of sizes or strides."""

from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import reshape


def _moved(value: Any, source: int, destination: int) -> Any:
    axes = list(range(len(value.shape if isinstance(value, Tensor) else value)))
    moving = axes.pop(source)
    axes.insert(destination % (len(axes) + 1), moving)
    return transpose(value, axes) if isinstance(value, Tensor) else [value[axis] for axis in axes]


def channels_first(input_tensor: Any) -> Any:
    """NHWC to NCHW."""
    return _moved(input_tensor, -1, 1)


def channels_last(input_tensor: Any) -> Any:
    """NCHW to NHWC."""
    return _moved(input_tensor, 1, -1)


def _sizes(value: Any) -> list[Any]:
    return value.shape.as_list() if isinstance(value, Tensor) else list(value)


def _resized(value: Any, sizes: list[Any]) -> Any:
    return reshape(value, sizes) if isinstance(value, Tensor) else sizes


def channels_in_fours(input_shape_or_tensor: Any) -> Any:
    """NHWC to NCHW_VECT_C."""
    *others, channels = _sizes(input_shape_or_tensor)
    if channels % 4:
        raise ValueError(f"Last dimension of input must be evenly divisible by 4, but is {channels}.")
    return _moved(_resized(input_shape_or_tensor, [*others, channels // 4, 4]), -2, 1)


def channels_from_fours(input_shape_or_tensor: Any) -> Any:
    """NCHW_VECT_C to NHWC."""
    moved = _moved(input_shape_or_tensor, 1, -2)
    *others, groups, last = _sizes(moved)
    if last != 4:
        raise ValueError(f"Last dimension of NCHW_VECT_C must be 4, but is {last}.")
    return _resized(moved, [*others, groups * 4])
