"""Decoding and encoding JPEG, PNG, GIF and BMP files.

As in TensorFlow, the JPEG, PNG and GIF decoders each read all three formats.
"""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Sizes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.image.color import convert_image_dtype
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.random import random_uniform
from graphlift.frontend.ops.strings.text import substr

JPEG_MAGIC = b"\xff\xd8\xff"


def _decoded_shape(contents: Operand, *, channels: int = 0) -> Sizes:
    shapes.with_rank(contents.shape, 0, "contents must be scalar")
    if channels not in (0, 1, 3, 4):
        raise ValueError(f"channels must be 0, 1, 3, or 4, got {channels}")
    return None, None, channels or None


def _cropped_shape(contents: Operand, crop_window: Operand, *, channels: int) -> Shape:
    shapes.merge(crop_window.shape, (4,), problem="crop_window must have four elements")
    return *(crop_window.ints or (None,) * 4)[2:], _decoded_shape(contents, channels=channels)[2]


def _any_image_shape(contents: Operand, *, channels: int, expand_animations: bool) -> Shape:
    sizes = _decoded_shape(contents, channels=channels)
    return None if expand_animations else sizes


def _encoded_shape(image: Operand, *_: Operand) -> Shape:
    shapes.with_rank(image.shape, 3, "image must be 3-dimensional")
    return ()


def _define(signature: str, shape: Any, **types: Any) -> Any:
    return define(signature, shape=shape, types=types, gradient=None, host=True)


_DEPTHS = (dtypes.uint8, dtypes.uint16)
_JPEG = (
    "channels: int = 0, ratio: int = 1, fancy_upscaling: bool = True, try_recover_truncated: bool = False,"
    " acceptable_fraction: float = 1.0, dct_method: {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'} = ''"
)
DecodeJpeg = _define(f"DecodeJpeg(contents: string, *, {_JPEG}) -> uint8", _decoded_shape)
DecodeAndCropJpeg = _define(
    f"DecodeAndCropJpeg(contents: string, crop_window: int32, *, {_JPEG}) -> uint8", _cropped_shape
)
DecodePng = _define(
    "DecodePng(contents: string, *, channels: int = 0, dtype: dtype = uint8) -> dtype",
    _decoded_shape,
    dtype=_DEPTHS,
)
DecodeGif = _define("DecodeGif(contents: string) -> uint8", lambda x: (None, *_decoded_shape(x, channels=3)))
DecodeBmp = _define("DecodeBmp(contents: string, *, channels: int = 0) -> uint8", _decoded_shape)
# TensorFlow 1.15 nests conds here. Later versions have this one op, which is cheaper for each element.
DecodeImage = _define(
    "DecodeImage(contents: string, *, channels: int = 0, dtype: dtype = uint8,"
    " expand_animations: bool = True) -> dtype",
    _any_image_shape,
    dtype=(*_DEPTHS, dtypes.float32),
)
ExtractJpegShape = _define(
    "ExtractJpegShape(contents: string, *, output_type: dtype = int32) -> output_type",
    lambda contents: (len(_decoded_shape(contents)),),
    output_type=dtypes.INDEX,
)
EncodeJpeg = _define(
    "EncodeJpeg(image: uint8, *, format: {'', 'grayscale', 'rgb'} = '', quality: int = 95,"
    " progressive: bool = False, optimize_size: bool = False, chroma_downsampling: bool = True,"
    " density_unit: {'in', 'cm'} = 'in', x_density: int = 300, y_density: int = 300, xmp_metadata: str = '')"
    " -> string",
    _encoded_shape,
)
EncodeJpegVariableQuality = _define(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> string", _encoded_shape
)
EncodePng = _define("EncodePng(image: T, *, compression: int = -1) -> string", _encoded_shape, T=_DEPTHS)


def decode_jpeg(
    contents: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The uint8 pixels of a JPEG file, shrunk by `ratio`. With 0 channels, those of the file.

    A truncated file fails the run even with `try_recover_truncated`: with UnimplementedError then.
    """
    return DecodeJpeg(**locals())


def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The window `[top, left, height, width]` of what `decode_jpeg` gives."""
    return DecodeAndCropJpeg(**locals())


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """The pixels of a PNG file. With 0 channels, those of the file."""
    return DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: TensorLike, name: str | None = None) -> Tensor:
    """The frames of a GIF file, as a batch of RGB images."""
    return DecodeGif(contents, name=name)


def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Tensor:
    """The pixels of an uncompressed BMP file, which must have this many channels unless that is 0."""
    return DecodeBmp(contents, channels=channels, name=name)


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """The pixels of a file in any of the four formats. A GIF gives a batch, or else its first frame."""
    with name_scope(name, "decode_image", [contents]):
        dtype = dtypes.as_dtype(dtype).base_dtype
        direct = dtype if dtype is dtypes.uint8 else dtypes.uint16 if dtype.is_integer else dtypes.float32
        pixels = DecodeImage(contents, channels=channels, dtype=direct, expand_animations=expand_animations)
        return convert_image_dtype(pixels, dtype)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    """Whether the bytes start as a JPEG file does."""
    with name_scope(name, "is_jpeg", [contents]):
        return equal(substr(contents, 0, len(JPEG_MAGIC)), JPEG_MAGIC, name)


def extract_jpeg_shape(
    contents: TensorLike, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The height, width and channels of a JPEG file, from its header alone."""
    return ExtractJpegShape(contents, output_type=output_type, name=name)


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG file of a uint8 image with 1 or 3 channels."""
    return EncodeJpeg(**locals())


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """A PNG file of a uint8 or uint16 image with 1 to 4 channels."""
    return EncodePng(image, compression=compression, name=name)


def adjust_jpeg_quality(image: TensorLike, jpeg_quality: TensorLike, name: str | None = None) -> Tensor:
    """The image after a round trip through a JPEG file of this quality, from 0 to 100."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        encoded = EncodeJpegVariableQuality(convert_image_dtype(image, dtypes.uint8), jpeg_quality)
        return convert_image_dtype(decode_jpeg(encoded), image.dtype)


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` with one draw from [min_jpeg_quality, max_jpeg_quality)."""
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError("The qualities must be between 0 and 100, and the first less than the second.")
    return adjust_jpeg_quality(
        image, random_uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed)
    )
