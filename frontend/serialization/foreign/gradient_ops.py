"""TensorFlow's ops for gradients. Most are the generic gradient of the op that they are named for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.dtypes import DType
from graphlift.frontend.gradients.vjp import generic_gradient
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import rank, shape, size, zeros, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import elementwise, reductions, segments, sequences
from graphlift.frontend.ops.updates import distinct
from graphlift.frontend.serialization.foreign.forms import build, translates


def pullback(forward: str, operands: Sequence[Any], gradient: Tensor, wrt: Sequence[int], attrs: Any) -> list:
    """The gradients of some operands of an op. The op itself is built only to be differentiated."""
    own = {
        name: attrs[name]
        for name, attr in DEFINITIONS[forward].attrs.items()
        if name in attrs and attr.kind != "dtype"
    }
    result = build(forward, *operands, **own)
    op = (result[0] if isinstance(result, list) else result).op
    wanted = [i in wrt for i in range(len(operands))]
    found = generic_gradient(op, cast(gradient, op.outputs[0].dtype), wanted=wanted)
    return [found[i] for i in wrt]


def gradient_of(forward: str, signature: str, parts: Callable[..., tuple[Any, ...]], wrt: int = 0) -> None:
    """`parts` takes the node's operands, and gives the incoming gradient and then the forward operands."""

    def translate(*inputs: Tensor, **attrs: Any) -> Tensor:
        gradient, *operands = parts(*inputs)
        return pullback(forward, operands, gradient, [wrt], attrs)[0]

    translates(signature)(translate)


def blank(sizes: Tensor, like: Tensor) -> Tensor:
    """An operand of which only the shape matters."""
    return zeros(sizes, like.dtype.base_dtype)


def _rows(count: Tensor, like: Tensor) -> Tensor:
    return blank(concat([[count], shape(like)[1:]], 0), like)


_WINDOW = "ksize: list[int], strides: list[int], padding: str"
for _kind, _layout, _input in (("", "NHWC", "T"), ("3D", "NDHWC", "TInput")):
    _pooling = f"*, {_WINDOW}, data_format: str = '{_layout}'"
    gradient_of(
        f"MaxPool{_kind}",
        f"MaxPool{_kind}Grad(x: {_input}, y: {_input}, grad: T, {_pooling})",
        lambda x, y, grad: (grad, x),
    )
    gradient_of(
        f"AvgPool{_kind}",
        f"AvgPool{_kind}Grad(sizes: int32, grad: T, {_pooling})",
        lambda sizes, grad: (grad, blank(sizes, grad)),
    )
gradient_of(
    "MaxPoolV2",
    "MaxPoolGradV2(x: T, y: T, grad: T, ksize: int32, strides: int32, *, padding: str, "
    "data_format: str = 'NHWC')",
    lambda x, y, grad, ksize, strides: (grad, x, ksize, strides),
)
gradient_of(
    "LRN",
    "LRNGrad(grad: T, x: T, y: T, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, "
    "beta: float = 0.5)",
    lambda grad, x, y: (grad, x),
)
gradient_of(
    "StridedSlice",
    "StridedSliceGrad(sizes: Index, begin: Index, end: Index, strides: Index, dy: T, *, begin_mask: int = 0, "
    "end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0)",
    lambda sizes, begin, end, strides, dy: (dy, blank(sizes, dy), begin, end, strides),
)
gradient_of(
    "MirrorPad",
    "MirrorPadGrad(grad: T, paddings: Tpaddings, *, mode: str)",
    lambda grad, pads: (grad, blank(shape(grad, out_type=pads.dtype) - pads[:, 0] - pads[:, 1], grad), pads),
)

