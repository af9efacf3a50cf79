"""Kernels that read and write WAV files, and compute the features of speech in float64."""

from __future__ import annotations

import io
import struct
import wave

import numpy as np

from graphlift.frontend.ops.signal.audio import fft_length
from graphlift.lowering.registry import Array, rule

_FULL_SCALE = 2**15
_LEAST_ENERGY = 1e-12


@rule("DecodeWav")
def decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> tuple[Array, int]:
    try:
        with wave.open(io.BytesIO(contents.item())) as reader:
            channels, width, rate, count, *_ = reader.getparams()
            data = reader.readframes(min(count, len(contents.item())))
    except (wave.Error, EOFError, RuntimeError, struct.error) as error:
        raise ValueError(f"Bad WAV data: {str(error) or 'it is cut short'}") from None
    if width != 2:
        raise ValueError(f"Can only read 16-bit WAV files, but received {8 * width}")
    if len(data) < count * channels * width:
        raise ValueError(f"Data too short: the header of the WAV file promises {count} samples")
    audio = np.frombuffer(data, np.int16).reshape(count, channels)
    count = count if desired_samples == -1 else desired_samples
    chosen = np.arange(channels if desired_channels == -1 else desired_channels).clip(max=channels - 1)
    return np.pad(
        audio[:count, chosen] / np.float32(_FULL_SCALE), [(0, max(count - len(audio), 0)), (0, 0)]
    ), rate


@rule("EncodeWav")
def encode_wav(audio: Array, sample_rate: Array) -> bytes:
    if sample_rate <= 0 or not 0 < audio.shape[1] < _FULL_SCALE:
        raise ValueError(f"Cannot write {audio.shape[1]} channels at a sample_rate of {sample_rate}")
    scaled, file = audio.astype(np.float64) * _FULL_SCALE, io.BytesIO()
    samples = np.trunc(scaled + np.copysign(0.5, scaled)).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    with wave.open(file, "wb") as writer:
        writer.setparams((audio.shape[1], 2, int(sample_rate), len(audio), "NONE", ""))
        writer.writeframes(samples.astype(np.int16).tobytes())
    return file.getvalue()


@rule("AudioSpectrogram")
def spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    places = np.arange(0, len(audio) - window_size + 1, stride)[:, None] + np.arange(window_size)
    frames = audio.T[:, places] * np.hanning(window_size + 1)[:-1]
    return np.abs(np.fft.rfft(frames, fft_length(window_size))) ** (1 + magnitude_squared)


def _mels(hertz: Array) -> Array:
    return 1127 * np.log1p(hertz / 700)


@rule("Mfcc")
def mfcc(
    power: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    bins, count = np.arange(power.shape[-1]), filterbank_channel_count
    if len(bins) < 2 or not upper_frequency_limit <= sample_rate / 2:
        raise ValueError(
            f"{len(bins)} bins at a rate of {sample_rate} do not reach {upper_frequency_limit} Hz"
        )
    step = sample_rate / 2 / bins[-1]
    edges, spacing = np.linspace(
        _mels(lower_frequency_limit), _mels(upper_frequency_limit), count + 2, retstep=True
    )
    triangles = np.maximum(1 - abs(_mels(bins * step)[:, None] - edges[1:-1]) / spacing, 0)
    triangles[: int(1.5 + lower_frequency_limit / step)] = 0
    energies = np.log(np.maximum(np.sqrt(power.astype(np.float64)) @ triangles, _LEAST_ENERGY))
    cosines = np.cos(np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * np.pi / count)
    return energies @ cosines * np.sqrt(2 / count)
