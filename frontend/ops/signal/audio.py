"""WAV files, and the features of speech that are computed from them on the host."""

from __future__ import annotations

import functools
from typing import NamedTuple

from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike

_define = functools.partial(define, host=True, gradient=None)


def _decoded_shapes(contents: Operand, *, desired_channels: int, desired_samples: int) -> list[Shape]:
    contents.scalar("contents")
    sizes = desired_samples, desired_channels
    if min(sizes) < -1:
        raise ValueError(f"desired_samples and desired_channels must be non-negative or -1, got {sizes}")
    return [tuple(None if size == -1 else size for size in sizes), ()]


def _encoded_shape(audio: Operand, sample_rate: Operand) -> Shape:
    shapes.with_rank(audio.shape, 2, "audio must be 2-dimensional")
    sample_rate.scalar("sample_rate")
    return ()


def fft_length(window_size: int) -> int:
    """The power of 2 to which a window is padded."""
    return 1 << (window_size - 1).bit_length()


def _spectrogram_shape(input: Operand, *, window_size: int, stride: int) -> Shape:
    samples, channels = shapes.with_rank(input.shape, 2, "input must be 2-dimensional")
    if window_size < 2 or stride < 1:
        raise ValueError(f"Need window_size >= 2 and stride >= 1, got {window_size} and {stride}")
    frames = None if samples is None else max(0, (samples - window_size) // stride + 1)
    return channels, frames, fft_length(window_size) // 2 + 1


def _mfcc_shape(
    spectrogram: Operand,
    sample_rate: Operand,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Shape:
    sample_rate.scalar("sample_rate")
    if not 0 <= lower_frequency_limit < upper_frequency_limit:
        raise ValueError("Need 0 <= lower_frequency_limit < upper_frequency_limit")
    if not 0 < dct_coefficient_count <= filterbank_channel_count:
        raise ValueError("Need 0 < dct_coefficient_count <= filterbank_channel_count")
    return *shapes.with_rank(spectrogram.shape, 3, "spectrogram must be 3-dimensional")[
        :2
    ], dct_coefficient_count


DecodeWav = _define(
    """DecodeWav(contents: string, *, desired_channels: int = -1,
        desired_samples: int = -1) -> (float32, int32)""",
    shape=_decoded_shapes,
)
EncodeWav = _define("EncodeWav(audio: float32, sample_rate: int32) -> string", shape=_encoded_shape)
AudioSpectrogram = _define(
    """AudioSpectrogram(input: float32, *, window_size: int, stride: int,
        magnitude_squared: bool = False) -> float32""",
    shape=_spectrogram_shape,
)
Mfcc = _define(
    """Mfcc(spectrogram: float32, sample_rate: int32, *, upper_frequency_limit: float = 4000.0,
        lower_frequency_limit: float = 20.0, filterbank_channel_count: int = 40,
        dct_coefficient_count: int = 13) -> float32""",
    shape=_mfcc_shape,
)


class Decoded(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: TensorLike, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> Decoded:
    """The `[samples, channels]` of a 16-bit PCM file, from -1 to 1.

    Missing samples are zeros, and missing channels repeat the last one.
    """
    attrs = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return Decoded(*DecodeWav(contents, name=name, **attrs))


def encode_wav(audio: TensorLike, sample_rate: TensorLike, name: str | None = None) -> Tensor:
    """A 16-bit PCM file of `[samples, channels]`, which are clipped to the range from -1 to 1."""
    return EncodeWav(audio, sample_rate, name=name)


def audio_spectrogram(
    input: TensorLike, window_size: int, stride: int, magnitude_squared: bool = False, name: str | None = None
) -> Tensor:
    """The magnitudes `[channels, frames, bins]` of `[samples, channels]` under a Hann window."""
    attrs = {"window_size": window_size, "stride": stride, "magnitude_squared": magnitude_squared}
    return AudioSpectrogram(input, name=name, **attrs)


def mfcc(
    spectrogram: TensorLike,
    sample_rate: TensorLike,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    """The mel-frequency cepstral coefficients of a spectrogram of squared magnitudes."""
    return Mfcc(**locals())
