"""Moving blocks of an image between its spatial axes and its depth or its batch."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size, Sizes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.padding import margins
from graphlift.frontend.ops.array.shaping import zeros_like


def _divided(size: Size, by: Size) -> Size:
    if size is None or by is None:
        return None
    if size % by:
        raise ValueError(f"Dimension size must be evenly divisible by {by} but is {size}")
    return size // by


def _image_sizes(input: Operand, block_size: int, data_format: str) -> dict[str, Size]:
    if block_size < 2:
        raise ValueError(f"block_size must be at least 2, but is {block_size}")
    return dict(zip(data_format, shapes.with_rank(input.shape, 4)))


def _space_to_depth_shape(input: Operand, *, block_size: int, data_format: str) -> Shape:
    sizes = _image_sizes(input, block_size, data_format)
    sizes |= {axis: _divided(sizes[axis], block_size) for axis in "HW"}
    sizes["C"] = shapes.product([sizes["C"], block_size**2])
    return tuple(sizes.values())


def _depth_to_space_shape(input: Operand, *, block_size: int, data_format: str) -> Shape:
    sizes = _image_sizes(input, block_size, data_format)
    sizes |= {axis: shapes.product([sizes[axis], block_size]) for axis in "HW"}
    sizes["C"] = _divided(sizes["C"], block_size**2)
    return tuple(sizes.values())


def _blocks(input: Operand, block_shape: Operand, edges: Operand) -> tuple[Sizes, list[Size]]:
    """The block's size along each spatial axis, and the sum of the margins there."""
    blocks = shapes.sizes_from(block_shape, "block_shape must be a vector")
    if blocks is None:
        raise ValueError("block_shape must have known size")
    if 0 in blocks:
        raise ValueError(f"block_shape must be positive, but is {shapes.describe(blocks)}")
    shapes.with_rank_at_least(input.shape, len(blocks) + 1)
    pairs = margins(edges, len(blocks), "There must be a pair of margins for each entry of block_shape")
    return blocks, [shapes.total(pair) for pair in pairs or ()]


def _space_to_batch_shape(input: Operand, block_shape: Operand, paddings: Operand) -> Shape:
    blocks, added = _blocks(input, block_shape, paddings)
    if input.shape is None:
        return None
    batch, *rest = input.shape
    space = (_divided(shapes.total([n, more]), block) for n, more, block in zip(rest, added, blocks))
    return (shapes.product([batch, *blocks]), *space, *rest[len(blocks) :])


def _batch_to_space_shape(input: Operand, block_shape: Operand, crops: Operand) -> Shape:
    blocks, removed = _blocks(input, block_shape, crops)
    if input.shape is None:
        return None
    batch, *rest = input.shape
    space = [
        shapes.total([shapes.product([n, block]), less and -less])
        for n, less, block in zip(rest, removed, blocks)
    ]
    if any(n is not None and n < 0 for n in space):
        raise ValueError(f"Negative dimension size caused by the crops: {shapes.describe(space)}")
    return (_divided(batch, shapes.product(blocks)), *space, *rest[len(blocks) :])


_IMAGE = "(input: T, *, block_size: int, data_format: {'NHWC', 'NCHW'} = 'NHWC') -> T"
SpaceToDepth = define("SpaceToDepth" + _IMAGE, shape=_space_to_depth_shape, linear=True)
DepthToSpace = define("DepthToSpace" + _IMAGE, shape=_depth_to_space_shape, linear=True)
SpaceToBatchND = define(
    "SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> T",
    shape=_space_to_batch_shape,
    types={"Tblock_shape": INDEX, "Tpaddings": INDEX},
    constant=["block_shape", "paddings"],
    linear=True,
)
BatchToSpaceND = define(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> T",
    shape=_batch_to_space_shape,
    types={"Tblock_shape": INDEX, "Tcrops": INDEX},
    constant=["block_shape", "crops"],
    linear=True,
    exportable=False,
)


def space_to_depth(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Images in which each square block of pixels has become one deeper pixel."""
    return SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """The inverse of `space_to_depth`."""
    return DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)


def space_to_batch_nd(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """The padded input, with a batch of its own for each position within a block."""
    return SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space_nd(
    input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """The inverse of `space_to_batch_nd`."""
    return BatchToSpaceND(input, block_shape, crops, name=name)


def _of_images(result: Tensor) -> Tensor:
    result.set_shape([None] * 4)
    return result


def space_to_batch(
    input: TensorLike,
    paddings: TensorLike,
    block_size: Any = None,
    name: str | None = None,
    block_shape: Any = None,
) -> Tensor:
    """`space_to_batch_nd` of images, with square blocks."""
    side = renamed("block_shape", block_shape, "block_size", block_size)
    return _of_images(space_to_batch_nd(input, [side, side], paddings, name))


def batch_to_space(
    input: TensorLike, crops: TensorLike, block_size: Any, name: str | None = None, block_shape: Any = None
) -> Tensor:
    """The inverse of `space_to_batch`."""
    side = renamed("block_shape", block_shape, "block_size", block_size)
    return _of_images(batch_to_space_nd(input, [side, side], crops, name))


def required_space_to_batch_paddings(
    input_shape: TensorLike,
    block_shape: TensorLike,
    base_paddings: TensorLike = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The least paddings from `base_paddings` up that make whole blocks, and crops for the excess."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes, blocks = (convert_to_tensor(x, dtypes.int32) for x in (input_shape, block_shape))
        before = after = none = zeros_like(blocks)
        if base_paddings is not None:
            base = convert_to_tensor(base_paddings, dtypes.int32)
            before, after = base[:, 0], base[:, 1]
        excess = -(sizes + before + after) % blocks
        return stack([before, after + excess], 1, "paddings"), stack([none, excess], 1, "crops")
