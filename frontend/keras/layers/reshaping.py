"""Layers that move, repeat, pad or crop entries, and those that merge several inputs."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from graphlift.frontend.keras import backend, windows
from graphlift.frontend.keras.layer import Layer
from graphlift.frontend.keras.layers.windowed import Spatial, for_each_rank
from graphlift.frontend.keras.state import image_data_format
from graphlift.frontend.layers import core
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.array.shaping import ones_like, reshape, shape
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.nn.normalization import l2_normalize


class Flatten(core.Flatten, Layer):
    """Merges all axes but the first, with the channels last."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format or image_data_format(), **kwargs)


class Reshape(Layer):
    """Gives each example `target_shape`, of which one size may be -1."""

    def __init__(self, target_shape: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_shape = tuple(target_shape)

    def call(self, inputs: Any) -> Any:
        sizes, count = list(self.target_shape), inputs.shape[1:].num_elements()
        if count is not None and all(isinstance(size, int) for size in sizes):
            sizes = [count // max(-math.prod(sizes), 1) if size == -1 else size for size in sizes]
            if math.prod(sizes) != count:
                raise ValueError(
                    f"total size of new array must be unchanged: {inputs.shape}, {self.target_shape}"
                )
        return reshape(inputs, [shape(inputs)[0], *sizes])


class Permute(Layer):
    """Puts the axes after the batch's, which are counted from 1, in the order `dims`."""

    def __init__(self, dims: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dims = tuple(dims)
        if sorted(self.dims) != list(range(1, len(self.dims) + 1)):
            raise ValueError(f"Invalid permutation `dims` for Permute Layer: {dims}. Count from 1.")

    def call(self, inputs: Any) -> Any:
        return transpose(inputs, [0, *self.dims])


class RepeatVector(Layer):
    """Makes each vector a sequence of `n` equal steps."""

    def __init__(self, n: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n = n

    def call(self, inputs: Any) -> Any:
        return backend.repeat(inputs, self.n)


def _margins(given: Any, rank: int) -> list[Any]:
    """(before, after) for each axis, from one number, one for each axis, or pairs."""
    each = [given] * rank if rank == 1 or np.isscalar(given) else given
    if len(each) != rank:
        raise ValueError(f"Expected a number or {rank} entries, but found: {given}")
    return [np.broadcast_to(entry, 2).tolist() for entry in each]


class _ZeroPadding(Spatial):
    """Adds margins of zeros."""

    def __init__(self, padding: Any = 1, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.padding = padding

    def call(self, inputs: Any) -> Any:
        margins = dict(zip(self._axes, _margins(self.padding, self.rank)))
        return pad(inputs, [margins.get(axis, [0, 0]) for axis in range(self.rank + 2)])


class _Cropping(Spatial):
    """Cuts off margins: by default none of an image, and one entry otherwise."""

    def __init__(self, cropping: Any = None, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.cropping = self.rank % 2 if cropping is None else cropping

    def call(self, inputs: Any) -> Any:
        kept = [slice(before, -after or None) for before, after in _margins(self.cropping, self.rank)]
        return inputs[(*[slice(None)] * self._axes[0], *kept)]


class _UpSampling(Spatial):
    """Enlarges by whole factors, by repeating entries or, for images, bilinearly."""

    def __init__(
        self, size: Any = 2, data_format: Any = None, interpolation: str = "nearest", **kwargs: Any
    ) -> None:
        super().__init__(data_format, **kwargs)
        if interpolation != "nearest" and (interpolation, self.rank) != ("bilinear", 2):
            raise ValueError('`interpolation` argument should be "nearest", or "bilinear" for images.')
        self.size, self.interpolation = tuple(np.broadcast_to(size, self.rank).tolist()), interpolation

    def call(self, inputs: Any) -> Any:
        return windows.enlarged(inputs, self.size, self.data_format, self.interpolation)


ZeroPadding1D, ZeroPadding2D, ZeroPadding3D = for_each_rank("ZeroPadding{}D", _ZeroPadding)
Cropping1D, Cropping2D, Cropping3D = for_each_rank("Cropping{}D", _Cropping)
UpSampling1D, UpSampling2D, UpSampling3D = for_each_rank("UpSampling{}D", _UpSampling)


class _Merge(Layer):
    """Combines a list of tensors. One of a lower rank gets new axes after the batch's."""

    _combine: Any
    _count: int | None = None

    def _listed(self, inputs: Any) -> list[Any]:
        if not isinstance(inputs, list | tuple) or len(inputs) < 2 or self._count not in (None, len(inputs)):
            raise ValueError(
                f"{type(self).__name__} should be called on a list of {self._count or 'at least 2'} inputs."
            )
        return list(inputs)

    def call(self, inputs: Any) -> Any:
        rank = max(x.shape.ndims or 0 for x in self._listed(inputs))
        spread = [
            x[(slice(None), *[None] * (rank - len(x.shape)))] if 0 < (x.shape.ndims or 0) < rank else x
            for x in inputs
        ]
        return functools.reduce(type(self)._combine, spread)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [each for each in mask or () if each is not None]
        return functools.reduce(elementwise.logical_and, masks) if masks else None


Add, Subtract, Multiply, Maximum, Minimum = (
    type(
        name,
        (_Merge,),
        {"_combine": getattr(elementwise, name.lower()), "_count": 2 if name == "Subtract" else None},
    )
    for name in ("Add", "Subtract", "Multiply", "Maximum", "Minimum")
)


class Average(_Merge):
    """The mean of a list of tensors."""

    _combine = elementwise.add

    def call(self, inputs: Any) -> Any:
        return super().call(inputs) / len(inputs)


class Concatenate(_Merge):
    """Joins a list of tensors along `axis`."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Any) -> Any:
        return backend.concatenate(self._listed(inputs), self.axis)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if all(each is None for each in mask or ()):
            return None
        whole = [
            ones_like(x[..., :1], "bool") if each is None else each[..., None]
            for x, each in zip(inputs, mask)
        ]
        return backend.all(backend.concatenate(whole, self.axis), -1)


class Dot(_Merge):
    """`backend.batch_dot` of two tensors, which with `normalize` gives cosines."""

    _count = 2

    def __init__(self, axes: Any, normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axes, self.normalize = axes, normalize

    def call(self, inputs: Any) -> Any:
        axes = [
            int(axis) % len(x.shape) for axis, x in zip(np.broadcast_to(self.axes, 2), self._listed(inputs))
        ]
        x, y = (l2_normalize(x, axis) if self.normalize else x for x, axis in zip(inputs, axes))
        return backend.batch_dot(x, y, axes)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return None


def _applied(layer: Any) -> Any:
    def apply(inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return layer(*args, **kwargs)(inputs)

    apply.__doc__ = f"Make a layer `{layer.__name__}` and call it."
    return apply


add, subtract, multiply, maximum, minimum, average, concatenate, dot = map(
    _applied, (Add, Subtract, Multiply, Maximum, Minimum, Average, Concatenate, Dot)
)
