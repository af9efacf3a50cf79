"""The ops of convolutions: for each kind a forward op, and its transposes in the input and in the filter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.ops.nn.windows import Window, join_axes, spatial_only, split_axes


def filter_window(
    filter_shape: Sequence[Any],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    data_format: str,
    explicit_paddings: Sequence[int] = (),
) -> Window:
    """The window that a convolution's attributes describe. Raises ValueError if they describe none."""
    pads: Any = padding
    wanted = 2 * len(data_format) if padding == "EXPLICIT" else 0
    if len(explicit_paddings) != wanted or min(explicit_paddings, default=0) < 0:
        raise ValueError(f"With {padding} padding, explicit_paddings must contain {wanted} values, all >= 0")
    if wanted:
        pairs = list(zip(explicit_paddings[::2], explicit_paddings[1::2]))
        batch, pads, channels = split_axes(pairs, data_format)
        if any(batch + channels):
            raise ValueError("Nonzero explicit padding in the batch or depth dimensions is not supported")
    steps = spatial_only(strides, data_format, "strides")
    return Window(filter_shape[:-2], steps, spatial_only(dilations, data_format, "dilations"), pads)


def _grouped_depth(depth: Size, inputs: Size, outputs: Size) -> Size:
    if depth is not None and inputs is not None and depth != inputs:
        if not inputs or not depth or depth % inputs:
            raise ValueError(
                f"Depth of input ({depth}) is not a multiple of input depth of filter ({inputs})"
            )
        if outputs is not None and outputs % (depth // inputs):
            raise ValueError(
                f"Depth of output ({outputs}) is not a multiple of the number of groups ({depth // inputs})"
            )
    return outputs


def _depthwise_depth(depth: Size, inputs: Size, multiplier: Size) -> Size:
    depth = shapes.merge_size(depth, inputs, "input and filter must have the same depth")
    return shapes.product([depth, multiplier])


class Family(NamedTuple):
    """The three ops of one kind of convolution."""

    forward: OpBuilder
    to_input: OpBuilder
    to_filter: OpBuilder


def _family(op_type: str, axes: str, output_depth: Any, suffix: str = "", paddings: str = "") -> Family:
    rank = len(axes) + 2

    def shape_function(side: str) -> Any:
        def shape(
            input: Operand,
            filter: Operand,
            out_backprop: Operand | None = None,
            *,
            strides: Sequence[int],
            dilations: Sequence[int],
            padding: str,
            data_format: str,
            explicit_paddings: Sequence[int] = (),
        ) -> Shape:
            given = {
                name: shapes.with_rank(shapes.sizes_from(x) if name == side else x.shape, rank, f"the {name}")
                for name, x in (("input", input), ("filter", filter))
            }
            batch, lengths, depth = split_axes(given["input"], data_format)
            window = filter_window(
                given["filter"], strides, dilations, padding, data_format, explicit_paddings
            )
            depth = output_depth(depth, *given["filter"][-2:])
            output = join_axes(batch, window.positions(lengths), depth, data_format)
            if out_backprop is None:
                return output
            if all(None not in (x or [None]) for x in (*given.values(), out_backprop.shape)):
                problem = f"Size of out_backprop doesn't match computed {shapes.describe(output)}"
                shapes.merge(output, out_backprop.shape, problem=problem)
            return given[side]

        return shape

    attrs = (
        f"*, strides: list[int], padding: {paddings or {'SAME', 'VALID'}}, "
        f"dilations: list[int] = {[1] * rank}, data_format: {{'N{axes}C', 'NC{axes}'}} = 'N{axes}C'"
    )
    common: dict[str, Any] = {"types": {"T": dtypes.FLOAT if not paddings else (*dtypes.FLOAT, dtypes.int32)}}
    if paddings:
        attrs += ", explicit_paddings: list[int] = [], use_cudnn_on_gpu: bool = True"
        common["hints"] = ["use_cudnn_on_gpu"]
    sizes_type = "Tshape" if suffix else "int32"
    return Family(
        define(
            f"{op_type}(input: T, filter: T, {attrs}) -> T",
            shape=shape_function(""),
            linear=["input", "filter"],
            **common,
        ),
        define(
            f"{op_type}BackpropInput{suffix}(input_sizes: {sizes_type}, "
            f"filter: T, out_backprop: T, {attrs}) -> T",
            shape=shape_function("input"),
            constant=["input_sizes"],
            linear=["filter", "out_backprop"],
            **common,
        ),
        define(
            f"{op_type}BackpropFilter{suffix}(input: T, filter_sizes: int32, out_backprop: T, {attrs}) -> T",
            shape=shape_function("filter"),
            constant=["filter_sizes"],
            linear=["input", "out_backprop"],
            **common,
        ),
    )


CONV_2D = _family("Conv2D", "HW", _grouped_depth, paddings="{'SAME', 'VALID', 'EXPLICIT'}")
CONV_3D = _family("Conv3D", "DHW", _grouped_depth, suffix="V2")
DEPTHWISE = _family("DepthwiseConv2dNative", "HW", _depthwise_depth)


def patch_window(ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str) -> Window:
    """The window of the ops that extract patches. That for volumes has no `rates`."""
    layout = "NHWC" if rates else "NDHWC"
    cells = spatial_only(ksizes, layout, "ksizes")
    return filter_window((*cells, 1, 1), strides, rates or [1] * 5, padding, layout)


def _patches_shape(
    images: Operand, *, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int] = (), padding: str
) -> Shape:
    window = patch_window(ksizes, strides, rates, padding)
    batch, *lengths, depth = shapes.with_rank(images.shape, len(ksizes), "the images")
    return (batch, *window.positions(lengths), shapes.product([*window.sizes, depth]))


ExtractImagePatches, ExtractVolumePatches = (
    define(
        f"Extract{kind}Patches(images: T, *, ksizes: list[int], strides: list[int], {rates} "
        "padding: {'SAME', 'VALID'}) -> T",
        shape=_patches_shape,
        types={"T": dtypes.REAL},
        linear=True,
        rule="ExtractImagePatches",
    )
    for kind, rates in (("Image", "rates: list[int],"), ("Volume", ""))
)
