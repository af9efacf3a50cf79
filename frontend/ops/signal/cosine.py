"""Discrete cosine transforms, each by one real Fourier transform."""

from __future__ import annotations

import math

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import complex_numbers, sequences
from graphlift.frontend.ops.math.elementwise import equal, exp, rsqrt
from graphlift.frontend.ops.math.fourier import irfft, rfft
from graphlift.frontend.ops.signal.spectrograms import fitted


def _validate(type: int, n: int | None, axis: int, norm: str | None) -> None:
    if axis != -1:
        raise NotImplementedError(f"axis must be -1. Got: {axis}")
    if n is not None and n < 1:
        raise ValueError(f"n should be a positive integer or None, not {n}")
    if type not in (1, 2, 3):
        raise ValueError(f"Only Types I, II and III (I)DCT are supported, not {type}.")
    if norm not in (None, "ortho"):
        raise ValueError(f"Unknown normalization. Expected None or 'ortho', got: {norm}")
    if type == 1 and norm:
        raise ValueError("Normalization is not supported for the Type-I DCT.")


def _half_sample_transform(x: Tensor, forward: bool, orthonormal: bool) -> Tensor:
    """Type II, or backward type III: a transform of twice the length, shifted by half a sample."""
    count = shape(x)[-1]
    length, places = cast(count, x.dtype), cast(sequences.range(count), x.dtype)
    turns = exp(complex_numbers.complex(0.0, places * (math.pi / 2) / (-length if forward else length)))
    weights: TensorLike = 1.0
    if orthonormal:
        constant_term = cast(equal(places, 0), x.dtype)
        weights = rsqrt(length * (2 + (2 if forward else -1) * constant_term))
    if forward:
        return 2 * complex_numbers.real(rfft(x, [2 * count])[..., :count] * turns) * weights
    return 2 * length * irfft(cast(x * weights, turns.dtype) * turns, [2 * count])[..., :count]


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The transform of type 1, 2 or 3 of the last axis, cut or padded to `n`. It is scaled as SciPy's is."""
    _validate(type, n, axis, norm)
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, dtypes.float32)
        x = x if n is None else fitted(x, n)
        if type == 1:
            if (x.static.shape or (None,))[-1] in (0, 1):
                raise ValueError("Type-I DCT requires the dimension to be greater than one.")
            result = complex_numbers.real(rfft(concat([x, x[..., -2:0:-1]], -1)))
        else:
            result = _half_sample_transform(x, type == 2, norm == "ortho")
        result.set_shape(x.shape)
        return result


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `dct`, but for a constant factor unless `norm` is "ortho"."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
