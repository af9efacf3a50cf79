"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import roll
from graphlift.frontend.ops.array.shaping import rank, shape
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import maximum

SUFFIXES = {1: "", 2: "2D", 3: "3D"}
"""What follows the name of a transform over this many axes."""


def _signal_shape(count: int, input: Operand) -> Shape:
    return shapes.with_rank_at_least(input.shape, count, f"the input must have rank at least {count}")


def _complex(kind: str, count: int, doc: str) -> Callable[..., Tensor]:
    build = define(
        f"{kind}{SUFFIXES[count]}(input: Tcomplex) -> Tcomplex",
        shape=functools.partial(_signal_shape, count),
        types={"Tcomplex": dtypes.COMPLEX},
        linear=True,
    )

    def function(input: TensorLike, name: str | None = None) -> Tensor:
        return build(convert_to_tensor(input, preferred_dtype=dtypes.complex64), name=name)

    function.__doc__ = f"{doc} over the last {count} axes."
    return function


def _real_shape(count: int, inverse: bool, input: Operand, fft_length: Operand) -> Shape:
    given = _signal_shape(count, input)
    problem = f"fft_length must have shape [{count}]"
    (entries,) = shapes.with_rank(fft_length.shape, 1, f"{problem}, so it must have rank 1")
    if entries not in (None, count):
        raise ValueError(f"Dimension must be {count} but is {entries}: {problem}")
    *lengths, last = shapes.with_rank(shapes.sizes_from(fft_length), count)
    if last and not inverse:
        last = last // 2 + 1
    return shapes.join(given and given[:-count], (*lengths, last))


def _real(count: int, inverse: bool, doc: str) -> Callable[..., Tensor]:
    kind, source, target = ("IRFFT", "complex64", "float32") if inverse else ("RFFT", "float32", "complex64")
    build = define(
        f"{kind}{SUFFIXES[count]}(input: {source}, fft_length: int32) -> {target}",
        shape=functools.partial(_real_shape, count, inverse),
        constant=["fft_length"],
        linear=True,
    )

    def function(input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None) -> Tensor:
        with name_scope(name, build.definition.type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, dtypes.as_dtype(source))
            if fft_length is None:
                fft_length = shape(x)[-count:]
                if inverse:
                    fft_length = concat([fft_length[:-1], 2 * maximum(fft_length[-1:] - 1, 0)], 0)
            return build(x, fft_length, name=scope)

    function.__doc__ = f"{doc} over the last {count} axes, which are cut or padded to suit `fft_length`."
    return function


fft, fft2d, fft3d = (_complex("FFT", count, "The transform") for count in SUFFIXES)
ifft, ifft2d, ifft3d = (_complex("IFFT", count, "The inverse transform") for count in SUFFIXES)
rfft, rfft2d, rfft3d = (_real(count, False, "The unique half of a real transform") for count in SUFFIXES)
irfft, irfft2d, irfft3d = (_real(count, True, "The real signal of half a spectrum") for count in SUFFIXES)


def _shifted(x: TensorLike, axes: Any, direction: int) -> Tensor:
    x = convert_to_tensor(x)
    axes = sequences.range(rank(x)) if axes is None else convert_to_tensor(axes, dtypes.int32)
    return roll(x, direction * (gather(shape(x), axes % rank(x)) // 2), axes)


def fftshift(x: TensorLike, axes: Any = None, name: str | None = None) -> Tensor:
    """A spectrum with its zero frequency moved to the middle of `axes`, by default all."""
    with name_scope(name, "fftshift", [x]):
        return _shifted(x, axes, 1)


def ifftshift(x: TensorLike, axes: Any = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    with name_scope(name, "ifftshift", [x]):
        return _shifted(x, axes, -1)
