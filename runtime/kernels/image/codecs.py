"""Kernels that read and write image files, with Pillow."""

from __future__ import annotations

import contextlib
import importlib
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.ops.image.codecs import JPEG_MAGIC
from graphlift.lowering.registry import Array, rule

MOST_PIXELS = 1 << 27
"""The most pixels that one file may decode to, all frames counted."""
_MAGICS = {"JPEG": JPEG_MAGIC, "PNG": b"\x89PNG\r\n\x1a\n", "GIF": b"GIF8", "BMP": b"BM"}
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # By the header's colour type.
_PNG_GRAY = np.array([9797, 19234, 3737], np.uint32)  # libpng's weights, in units of 2**-15.
_JFIF_DENSITY = slice(13, 18)


def _pillow(module: str) -> Any:
    """Pillow is slow to load, and most runs touch no image."""
    return importlib.import_module(f"PIL.{module}")


def _format(data: bytes, allowed: tuple[str, ...] = ("JPEG", "PNG", "GIF")) -> str:
    for name in allowed:
        if data.startswith(_MAGICS[name]):
            return name
    found = f"unknown format starting with {data[:16]!r}" if data else "empty file"
    raise ValueError(f"Expected image ({', '.join(allowed)}), got {found}")


def _check_size(width: int, height: int, frames: int = 1) -> None:
    if width * height * frames > MOST_PIXELS:
        raise ValueError(
            f"{frames} frame(s) of {height} by {width} pixels are too large: the limit is {MOST_PIXELS}"
        )


@contextlib.contextmanager
def _opened(data: bytes, kind: str) -> Iterator[Any]:
    """The file with its header read. What goes wrong while decoding it becomes a ValueError."""
    reader = getattr(_pillow(f"{kind.title()}ImagePlugin"), f"{kind.title()}ImageFile")
    try:
        yield reader(io.BytesIO(data))
    except (OSError, SyntaxError, EOFError, struct.error, _pillow("Image").DecompressionBombError) as error:
        raise ValueError(f"Invalid {kind} data, size {len(data)}: {error}") from error


