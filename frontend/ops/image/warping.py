"""`contrib.image` and `contrib.resampler`: images read at other places than their pixels."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.gradients.custom import with_gradient
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import ensure_shape, ones_like, reshape, shape, zeros_like
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.ops.basic import cast, identity, stop_gradient
from graphlift.frontend.ops.linalg.solving import matrix_inverse
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import floor, maximum, minimum, not_equal
from graphlift.frontend.ops.math.matmul import matmul
from graphlift.frontend.ops.math.special import cos, sin

# Each axis by the rank of an image: HW, HWC or NHWC.
_AS_BATCH = {2: (None, ..., None), 3: (None, ...), 4: (...,)}


def _sizes(images: Tensor) -> list[Tensor]:
    return unstack(shape(ensure_shape(images, [None] * 4)))


def _pixels(images: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """The pixels at whole coordinates, whose first axis is the batch; zeros outside an image."""
    count, height, width, depth = _sizes(images)
    inside = (y >= 0) & (y < cast(height, y.dtype)) & (x >= 0) & (x < cast(width, x.dtype))
    row, column = (cast(where_v2(inside, at, zeros_like(at)), dtypes.int32) for at in (y, x))
    found = gather(reshape(images, [count, height * width, depth]), row * width + column, batch_dims=1)
    return where_v2(inside[..., None], found, zeros_like(found))


def _blend(images: Tensor, top: Tensor, left: Tensor, down: Tensor, right: Tensor) -> Tensor:
    """Between the four pixels from `(top, left)` on, by the shares `down` and `right`."""
    between = lambda a, b, share: (1 - share[..., None]) * a + share[..., None] * b
    upper, lower = (
        between(_pixels(images, y, left), _pixels(images, y, left + 1), right) for y in (top, top + 1)
    )
    return between(upper, lower, down)


def _bilinear(images: Tensor, y: Tensor, x: Tensor) -> Tensor:
    top, left = stop_gradient(floor(y)), stop_gradient(floor(x))
    return _blend(images, top, left, cast(y - top, images.dtype), cast(x - left, images.dtype))


def _grid(height: Tensor, width: Tensor, dtype: Any) -> tuple[Tensor, Tensor]:
    return cast(sequences.range(height), dtype)[:, None], cast(sequences.range(width), dtype)


def _rows(value: TensorLike, what: str, width: int) -> Tensor:
    """A matrix of float32, from one or from a single row."""
    rows = convert_to_tensor(value, dtypes.float32, what)
    if rows.shape.rank not in (1, 2):
        raise TypeError(f"{what} should have rank 1 or 2.")
    return ensure_shape(rows if rows.shape.rank == 2 else rows[None], [None, width])


def _projected(images: Tensor, transforms: Tensor, interpolation: str, size: Any) -> Tensor:
    everyone = ones_like(images[:, :1, :1, 0], dtypes.float32)
    a0, a1, a2, b0, b1, b2, c0, c1 = (p[:, None, None] * everyone for p in unstack(transforms, axis=1))
    row, column = _grid(size[0], size[1], dtypes.float32)
    scale = c0 * column + c1 * row + 1
    y, x = (
        where_v2(not_equal(scale, 0), along / scale, -2.0)
        for along in (b0 * column + b1 * row + b2, a0 * column + a1 * row + a2)
    )
    if interpolation == "BILINEAR":
        wide = images if images.dtype.base_dtype is dtypes.float64 else cast(images, dtypes.float32)
        return cast(_bilinear(wide, y, x), images.dtype)
    # Halves are rounded away from zero.
    return _pixels(images, *(where_v2(at < 0, -floor(0.5 - at), floor(at + 0.5)) for at in (y, x)))


def transform(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: str = "NEAREST",
    output_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """Fill each pixel `(x, y)` from `((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k)`, or with zero.

    A transform is `[a0, a1, a2, b0, b1, b2, c0, c1]`, and `k = c0 x + c1 y + 1`. As in TensorFlow, the
    gradient is the inverse transform of the incoming one, which is not the exact derivative.
    """
    if (interpolation := interpolation.upper()) not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"Invalid interpolation {interpolation}. Supported types: NEAREST, BILINEAR")
    with name_scope(name, "transform", [images, transforms]):
        given, transforms = convert_to_tensor(images, name="images"), _rows(transforms, "transforms", 8)
        if given.shape.rank not in _AS_BATCH:
            raise TypeError("Images should have rank between 2 and 4.")
        batch = given[_AS_BATCH[given.shape.rank]]
        own = shape(batch)[1:3]
        size = own if output_shape is None else convert_to_tensor(output_shape, dtypes.int32, "output_shape")
        size.shape.assert_is_compatible_with([2])
        result = stop_gradient(_projected(batch, transforms, interpolation, size))

        def gradient(incoming: Tensor) -> Tensor:
            inverse = matrices_to_flat_transforms(matrix_inverse(flat_transforms_to_matrices(transforms)))
            return _projected(convert_to_tensor(incoming), inverse, interpolation, own)

        if batch.dtype.is_floating:
            (result,) = with_gradient([result], [batch], gradient)
        return result[{2: (0, ..., 0), 3: 0, 4: ...}[given.shape.rank]]


def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> Tensor:
    """The transforms that turn images about their middle, counterclockwise, by angles in radians."""
    with name_scope(name, "angles_to_projective_transforms", [angles]):
        angles = convert_to_tensor(angles, dtypes.float32, "angles")
        if angles.shape.rank not in (0, 1):
            raise TypeError("Angles should have rank 0 or 1.")
        angles = reshape(angles, [-1])
        c, s, zero, w, h = cos(angles), sin(angles), zeros_like(angles), image_width - 1, image_height - 1
        return stack([c, -s, (w - (c * w - s * h)) / 2, s, c, (h - (s * w + c * h)) / 2, zero, zero], 1)


def translations_to_projective_transforms(translations: TensorLike, name: str | None = None) -> Tensor:
    """The transforms that move images by `[dx, dy]`."""
    with name_scope(name, "translations_to_projective_transforms", [translations]):
        dx, dy = unstack(_rows(translations, "translations", 2), axis=1)
        zero, one = zeros_like(dx), ones_like(dx)
        return stack([one, zero, -dx, zero, one, -dy, zero, zero], 1)


def rotate(
    images: TensorLike, angles: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Turn images counterclockwise, all by one angle in radians or each by its own."""
    with name_scope(name, "rotate", [images, angles]):
        images = convert_to_tensor(images)
        first = int(images.shape.rank == 4)
        height, width = (cast(shape(images)[axis], dtypes.float32) for axis in (first, first + 1))
        return transform(images, angles_to_projective_transforms(angles, height, width), interpolation)


