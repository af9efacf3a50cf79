"""Checks and arithmetic on the arguments of convolutions and pooling, also for layers that users write."""

from __future__ import annotations

from typing import Any

import numpy as np


def normalize_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    """`n` integers, from that many or from one for all."""
    try:
        sizes = tuple(map(int, (value,) * n if isinstance(value, int | np.integer) else value))
    except (TypeError, ValueError):
        sizes = None
    if sizes is None or len(sizes) != n:
        raise ValueError(f"The `{name}` argument must be a tuple of {n} integers, not {value}")
    return sizes


def normalize_padding(value: str) -> str:
    """The padding in lower case."""
    if value.lower() not in ("valid", "same"):
        raise ValueError(f"The `padding` argument must be valid, same or (for Conv1D) causal, not {value}")
    return value.lower()


def convert_data_format(data_format: str, ndim: int) -> str:
    """The `data_format` of an op on tensors of rank `ndim`, such as "NHWC"."""
    if data_format not in ("channels_first", "channels_last") or ndim not in (3, 4, 5):
        raise ValueError(f"Invalid data_format {data_format!r} for inputs of rank {ndim}")
    axes = "DHW"[2 - ndim :]
    return f"NC{axes}" if data_format == "channels_first" else f"N{axes}C"


def conv_output_length(
    input_length: Any, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> Any:
    """The length after a convolution whose padding is "valid", "same" or "full"."""
    change = {"valid": -1, "same": 0, "full": 1}[padding] * (filter_size - 1) * dilation
    return None if input_length is None else (input_length + change + stride - 1) // stride


def conv_input_length(output_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    """The least length before it."""
    margin = {"valid": 0, "same": filter_size // 2, "full": filter_size - 1}[padding]
    return None if output_length is None else (output_length - 1) * stride + filter_size - 2 * margin


def deconv_output_length(input_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    """The length after a transposed convolution."""
    change = {"valid": max(filter_size - stride, 0), "same": 0, "full": 2 - stride - filter_size}[padding]
    return None if input_length is None else input_length * stride + change
