"""Cutting signals into frames, windows for them, and the short-time Fourier transform."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather, one_hot
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import rank, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal, maximum
from graphlift.frontend.ops.math.fourier import rfft
from graphlift.frontend.ops.math.reductions import reduce_min
from graphlift.frontend.ops.math.special import cos


def _raised_cosine(default_name: str, mean: float) -> Callable[..., Tensor]:
    def function(
        window_length: TensorLike, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        if not dtypes.as_dtype(dtype).is_floating:
            raise ValueError(f"dtype must be a floating point type. Found {dtype}")
        with name_scope(name, default_name, [window_length, periodic]):
            length = convert_to_tensor(window_length, dtypes.int32, "window_length")
            # In TensorFlow a window of odd length is symmetric, even if it is asked to be periodic.
            period = cast(length - 1 + cast(periodic, dtypes.int32) * (1 - length % 2), dtype)
            wave = cos(2 * math.pi * cast(sequences.range(length), dtype) / period)
            return where_v2(equal(length, 1), cast(1, dtype), mean - (1 - mean) * wave)

    function.__doc__ = (
        f"A window that is one period of a cosine around {mean}, with its peak of 1 in the middle."
    )
    return function


hann_window, hamming_window = _raised_cosine("hann_window", 0.5), _raised_cosine("hamming_window", 0.54)


def frame(
    signal: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: TensorLike = -1,
    name: str | None = None,
) -> Tensor:
    """`signal`, with `axis` made into frames and their samples. `pad_end` keeps frames that overrun it."""
    with name_scope(name, "frame", [signal, frame_length, frame_step, pad_value]):
        signal = convert_to_tensor(signal, name="signal")
        along = convert_to_tensor(axis, dtypes.int32, "axis")
        length = shape(signal)[along]
        if pad_end:
            count = -(-length // frame_step)
            extra = maximum((count - 1) * frame_step + frame_length - length, 0)
            edges = one_hot(along % rank(signal), rank(signal), dtype=dtypes.int32)[:, None] * [0, 1] * extra
            padded = pad(signal, edges, constant_values=pad_value)
            padded.set_shape(None if signal.static.shape is None else _freed(signal, constant_value(along)))
            signal = padded
        else:
            count = maximum((length - frame_length) // frame_step + 1, 0)
        places = sequences.range(count)[:, None] * frame_step + sequences.range(frame_length)
        return gather(signal, places, axis=along)


def _freed(x: Tensor, axis: Any) -> list[int | None]:
    """The static shape of `x`, less what is known of `axis`."""
    sizes = x.shape.as_list()
    return [None if axis is None or i == axis % len(sizes) else size for i, size in enumerate(sizes)]


def _enclosing_power_of_two(value: Tensor) -> TensorLike:
    known = constant_value(value)
    if known is not None:
        return 1 << (int(known) - 1).bit_length()
    powers = [1 << exponent for exponent in range(31)]
    return reduce_min(where_v2(value <= powers, powers, powers[-1]))


def stft(
    signals: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """`rfft` of each windowed frame. By default `fft_length` is the first power of two that holds one."""
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        length = convert_to_tensor(frame_length, dtypes.int32, "frame_length")
        frames = frame(signals, length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(length, dtype=frames.dtype)
        return rfft(frames, [_enclosing_power_of_two(length) if fft_length is None else fft_length])