def _jpeg(data: bytes, channels: int, ratio: int = 1, fancy: bool = True, fast: bool = True) -> np.ndarray:
    if channels == 4:
        raise ValueError("channels must be 0, 1, or 3 for JPEG, got 4")
    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"ratio must be 1, 2, 4, or 8, got {ratio}")
    with _opened(data, "JPEG") as image:
        _check_size(*image.size)
        if ratio > min(image.size):
            raise NotImplementedError(f"A JPEG image of size {image.size} cannot be shrunk by {ratio}")
        if channels == 1 and image.mode == "CMYK":
            raise ValueError("A CMYK JPEG image cannot be decoded to 1 channel")
        image.draft("L" if channels == 1 else None, (image.width // ratio, image.height // ratio))
        upsamples = image.mode != "L" and len({layer[1:3] for layer in image.layer}) > 1
        if upsamples and not fancy and not fast:
            raise NotImplementedError("fancy_upscaling=False cannot be combined with INTEGER_ACCURATE")
        # Pillow has one switch for both the fast transform and plain upsampling. Where only the first is
        # wanted, the accurate transform is much the smaller departure.
        image.decoderconfig = ratio, int(fast and not (upsamples and fancy))
        image.load()
        pixels = np.atleast_3d(np.asarray(image))
    if image.mode == "CMYK":
        light = 255 - pixels.astype(np.uint16)
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    return np.repeat(pixels, 3, 2) if channels == 3 and image.mode == "L" else pixels


def _deep_png(data: bytes, channels: int) -> np.ndarray:
    """Pillow keeps 8 bits of a colour sample, so it is asked for each of the two bytes in turn."""

    def unpacked(layout: str) -> np.ndarray:
        with _opened(data, "PNG") as image:
            image.tile = [(*tile[:3], layout) for tile in image.tile]
            return np.asarray(image)

    if channels == 2:
        return unpacked("RGBA").view(">u2").astype(np.uint16)
    high, low = (unpacked(f"{'RGBA'[:channels]};16{end}") for end in "BL")
    return high.astype(np.uint16) << 8 | low


def _png(data: bytes, channels: int, wide: bool) -> np.ndarray:
    with _opened(data, "PNG") as image:
        _check_size(*image.size)
        bits, own = data[24], _PNG_CHANNELS[data[25]]
        keyed = "transparency" in image.info
        channels = channels or own + (keyed and image.mode == "P")
        if bits == 16 and keyed and channels == 4:
            raise NotImplementedError("The transparent colour of a 16-bit PNG image cannot be decoded")
        if bits == 16 and own > 1:
            pixels = _deep_png(data, own)
        elif bits == 16 and own == 1:
            pixels = np.asarray(image)
        else:
            has_alpha = channels in (2, 4) or (keyed and image.mode == "P")
            pixels = np.asarray(image.convert(("L" if own < 3 else "RGB") + "A" * has_alpha))
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] != channels:
        color, alpha = np.split(pixels, [1 if own < 3 else 3], 2)
        if channels == 1 and own >= 3:
            rounding = 1 << 14 if bits == 16 else 0
            color = (color @ _PNG_GRAY + rounding >> 15).astype(color.dtype)[..., None]
        if not alpha.size:
            alpha = np.full_like(color[..., :1], np.iinfo(color.dtype).max)
        pixels = np.dstack([color] * (3 if channels >= 3 and own < 3 else 1) + [alpha] * (channels == 4))
    if bits == 16:
        return pixels if wide else (pixels >> 8).astype(np.uint8)
    return pixels.astype(np.uint16) * 257 if wide else pixels


def _gif(data: bytes, channels: int) -> np.ndarray:
    if channels not in (0, 3):
        raise ValueError(f"channels must be 0 or 3 for GIF, got {channels}")
    with _opened(data, "GIF") as image:
        _check_size(*image.size)
        _check_size(image.width, image.height, image.n_frames)
        return np.stack(
            [np.asarray(frame.convert("RGB")) for frame in _pillow("ImageSequence").Iterator(image)]
        )


def _bmp(data: bytes, channels: int) -> np.ndarray:
    """The stored bytes: TensorFlow applies no palette, and takes the fourth byte of a pixel for alpha."""
    _format(data, ("BMP",))
    if len(data) < 34:
        raise ValueError(f"Incomplete bmp content, of {len(data)} bytes")
    start, _, width, height, _, bits, compression = struct.unpack_from("<IIiiHHI", data, 10)
    if bits not in (8, 24, 32) or compression not in (0, 3) or width <= 0 or height == 0:
        raise ValueError("Invalid BMP data: an uncompressed image of 8, 24 or 32 bits a pixel is needed")
    depth = bits // 8
    if channels not in (0, depth):
        raise ValueError(f"channels attribute {channels} does not match bits per pixel from file {bits}")
    stride = (width * depth + 3) // 4 * 4
    if start + stride * (abs(height) - 1) + width * depth > len(data):
        raise ValueError(f"Incomplete bmp content: {len(data)} bytes for {abs(height)} by {width} pixels")
    stored = np.ndarray((abs(height), width, depth), np.uint8, data, start, (stride, depth, 1))
    return np.take(stored[:: -1 if height > 0 else 1], [2, 1, 0, 3][:depth] if depth > 1 else [0], 2)


def _still(data: bytes, channels: int, wide: bool = False) -> np.ndarray:
    kind = _format(data)
    if kind == "PNG":
        return _png(data, channels, wide)
    if wide:
        raise ValueError(f"{kind} does not support uint16 output")
    if kind == "JPEG":
        return _jpeg(data, channels)
    frames = _gif(data, channels)
    if len(frames) != 1:
        raise ValueError(f"Got {len(frames)} frames, but animated gifs need decode_gif or decode_image")
    return frames[0]


@rule("DecodeJpeg", "DecodeAndCropJpeg")
def decode_jpeg(
    contents: Array,
    window: Array = None,
    *,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    acceptable_fraction: float,
    dct_method: str,
) -> Array:
    data = contents.item()
    if window is None and _format(data) != "JPEG":
        return _still(data, channels)
    try:
        pixels = _jpeg(data, channels, ratio, fancy_upscaling, dct_method != "INTEGER_ACCURATE")
    except ValueError as error:
        if try_recover_truncated and acceptable_fraction < 1 and isinstance(error.__cause__, OSError):
            raise NotImplementedError(f"try_recover_truncated is not supported. {error}") from None
        raise
    if window is None:
        return pixels
    top, left, height, width = window.tolist()
    if not (0 <= top < top + height <= pixels.shape[0] and 0 <= left < left + width <= pixels.shape[1]):
        raise ValueError(
            f"Invalid JPEG data or crop window: {window.tolist()} is not within {pixels.shape[:2]}"
        )
    return pixels[top : top + height, left : left + width]


@rule("DecodePng")
def decode_png(contents: Array, *, channels: int, dtype: DType) -> Array:
    return _still(contents.item(), channels, dtype.size == 2)


@rule("DecodeGif")
def decode_gif(contents: Array) -> Array:
    data = contents.item()
    return _gif(data, 3) if _format(data) == "GIF" else _still(data, 3)[None]


@rule("DecodeBmp")
def decode_bmp(contents: Array, *, channels: int) -> Array:
    return _bmp(contents.item(), channels)


@rule("DecodeImage")
def decode_image(contents: Array, *, channels: int, dtype: DType, expand_animations: bool) -> Array:
    data = contents.item()
    kind = _format(data, tuple(_MAGICS))
    if kind == "PNG":
        pixels = _png(data, channels, wide=dtype.size > 1)
    else:
        pixels = {"JPEG": _jpeg, "GIF": _gif, "BMP": _bmp}[kind](data, channels)
    pixels = pixels[0] if kind == "GIF" and not expand_animations else pixels
    if dtype.is_floating:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype.numpy else pixels.astype(np.uint16) << 8


@rule("ExtractJpegShape")
def extract_jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    with _opened(contents.item(), "JPEG") as image:
        return np.array([image.height, image.width, image.layers], output_type.numpy)


def _encoded(image: np.ndarray, kind: str, depths: tuple[int, ...], **options: Any) -> bytes:
    if image.shape[2] not in depths or not image.size:
        raise ValueError(
            f"A {kind} image must have pixels, and channels in {depths}, but has shape {image.shape}"
        )
    file = io.BytesIO()
    try:
        _pillow("Image").fromarray(image[..., 0] if image.shape[2] == 1 else image).save(
            file, kind, **options
        )
    except OSError as error:
        raise ValueError(f"An image of shape {image.shape} cannot be written as {kind}: {error}") from None
    return file.getvalue()


def _jpeg_file(image: np.ndarray, quality: int, **options: Any) -> bytes:
    if not 0 <= quality <= 100:
        raise ValueError(f"quality must be in [0,100], got {quality}")
    return _encoded(image, "JPEG", (1, 3), quality=quality, **options)


@rule("EncodeJpeg")
def encode_jpeg(
    image: Array,
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: str,
) -> Array:
    if format and image.shape[2] != (depth := 3 if format == "rgb" else 1):
        raise ValueError(f"format {format} expects {depth} channels, got shape {image.shape}")
    options = {"progressive": progressive, "optimize": optimize_size}
    subsampling = "4:2:0" if chroma_downsampling and image.shape[2] == 3 else "4:4:4"
    xmp = xmp_metadata.encode(errors="surrogateescape")
    file = bytearray(_jpeg_file(image, quality, subsampling=subsampling, xmp=xmp, **options))
    # Pillow writes densities only in inches.
    file[_JFIF_DENSITY] = struct.pack(
        ">BHH", 1 + (density_unit == "cm"), x_density & 0xFFFF, y_density & 0xFFFF
    )
    return np.array(bytes(file), object)


@rule("EncodeJpegVariableQuality")
def encode_jpeg_at(image: Array, quality: Array) -> Array:
    return np.array(_jpeg_file(image, quality.item()), object)


def _deep_png_file(image: np.ndarray, compression: int) -> bytes:
    """Pillow writes 16 bits only for plain gray."""
    height, width, channels = image.shape
    unfiltered = np.pad(image.astype(">u2", order="C").view(np.uint8).reshape(height, -1), [(0, 0), (1, 0)])
    header = struct.pack(">IIBB3x", width, height, 16, {2: 4, 3: 2, 4: 6}[channels])
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(unfiltered.tobytes(), compression), b"IEND"
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return _MAGICS["PNG"] + b"".join(framed)


@rule("EncodePng")
def encode_png(image: Array, *, compression: int) -> Array:
    if not -1 <= compression <= 9:
        raise ValueError(f"compression should be in [-1,9], got {compression}")
    if image.dtype == np.uint16 and image.shape[2] in (2, 3, 4) and image.size:
        return np.array(_deep_png_file(image, compression), object)
    return np.array(_encoded(image, "PNG", (1, 2, 3, 4), compress_level=compression), object)