_LEVELS = "num_bits: int = 8, narrow_range: bool = False"
gradient_of(
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxArgsGradient(grad: float32, x: float32, *, min: float = -6, max: float = 6, "
    f"{_LEVELS})",
    lambda grad, x: (grad, x),
)


def _range_gradients(forward: str, grad: Tensor, *operands: Tensor, **attrs: Any) -> list[Tensor]:
    return pullback(forward, operands, grad, [0, 1, 2], attrs)


for _type in ("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"):
    translates(f"{_type}Gradient(grad: float32, x: float32, min: float32, max: float32, *, {_LEVELS})")(
        functools.partial(_range_gradients, _type)
    )

_RESIZING = "*, align_corners: bool = False, half_pixel_centers: bool = False"
for _kind in ("Bilinear", "Bicubic"):
    gradient_of(
        f"Resize{_kind}",
        f"Resize{_kind}Grad(grad: float32, image: T, {_RESIZING})",
        lambda grad, image: (grad, image, shape(grad)[1:3]),
    )
gradient_of(
    "ResizeNearestNeighbor",
    f"ResizeNearestNeighborGrad(grad: T, size: int32, {_RESIZING})",
    lambda grad, size: (
        grad,
        blank(concat([shape(grad)[:1], size, shape(grad)[3:]], 0), grad),
        shape(grad)[1:3],
    ),
)
gradient_of(
    "CropAndResize",
    "CropAndResizeGradBoxes(grad: float32, image: T, boxes: float32, box_ind: int32, *, "
    "method: str = 'bilinear')",
    lambda grad, image, boxes, box_ind: (grad, image, boxes, box_ind, shape(grad)[1:3]),
    wrt=1,
)
for _kind in ("Mean", "SqrtN"):
    gradient_of(
        f"SparseSegment{_kind}WithNumSegments",
        f"SparseSegment{_kind}Grad(grad: T, indices: Tidx, segment_ids: int32, output_dim0: int32)",
        lambda grad, indices, ids, count: (grad, _rows(count, grad), indices, ids, shape(grad)[0]),
    )


@translates(
    "CropAndResizeGradImage(grad: float32, boxes: float32, box_ind: int32, image_size: int32, *, T: dtype, "
    "method: str = 'bilinear')"
)
def _crop_gradient(
    grad: Tensor, boxes: Tensor, box_ind: Tensor, sizes: Tensor, *, T: DType, method: str
) -> list:
    operands = zeros(sizes, T), boxes, box_ind, shape(grad)[1:3]
    return pullback("CropAndResize", operands, grad, [0], {"method": method})


_NORMALIZING = "*, epsilon: float = 0.0001, data_format: str = 'NHWC', is_training: bool = True"


@translates(
    f"FusedBatchNormGrad(dy: T, x: T, scale: T, mean: T, variance: T, {_NORMALIZING})",
    f"FusedBatchNormGradV2(dy: T, x: T, scale: float32, mean: U, variance: U, {_NORMALIZING})",
    f"FusedBatchNormGradV3(dy: T, x: T, scale: float32, mean: U, variance: U, spare: U, {_NORMALIZING})",
)
def _batch_norm_gradient(dy: Tensor, x: Tensor, scale: Tensor, *kept: Tensor, **attrs: Any) -> list[Tensor]:
    unused = zeros([0], scale.dtype.base_dtype)
    moments = (unused, unused) if attrs["is_training"] else kept[:2]
    gradients = pullback("FusedBatchNormV3", [x, scale, zeros_like(scale), *moments], dy, [0, 1, 2], attrs)
    return [*gradients, *map(zeros_like, moments)]


@translates("BiasAddGrad(grad: T, *, data_format: {'NHWC', 'NCHW'} = 'NHWC')")
def _bias_gradient(grad: Tensor, *, data_format: str) -> Tensor:
    axes = sequences.range(rank(grad))
    return reductions.reduce_sum(
        grad, axes[:-1] if data_format == "NHWC" else concat([axes[:1], axes[2:]], 0)
    )


@translates("ConcatOffset(concat_dim: int32, shape: N * int32)")
def _offsets(axis: Tensor, sizes: list[Tensor]) -> list[Tensor]:
    count = size(sizes[0])
    along = cast(elementwise.equal(sequences.range(count), axis % count), axis.dtype)
    offsets = [along * 0]
    for own in sizes[:-1]:
        offsets.append(offsets[-1] + own * along)
    return offsets


@translates("SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T)")
def _filled_rows_gradient(places: Tensor, grad: Tensor) -> list[Tensor]:
    given = gather(grad, places)
    return [given, reductions.reduce_sum(grad - segments.unsorted_segment_sum(given, places, size(grad)))]


def _sparse_update(own_type: str) -> None:
    """`SparseApplyX` is `SummedApplyX` if no row is named twice, with the indices just after the gradient."""
    definition = DEFINITIONS[own_type]
    head, rest = definition.signature.split("(", 1)
    operands, attributes = rest.split(", *", 1)
    *others, indices = operands.split(", ")
    place = 1 + next(i for i, x in enumerate(others) if x.startswith(("grad:", "delta:")))
    others.insert(place, indices)

    @translates(f"{head.replace('Summed', 'Sparse')}({', '.join(others)}, *{attributes}")
    def translate(*inputs: Tensor, **attrs: Any) -> Any:
        return build(own_type, *inputs[:place], *inputs[place + 1 :], distinct(inputs[place]), **attrs)


for _type in list(DEFINITIONS):
    if "SummedApply" in _type and not _type.endswith(("ApplyGradientDescent", "Adam", "AllRows")):
        _sparse_update(_type)
