"""The convolutions and pooling of `tf.keras.backend`, which take Keras's names for paddings and layouts."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.keras.backend import temporal_padding
from graphlift.frontend.keras.state import image_data_format
from graphlift.frontend.layers.arguments import convert_data_format
from graphlift.frontend.layers.core import checked_data_format
from graphlift.frontend.ops.nn.convolution import convolution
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