def translate(
    images: TensorLike, translations: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Move images, all by one `[dx, dy]` or each by its own."""
    with name_scope(name, "translate", [images, translations]):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def flat_transforms_to_matrices(transforms: TensorLike) -> Tensor:
    """A 3 by 3 matrix for each transform."""
    rows = reshape(transforms, [-1, 8])
    return reshape(concat([rows, ones_like(rows[:, :1])], 1), [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: TensorLike) -> Tensor:
    """The inverse of `flat_transforms_to_matrices`."""
    rows = reshape(transform_matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


def compose_transforms(*transforms: TensorLike) -> Tensor:
    """The transforms that do what the given ones do, one after another."""
    return matrices_to_flat_transforms(functools.reduce(matmul, map(flat_transforms_to_matrices, transforms)))


def dense_image_warp(image: TensorLike, flow: TensorLike, name: str = "dense_image_warp") -> Tensor:
    """Fill the pixel at `[y, x]` from `[y, x] - flow`, bilinearly. Beyond the edge, its pixels repeat."""
    with name_scope(name, values=[image, flow]):
        image, flow = convert_to_tensor(image), convert_to_tensor(flow)
        _, height, width, _ = _sizes(image)
        corners, shares = [], []
        for axis, (size, place) in enumerate(zip((height, width), _grid(height, width, flow.dtype))):
            at = place - flow[..., axis]
            corners.append(minimum(maximum(floor(at), 0), cast(size - 2, flow.dtype)))
            shares.append(minimum(maximum(cast(0, image.dtype), cast(at - corners[-1], image.dtype)), 1))
        return _blend(image, *corners, *shares)


def resampler(data: TensorLike, warp: TensorLike, name: str = "resampler") -> Tensor:
    """The values of each image at its points `[x, y]` in `warp`, bilinearly. Around an image lie zeros."""
    with name_scope(name, values=[data, warp]) as scope:
        data, warp = convert_to_tensor(data), convert_to_tensor(warp)
        y, x = warp[..., 1], warp[..., 0]
        found = _bilinear(data, y, x)
        return identity(where_v2(((y > -1) & (x > -1))[..., None], found, zeros_like(found)), scope)
