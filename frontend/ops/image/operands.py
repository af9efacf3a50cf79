"""How the image functions take an image, measure it, and check arguments that may be tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array.shaping import ensure_shape, shape
from graphlift.frontend.ops.control.basics import Assert, with_dependencies


def as_image(image: TensorLike, batches: bool = True) -> Tensor:
    """One image, or a batch of them. A tensor of unknown rank has to be one image."""
    image = convert_to_tensor(image, name="image")
    sizes = image.static.shape
    if sizes is None:
        return ensure_shape(image, [None] * 3)
    if len(sizes) not in ((3, 4) if batches else (3,)):
        wanted = "have either 3 or 4 dimensions" if batches else "be three-dimensional"
        hint = " An image must be at least three-dimensional." * (len(sizes) < 3)
        raise ValueError(f"'image' must {wanted}. Its shape is {image.shape}.{hint}")
    if 0 in sizes[-3:]:
        raise ValueError(f"But for the batch, all dims of 'image.shape' must be > 0: {image.shape}")
    return image


def rank_of(image: Tensor) -> int:
    """The rank of what `as_image` returned."""
    return len(image.shape)


def height_and_width(image: Tensor) -> tuple[Any, Any]:
    """The two sizes, each an int if it is known while building, and else a tensor."""
    known = image.shape.as_list()
    height, width = (shape(image)[axis] if known[axis] is None else known[axis] for axis in (-3, -2))
    return height, width


def plain(size: Any) -> Any:
    """A tensor as it is, and a Dimension or a NumPy integer as an int."""
    return size if is_tensor(size) or isinstance(size, float | np.floating) else int(size)


def requiring(image: Tensor, conditions: dict[str, Any]) -> Tensor:
    """`image`, once each condition holds. A key is the message: of a ValueError now, or of a failed run."""
    checks = []
    for message, holds in conditions.items():
        if is_tensor(holds):
            checks.append(Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    return with_dependencies(checks, image) if checks else image
