"""Kernels that encode scalars, histograms, images, sound and tensors as Summary protos."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata

from graphlift.formats.tensor_proto import to_tensor_proto
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.signal.audio import encode_wav

_LARGEST = np.finfo(np.float64).max
_GROWING = np.cumprod([1e-12] + [1.1] * 773)  # Each bucket is a tenth wider than the last, up to 1e20.
_LIMITS = np.concatenate([[-_LARGEST], -_GROWING[::-1], [0], _GROWING, [_LARGEST]])
_RED = np.array([255, 0, 0, 255], np.uint8)


def _serialized(values: Sequence[Any]) -> Array:
    return np.array(Summary(value=values).SerializeToString(), object)


def _first(tag: Array, kind: str, batch: Array, most: int) -> Iterator[tuple[bytes, Array]]:
    for i, item in enumerate(batch[:most]):
        yield tag.item() + (f"/{kind}/{i}" if most > 1 else f"/{kind}").encode(), item


@rule("ScalarSummary")
def scalar(tags: Array, values: Array) -> Array:
    if tags.shape != values.shape:
        raise ValueError(f"tags and values not the same shape: {list(tags.shape)} != {list(values.shape)}")
    return _serialized([{"tag": tag, "simple_value": float(x)} for tag, x in zip(tags.flat, values.flat)])


@rule("HistogramSummary")
def histogram(tag: Array, values: Array) -> Array:
    x = values.astype(np.float64).ravel()
    if not np.isfinite(x).all():
        raise ValueError(
            f"{'Nan' if np.isnan(x).any() else 'Infinity'} in summary histogram for: {tag.item().decode()}"
        )
    counts = np.bincount(np.searchsorted(_LIMITS[:-1], x, "right"), minlength=len(_LIMITS))
    kept = (counts > 0) | np.append(counts[1:] > 0, True)  # A run of empty buckets becomes one.
    histo = {
        "min": x.min(initial=_LARGEST),
        "max": x.max(initial=-_LARGEST),
        "num": x.size,
        "sum": x.sum(),
        "sum_squares": np.square(x).sum(),
        "bucket_limit": _LIMITS[kept].tolist(),
        "bucket": counts[kept].tolist(),
    }
    return _serialized([{"tag": tag.item(), "histo": histo}])


def _as_pixels(picture: Array) -> Array:
    """The largest value becomes 255; or if some are negative, zero becomes 128. Non-finite pixels are red."""
    if picture.dtype == np.uint8:
        return picture
    finite = np.isfinite(picture).all(-1, keepdims=True)
    x = np.where(finite, picture.astype(np.float32), np.float32(0))
    span, offset = (127, 128) if x.min() < 0 else (255, 0)
    peak = np.abs(x).max()
    scale = np.float32(0 if peak < 1e-6 else span / peak)
    return np.where(finite, (x * scale + offset).astype(np.uint8), _RED[: x.shape[-1]])


@rule("ImageSummary")
def image(tag: Array, batch: Array, *, max_images: int) -> Array:
    from PIL import Image  # noqa: PLC0415 (slow to load, and most runs make no image)

    if batch.ndim != 4 or batch.shape[3] not in (1, 3, 4):
        raise ValueError(f"Tensor must be 4-D with last dim 1, 3, or 4, not {list(batch.shape)}")
    values = []
    for name, picture in _first(tag, "image", batch, max_images):
        (height, width, depth), pixels, png = picture.shape, _as_pixels(picture), io.BytesIO()
        Image.fromarray(pixels[..., 0] if depth == 1 else pixels).save(png, "PNG")
        fields = {
            "height": height,
            "width": width,
            "colorspace": depth,
            "encoded_image_string": png.getvalue(),
        }
        values.append({"tag": name, "image": fields})
    return _serialized(values)


@rule("AudioSummaryV2")
def audio(tag: Array, batch: Array, sample_rate: Array, *, max_outputs: int) -> Array:
    if batch.ndim not in (2, 3) or not sample_rate > 0:
        raise ValueError("Tensor must be 3-D or 2-D, and sample_rate must be > 0")
    values = []
    for name, clip in _first(tag, "audio", np.atleast_3d(batch), max_outputs):
        fields = {
            "sample_rate": float(sample_rate),
            "num_channels": clip.shape[1],
            "length_frames": len(clip),
            "encoded_audio_string": encode_wav(clip, max(round(float(sample_rate)), 1)),
            "content_type": "audio/wav",
        }
        values.append({"tag": name, "audio": fields})
    return _serialized(values)


@rule("TensorSummaryV2")
def tensor(tag: Array, value: Array, metadata: Array) -> Array:
    described = SummaryMetadata.FromString(metadata.item())
    return _serialized([{"tag": tag.item(), "tensor": to_tensor_proto(value), "metadata": described}])


@rule("MergeSummary")
def merge(inputs: list[Array]) -> Array:
    try:
        values = [value for x in inputs for entry in x.flat for value in Summary.FromString(entry).value]
    except DecodeError:
        raise ValueError("Could not parse one of the summary inputs") from None
    seen = set()
    for value in values:
        if value.tag and value.tag in seen:
            raise ValueError(f"Duplicate tag {value.tag} found in summary inputs")
        seen.add(value.tag)
    return _serialized(values)
