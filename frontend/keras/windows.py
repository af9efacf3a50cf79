"""The convolutions, pooling and resizing of `tf.keras.backend`, under Keras's names for their settings."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.keras.backend import repeat_elements, temporal_padding
from graphlift.frontend.keras.state import image_data_format
from graphlift.frontend.layers.arguments import convert_data_format
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.image.resizing import resize_bilinear
from graphlift.frontend.ops.nn.convolution import conv2d_transpose as transposed
from graphlift.frontend.ops.nn.convolution import convolution
from graphlift.frontend.ops.nn.convolution import separable_conv2d as separable
from graphlift.frontend.ops.nn.pooling import pool


def _layout(rank: int, data_format: str | None) -> str:
    return convert_data_format(checked_data_format(data_format or image_data_format()), rank + 2)


def _convolution(rank: int) -> Any:
    def convolve(
        x: Any,
        kernel: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: Any = None,
        dilation_rate: Any = 1,
    ) -> Any:
        """`x` convolved with `kernel`. A sequence with its channels last may be padded as "causal"."""
        steps, rates = (np.broadcast_to(each, rank).tolist() for each in (strides, dilation_rate))
        if padding == "causal" and _layout(rank, data_format) == "NWC":
            x, padding = temporal_padding(x, (rates[0] * (kernel.shape.as_list()[0] - 1), 0)), "valid"
        return convolution(x, kernel, padding.upper(), steps, rates, data_format=_layout(rank, data_format))

    return convolve


def _pooling(rank: int) -> Any:
    def pooled(
        x: Any,
        pool_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: Any = None,
        pool_mode: str = "max",
    ) -> Any:
        """The "max" or the "avg" of each window."""
        steps, layout = np.broadcast_to(strides, rank).tolist(), _layout(rank, data_format)
        return pool(x, pool_size, pool_mode.upper(), padding.upper(), strides=steps, data_format=layout)

    return pooled


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
pool2d, pool3d = map(_pooling, (2, 3))


def conv2d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: Any = None,
    dilation_rate: Any = (1, 1),
) -> Any:
    """The transpose of `conv2d`. A batch size of None in `output_shape` is that of `x`."""
    if isinstance(output_shape, list | tuple) and output_shape[0] is None:
        output_shape = [shape(x)[0], *output_shape[1:]]
    layout = _layout(2, data_format)
    return transposed(
        x, kernel, output_shape, list(strides), padding.upper(), layout, dilations=list(dilation_rate)
    )


def separable_conv2d(
    x: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = (1, 1),
    padding: str = "valid",
    data_format: Any = None,
    dilation_rate: Any = (1, 1),
) -> Any:
    """A convolution of each channel by itself, and then one of a single cell across them."""
    layout = _layout(2, data_format)
    steps = [1, *strides, 1] if layout == "NHWC" else [1, 1, *strides]
    return separable(
        x, depthwise_kernel, pointwise_kernel, steps, padding.upper(), dilation_rate, data_format=layout
    )


def enlarged(x: Any, factors: Any, data_format: Any, interpolation: str = "nearest") -> Any:
    """`x` with each axis of space a whole number of times as long."""
    first = checked_data_format(data_format) == "channels_first"
    if interpolation == "nearest":
        for axis, factor in enumerate(factors, 1 + first):
            x = repeat_elements(x, factor, axis)
        return x
    if interpolation != "bilinear":
        raise ValueError('interpolation should be one of "nearest" or "bilinear".')
    x = transpose(x, [0, 2, 3, 1]) if first else x
    x = resize_bilinear(x, [shape(x)[axis] * n for axis, n in enumerate(factors, 1)], half_pixel_centers=True)
    return transpose(x, [0, 3, 1, 2]) if first else x


def resize_images(
    x: Any, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> Any:
    """Images enlarged by whole factors."""
    return enlarged(x, (height_factor, width_factor), data_format, interpolation)


def resize_volumes(x: Any, depth_factor: int, height_factor: int, width_factor: int, data_format: str) -> Any:
    """Volumes with each entry repeated."""
    return enlarged(x, (depth_factor, height_factor, width_factor), data_format)
