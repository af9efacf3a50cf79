"""Cutting signals into frames, windows for them, the short-time Fourier transform, and the way back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather, one_hot
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import swap_with_last
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import rank, reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal, maximum
from graphlift.frontend.ops.math.fourier import irfft, rfft
from graphlift.frontend.ops.math.reductions import reduce_min
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.math.special import cos


def _count(value: TensorLike, name: str) -> Tensor:
    count = convert_to_tensor(value, name=name, preferred_dtype=dtypes.int32)
    count.static.scalar(name)
    if not count.dtype.is_integer:
        raise ValueError(f"{name} must be an integer. Got {count.dtype}")
    return cast(count, dtypes.int32)


def _places(count: Tensor, frame_length: Tensor, frame_step: Tensor) -> Tensor:
    """For each frame, where its samples lie in the signal."""
    return sequences.range(count)[:, None] * frame_step + sequences.range(frame_length)


def _lengthened(x: Tensor, axis: Tensor, extra: Tensor, value: TensorLike = 0) -> Tensor:
    edges = one_hot(axis % rank(x), rank(x), dtype=dtypes.int32)[:, None] * [0, 1] * maximum(extra, 0)
    padded = pad(x, edges, constant_values=value)
    padded.set_shape(None if x.static.shape is None else _freed(x, constant_value(axis)))
    return padded


def fitted(x: Tensor, length: TensorLike) -> Tensor:
    """`x`, with its last axis cut or padded with zeros to this length."""
    result = _lengthened(x, convert_to_tensor(-1), length - shape(x)[-1])[..., :length]
    result.set_shape(x.shape[:-1].concatenate([constant_value(length)]))
    return result


def _raised_cosine(default_name: str, mean: float) -> Callable[..., Tensor]:
    def function(
        window_length: TensorLike, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        if not dtypes.as_dtype(dtype).is_floating:
            raise ValueError(f"dtype must be a floating point type. Found {dtype}")
        with name_scope(name, default_name, [window_length, periodic]):
            length = _count(window_length, "window_length")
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
        shapes.with_rank_at_least(signal.static.shape, 1)
        frame_length, frame_step = _count(frame_length, "frame_length"), _count(frame_step, "frame_step")
        along = _count(axis, "axis")
        length = shape(signal)[along]
        if pad_end:
            count = -(-length // frame_step)
            signal = _lengthened(signal, along, (count - 1) * frame_step + frame_length - length, pad_value)
        else:
            count = maximum((length - frame_length) // frame_step + 1, 0)
        return gather(signal, _places(count, frame_length, frame_step), axis=along)


def overlap_and_add(signal: TensorLike, frame_step: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the frames in the last two axes, each `frame_step` samples after the one before."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        frames = convert_to_tensor(signal, name="signal")
        shapes.with_rank_at_least(frames.static.shape, 2)
        sizes, step = shape(frames), _count(frame_step, "frame_step")
        count, length = sizes[-2], sizes[-1]
        samples = swap_with_last(reshape(frames, concat([sizes[:-2], [count * length]], 0)), 0)
        places = reshape(_places(count, length, step), [-1])
        return swap_with_last(unsorted_segment_sum(samples, places, (count - 1) * step + length), 0)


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
        length = _count(frame_length, "frame_length")
        frames = frame(signals, length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(length, dtype=frames.dtype)
        return rfft(frames, [_enclosing_power_of_two(length) if fft_length is None else fft_length])


def inverse_stft(
    stfts: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """The windowed `irfft` of each frame, overlapped and added. See `inverse_stft_window_fn`."""
    with name_scope(name, "inverse_stft", [stfts]):
        length = _count(frame_length, "frame_length")
        frames = irfft(stfts, [_enclosing_power_of_two(length) if fft_length is None else fft_length])
        frames = fitted(frames, length)
        if window_fn is not None:
            frames *= window_fn(length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: TensorLike, forward_window_fn: Callable[..., Tensor] = hann_window, name: str | None = None
) -> Callable[..., Tensor]:
    """The window function with which `inverse_stft` undoes an `stft` that used `forward_window_fn`."""

    def window_fn(frame_length: TensorLike, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_step, frame_length]):
            length, step = _count(frame_length, "frame_length"), _count(frame_step, "frame_step")
            window, phases = forward_window_fn(length, dtype=dtype), sequences.range(length) % step
            return window / gather(unsorted_segment_sum(window * window, phases, step), phases)

    return window_fn
