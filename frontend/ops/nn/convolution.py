"""Convolutions over one to three spatial axes, and their transposes.

`use_cudnn_on_gpu` is a hint with no effect on results.
"""

# ruff: noqa: B006  (the lists among the defaults are TensorFlow's, and are never changed)

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_alike, convert_to_tensor, is_tensor
from graphlift.frontend.graph.defining.builder import renamed
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, squeeze
from graphlift.frontend.ops.nn import windows
from graphlift.frontend.ops.nn.convolution_ops import CONV_2D, CONV_3D, DEPTHWISE


def _attrs(count: int, strides: Any, padding: Any, data_format: str | None, dilations: Any) -> dict[str, Any]:
    """The attributes of the op that serves `count` spatial axes."""
    attrs: dict[str, Any] = {"data_format": windows.layout(count, data_format), "padding": padding}
    for key, value in (("strides", strides), ("dilations", dilations)):
        values = windows.per_axis(value, count, data_format, key)
        attrs[key] = windows.with_unit_height(values, data_format) if count == 1 else values
    if count == 2 and isinstance(padding, list | tuple):
        if len(padding) != 4 or any(not isinstance(pair, list | tuple) or len(pair) != 2 for pair in padding):
            raise ValueError(f"When padding is a list, it must hold 4 pairs of widths, but is {padding}")
        attrs.update(padding="EXPLICIT", explicit_paddings=[width for pair in padding for width in pair])
    return attrs


def _convolve(
    count: int, input: TensorLike, filter: TensorLike, name: str | None, *how: Any, sizes: TensorLike = None
) -> Tensor:
    """A convolution, or its transpose if the result's `sizes` are given. `how` is as for `_attrs`."""
    attrs = _attrs(count, *how)
    family = CONV_3D if count == 3 else CONV_2D

    def build(input: TensorLike, filter: TensorLike, sizes: TensorLike, name: str | None) -> Tensor:
        if sizes is None:
            return family.forward(input, filter, name=name, **attrs)
        return family.to_input(sizes, filter, input, name=name, **attrs)

    if count > 1:
        return build(input, filter, sizes, name)
    with name_scope(name, "conv1d", [input, filter]) as scope:
        axis = 2 if windows.is_channels_first(attrs["data_format"]) else 1
        input, filter = convert_alike(input, filter)
        if sizes is not None:
            sizes = convert_to_tensor(sizes, dtypes.int32)
            sizes = concat([sizes[:axis], [1], sizes[axis:]], 0)
        return squeeze(build(expand_dims(input, axis), expand_dims(filter, 0), sizes, scope), [axis])


def conv1d(
    value: TensorLike = None,
    filters: TensorLike = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Slide `filters`, of shape [width, in, out], along a batch of sequences."""
    return _convolve(
        1, renamed("input", input, "value", value), filters, name, stride, padding, data_format, dilations
    )


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Slide `filter`, of shape [height, width, in, out], over a batch of images.

    `padding` is SAME, VALID, or a pair of widths for each axis. If `in` only divides the images' depth, the
    channels are convolved in groups.
    """
    return _convolve(
        2,
        input,
        renamed("filters", filters, "filter", filter),
        name,
        strides,
        padding,
        data_format,
        dilations,
    )


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NDHWC",
    dilations: Any = [1, 1, 1, 1, 1],
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Slide `filter`, of shape [depth, height, width, in, out], through a batch of volumes."""
    return _convolve(
        3,
        input,
        renamed("filters", filters, "filter", filter),
        name,
        strides,
        padding,
        data_format,
        dilations,
    )


def convolution(
    input: TensorLike,
    filter: TensorLike,
    padding: Any,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of the input."""
    filter = renamed("filters", filters, "filter", filter)
    dilations = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filter]) as scope:
        input, filter = convert_alike(input, filter)
        count = windows.spatial_count(input, filter)
        attrs = _attrs(count, strides, padding, data_format, dilations)
        windows.refuse_strided_dilation(attrs["strides"], attrs["dilations"])
        return _convolve(count, input, filter, scope, strides, padding, data_format, dilations)


def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: Any, padding: Any, name: str | None = None
) -> Tensor:
    """`conv2d` with `rate` - 1 holes between the filter's cells."""
    return convolution(value, filters, padding, dilation_rate=rate, name=name)


