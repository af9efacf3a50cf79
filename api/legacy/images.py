"""The image functions that `scipy.misc` had until SciPy 1.2, on Pillow.

Beware of what they always did: an array that is not uint8 is stretched to span 0 to 255.
"""

from typing import Any

import numpy as np
from PIL import Image

_CHANNELS = {"RGB": 3, "YCbCr": 3, "RGBA": 4, "CMYK": 4}


def _filter(interp: str) -> Image.Resampling:
    return Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]


def bytescale(data: np.ndarray, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    """Map `cmin`..`cmax` (by default the range of `data`) onto `low`..`high`; uint8 data is left alone."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"bytescale needs 0 <= low <= high <= 255, got low={low} and high={high}")
    start = data.min() if cmin is None else cmin
    span = (data.max() if cmax is None else cmax) - start
    if span < 0:
        raise ValueError("`cmax` should be larger than `cmin`.")
    scaled = (data - start) * ((high - low) / float(span or 1)) + low
    return (np.clip(scaled, low, high) + 0.5).astype(np.uint8)


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """Copy an image into an array, converted to `mode`, and to float grey levels if `flatten`."""
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode not in (None, im.mode):
        im = im.convert(mode)
    if flatten or im.mode == "1":
        im = im.convert("F" if flatten else "L")
    return np.array(im)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """Make an image of a 2-D array, or of a 3-D one with an axis of 3 or 4 channels."""
    data = np.asarray(arr)
    if np.iscomplexobj(data):
        raise ValueError("Cannot convert a complex-valued array.")
    if data.ndim == 2:
        return _one_channel_image(data, high, low, cmin, cmax, pal, mode)
    if channel_axis is None:
        channel_axis = next((data.shape.index(size) for size in (3, 4) if size in data.shape), None)
    if data.ndim != 3 or channel_axis is None or data.shape[channel_axis] not in (3, 4):
        raise ValueError(f"'arr' does not have a suitable array shape for any mode: {data.shape}")
    pixels = np.moveaxis(bytescale(data, cmin, cmax, high, low), channel_axis, 2)
    height, width, channels = pixels.shape
    mode = mode or ("RGB" if channels == 3 else "RGBA")
    if _CHANNELS.get(mode) != channels:
        raise ValueError(f"Invalid array shape for mode {mode}: {data.shape}")
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def _one_channel_image(
    data: np.ndarray, high: int, low: int, cmin: Any, cmax: Any, pal: Any, mode: str | None
) -> Image.Image:
    if mode == "F":
        return Image.fromarray(data.astype(np.float32))
    if mode == "I":
        start = data.min() if cmin is None else cmin
        span = (data.max() if cmax is None else cmax) - start
        return Image.fromarray(((data * 1.0 - start) * (high - low) / span + low).astype(np.int32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"Mode {mode} is unknown or incompatible with a 2-D array; use L, P, I or F")
    image = Image.fromarray(bytescale(data, cmin, cmax, high, low))
    if pal is not None or mode == "P":
        image.putpalette(np.asarray(np.arange(256).repeat(3) if pal is None else pal, np.uint8).tobytes())
    return image


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """Read an image file into an array."""
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    """Write an array, channels last, as an image file."""
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """Resize to a (height, width), by a fraction (a float) or by a percentage (an int)."""
    image = toimage(arr, mode=mode)
    if np.ndim(size) == 0:
        factor = size / 100 if isinstance(size, int | np.integer) else size
        size = int(image.height * factor), int(image.width * factor)
    return fromimage(image.resize((size[1], size[0]), _filter(interp)))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> np.ndarray:
    """Rotate counter-clockwise by `angle` degrees."""
    return fromimage(toimage(arr).rotate(angle, _filter(interp)))
