"""The mel scale: filter banks and cepstral coefficients."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import log, maximum, minimum, rsqrt
from graphlift.frontend.ops.math.sequences import linspace
from graphlift.frontend.ops.signal.cosine import dct


def _mels(hertz: Tensor) -> Tensor:
    return 1127.0 * log(1.0 + hertz / 700.0)


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: TensorLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """A column for each of some overlapping triangular filters, evenly spaced on the HTK mel scale."""
    rate = constant_value(sample_rate)
    if rate is None:
        raise ValueError(f"`sample_rate` must be a Python float or a constant Tensor. Got: {sample_rate}")
    if num_mel_bins <= 0:
        raise ValueError(f"num_mel_bins must be positive. Got: {num_mel_bins}")
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= rate / 2:
        raise ValueError(
            f"Need 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2, the Nyquist frequency. "
            f"Got: {lower_edge_hertz}, {upper_edge_hertz} and {rate / 2}"
        )
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"dtype must be a floating point type. Got: {dtype}")
    with name_scope(name, "linear_to_mel_weight_matrix") as scope:
        zero, nyquist, low, high = (
            convert_to_tensor(float(hertz), dtype)
            for hertz in (0, rate / 2, lower_edge_hertz, upper_edge_hertz)
        )
        bins = _mels(linspace(zero, nyquist, num_spectrogram_bins))[:, None]
        edges = linspace(_mels(low), _mels(high), num_mel_bins + 2)
        starts, peaks, ends = edges[:-2], edges[1:-1], edges[2:]
        rising, falling = (bins - starts) / (peaks - starts), (ends - bins) / (ends - peaks)
        return maximum(zero, minimum(rising, falling), scope)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: TensorLike, name: str | None = None) -> Tensor:
    """All the mel-frequency cepstral coefficients of the last axis, scaled as HTK's are."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms, dtypes.float32)
        if (x.static.shape or (None,))[-1] == 0:
            raise ValueError(f"num_mel_bins must be positive. Got: {x}")
        return dct(x) * rsqrt(2 * cast(shape(x)[-1], x.dtype))
