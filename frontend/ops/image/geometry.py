"""Cropping, padding, flipping and turning images."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import ordering, slicing
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.control.cond import cond, switch_case
from graphlift.frontend.ops.image.operands import as_image, height_and_width, plain, rank_of, requiring
from graphlift.frontend.ops.math.elementwise import maximum, minimum
from graphlift.frontend.ops.math.reductions import reduce_all
from graphlift.frontend.ops.random import random_uniform

_ROWS, _COLUMNS = -3, -2


def _sized(result: Tensor, image: Tensor, height: Any, width: Any) -> Tensor:
    """`result`, which is known to be like `image` but for its height and width."""
    *batch, _, _, channels = image.shape.as_list()
    result.set_shape([*batch, *(None if is_tensor(n) else n for n in (height, width)), channels])
    return result


def _clamped(size: Any) -> Any:
    """A negative tensor is for the check to report, by name, and not for the op that takes it."""
    return maximum(size, 0) if is_tensor(size) else size


def _crop(image: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    batch = rank_of(image) - 3
    window = slicing.slice(
        image, [0] * batch + [_clamped(top), _clamped(left), 0], [-1] * batch + [height, width, -1]
    )
    return _sized(window, image, height, width)


def _pad(image: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    rows, columns = height_and_width(image)
    conditions = {
        "offset_height must be >= 0": top >= 0,
        "offset_width must be >= 0": left >= 0,
        "height must be <= target - offset": height - top - rows >= 0,
        "width must be <= target - offset": width - left - columns >= 0,
    }
    top, left = _clamped(top), _clamped(left)
    bottom, right = _clamped(height - top - rows), _clamped(width - left - columns)
    margins = [[0, 0]] * (rank_of(image) - 3) + [[top, bottom], [left, right], [0, 0]]
    return _sized(pad(requiring(image, conditions), margins), image, height, width)


def positive_target(height: Any, width: Any) -> dict[str, Any]:
    """The conditions on a target size, for `requiring`."""
    return {"target_height must be > 0.": height > 0, "target_width must be > 0.": width > 0}


def crop_to_bounding_box(
    image: TensorLike, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The window of the target size whose top left corner is at the offsets."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        image = as_image(image)
        top, left, height, width = map(plain, (offset_height, offset_width, target_height, target_width))
        rows, columns = height_and_width(image)
        conditions = positive_target(height, width) | {
            "offset_height must be >= 0.": top >= 0,
            "offset_width must be >= 0.": left >= 0,
            "height must be >= target + offset.": rows >= top + height,
            "width must be >= target + offset.": columns >= left + width,
        }
        return _crop(requiring(image, conditions), top, left, height, width)


def pad_to_bounding_box(
    image: TensorLike, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offsets."""
    with name_scope(None, "pad_to_bounding_box", [image]):
        return _pad(as_image(image), *map(plain, (offset_height, offset_width, target_height, target_width)))


def resize_image_with_crop_or_pad(image: TensorLike, target_height: Any, target_width: Any) -> Tensor:
    """The image centred in the target size, by cutting its edges off or adding zeros around it."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        target = plain(target_height), plain(target_width)
        image = requiring(as_image(image), positive_target(*target))
        have = height_and_width(image)
        kept = [minimum(a, b) if is_tensor(a) or is_tensor(b) else min(a, b) for a, b in zip(have, target)]
        cut, (top, left) = ([(a - b) // 2 for a, b in zip(sizes, kept)] for sizes in (have, target))
        return _pad(_crop(image, *cut, *kept), top, left, *target)


def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    """The middle of the image: at least this fraction of its height and of its width."""
    with name_scope(None, "central_crop", [image]):
        if not 0 < central_fraction <= 1:
            raise ValueError("central_fraction must be within (0, 1]")
        if central_fraction == 1:
            return convert_to_tensor(image, name="image")

        def margin(size: Any) -> Any:
            real = cast(size, dtypes.float64) if is_tensor(size) else size
            half = (real - real * central_fraction) / 2
            return cast(half, dtypes.int32) if is_tensor(half) else int(half)

        image = as_image(image)
        rows, columns = height_and_width(image)
        top, left = margin(rows), margin(columns)
        return _crop(image, top, left, rows - 2 * top, columns - 2 * left)


def random_crop(
    value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    """A window of shape `size` from any tensor, at a place drawn evenly from all that fit."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        value, size = convert_to_tensor(value, name="value"), convert_to_tensor(size, dtypes.int32, "size")
        room = shape(value) - size
        fits = Assert(reduce_all(room >= 0), ["Need value.shape >= size, got ", shape(value), size])
        draws = random_uniform(shape(size), 0, dtypes.int32.max, dtypes.int32, seed)
        return slicing.slice(with_dependencies([fits], value), draws % maximum(room + 1, 1), size, scope)


def _flip(image: Tensor, axis: int) -> Tensor:
    return ordering.reverse(image, [rank_of(image) + axis])


def flip_left_right(image: TensorLike) -> Tensor:
    """The image with its columns reversed."""
    with name_scope(None, "flip_left_right", [image]):
        return _flip(as_image(image), _COLUMNS)


def flip_up_down(image: TensorLike) -> Tensor:
    """The image with its rows reversed."""
    with name_scope(None, "flip_up_down", [image]):
        return _flip(as_image(image), _ROWS)


def _flip_by_chance(image: TensorLike, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        picture = as_image(image)
        if rank_of(picture) == 3:
            return cond(random_uniform([], seed=seed) < 0.5, lambda: _flip(picture, axis), lambda: picture)
        heads = random_uniform(shape(picture)[:1], seed=seed) < 0.5
        return where_v2(reshape(heads, [-1, 1, 1, 1]), _flip(picture, axis), picture)


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Each image with its columns reversed, at even odds."""
    return _flip_by_chance(image, _COLUMNS, seed, "random_flip_left_right")


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """Each image with its rows reversed, at even odds."""
    return _flip_by_chance(image, _ROWS, seed, "random_flip_up_down")


def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    """The image with rows and columns exchanged."""
    with name_scope(name, "transpose", [image]):
        image = as_image(image)
        return ordering.transpose(image, [1, 0, 2] if rank_of(image) == 3 else [0, 2, 1, 3], name)


def _turned(image: Tensor, turns: int) -> Tensor:
    if turns in (1, 2):
        image = _flip(image, _COLUMNS)
    if turns in (2, 3):
        image = _flip(image, _ROWS)
    return transpose(image) if turns % 2 else image


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Tensor:
    """The image after `k` quarter turns, anticlockwise."""
    with name_scope(name, "rot90", [image, k]):
        image, turns = as_image(image), convert_to_tensor(k, dtypes.int32, "k")
        turns.shape.assert_has_rank(0)
        if not is_tensor(k):
            return _turned(image, int(constant_value(turns)) % 4)
        return switch_case(turns % 4, [functools.partial(_turned, image, n) for n in range(4)])