def _transpose(
    count: int, input: TensorLike, filter: TensorLike, sizes: TensorLike, name: str | None, *how: Any
) -> Tensor:
    if sizes is None:
        raise ValueError("A transposed convolution needs its output_shape")
    return _convolve(count, input, filter, name or f"conv{count}d_transpose", *how, sizes=sizes)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of the `conv1d` that takes a tensor of `output_shape` to one shaped like `input`."""
    return _transpose(1, input, filters, output_shape, name, strides, padding, data_format, dilations)


def conv2d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of the `conv2d` that takes a tensor of `output_shape` to one shaped like `value`."""
    value, filter = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    return _transpose(2, value, filter, output_shape, name, strides, padding, data_format, dilations)


def conv3d_transpose(
    value: TensorLike,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of the `conv3d` that takes a tensor of `output_shape` to one shaped like `value`."""
    value, filter = renamed("input", input, "value", value), renamed("filters", filters, "filter", filter)
    return _transpose(3, value, filter, output_shape, name, strides, padding, data_format, dilations)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`."""
    if is_tensor(output_shape):
        rank = output_shape.shape.num_elements() or windows.spatial_count(input, filters) + 2
    elif hasattr(output_shape, "__len__"):
        rank = len(output_shape)
    else:
        raise ValueError("output_shape must be a tensor or sized collection.")
    if rank not in (3, 4, 5):
        raise ValueError(f"output_shape must be of length 3, 4 or 5 but was {rank}.")
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        count = rank - 2
        return _transpose(
            count, input, filters, output_shape, scope, strides, padding, data_format, dilations
        )


def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    rate: Any,
    padding: Any,
    name: str | None = None,
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    return _transpose(
        2, value, filters, output_shape, name or "atrous_conv2d_transpose", 1, padding, None, rate
    )


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike = None,
    out_backprop: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """The gradient of `conv2d` for its input."""
    filter = renamed("filters", filters, "filter", filter)
    return CONV_2D.to_input(
        input_sizes, filter, out_backprop, name=name, **_attrs(2, strides, padding, data_format, dilations)
    )


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` for its filter."""
    return CONV_2D.to_filter(
        input, filter_sizes, out_backprop, name=name, **_attrs(2, strides, padding, data_format, dilations)
    )


def conv3d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    dilations: Any = [1, 1, 1, 1, 1],
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` for its filter."""
    return CONV_3D.to_filter(
        input, filter_sizes, out_backprop, name=name, **_attrs(3, strides, padding, data_format, dilations)
    )


def depthwise_conv2d_native(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
) -> Tensor:
    """Convolve each channel with its own filters. `filter` has the shape [height, width, in, multiplier]."""
    return DEPTHWISE.forward(input, filter, name=name, **_attrs(2, strides, padding, data_format, dilations))


def depthwise_conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` for its input."""
    return DEPTHWISE.to_input(
        input_sizes, filter, out_backprop, name=name, **_attrs(2, strides, padding, data_format, dilations)
    )


def depthwise_conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = [1, 1, 1, 1],
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` for its filter."""
    return DEPTHWISE.to_filter(
        input, filter_sizes, out_backprop, name=name, **_attrs(2, strides, padding, data_format, dilations)
    )


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """`depthwise_conv2d_native`, with a dilation `rate` for the height and the width."""
    attrs = _attrs(2, strides, padding, data_format, renamed("dilations", dilations, "rate", rate))
    windows.refuse_strided_dilation(attrs["strides"], attrs["dilations"])
    return DEPTHWISE.forward(input, filter, name=name or "depthwise", **attrs)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """A depthwise convolution, and then a 1x1 convolution that mixes the channels."""
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        spread = depthwise_conv2d(
            input, depthwise_filter, strides, padding, rate, None, data_format, dilations
        )
        pointwise_filter = convert_to_tensor(pointwise_filter, spread.dtype, "pointwise_filter")
        pointwise_filter.shape.assert_is_compatible_with([1, 1, None, None])
        return conv2d(spread, pointwise_filter, 1, "VALID", data_format=data_format, name=scope)
