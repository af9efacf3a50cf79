"""Making complex numbers and taking them apart."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import COMPLEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import broadcast_shape, same_shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import zeros_like
from graphlift.frontend.ops.basic import cast

Complex = define(
    "Complex(real: T, imag: T, *, Tout: dtype = complex64) -> Tout",
    shape=broadcast_shape,
    types={"T": (dtypes.float32, dtypes.float64), "Tout": COMPLEX},
    linear=True,
)
Conj = define("Conj(input: T) -> T", shape=same_shape, types={"T": COMPLEX}, linear=True)


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    """The complex numbers with these parts."""
    with name_scope(name, "Complex", [real, imag]) as scope:
        real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
        wide = real.dtype.base_dtype is dtypes.float64
        return Complex(real, imag, Tout=dtypes.complex128 if wide else dtypes.complex64, name=scope)


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    """The complex conjugate. A real tensor is returned as it is."""
    x = convert_to_tensor(x, name="x")
    if x.dtype.base_dtype not in dtypes.NUMBER:
        raise TypeError(f"Expected numeric or variant tensor, got dtype {x.dtype!r}")
    return x if x.dtype.is_floating or x.dtype.is_integer else Conj(x, name=name)


def _part(op_type: str, doc: str, of_real: Callable[[Tensor], Tensor], linear: bool) -> Callable[..., Tensor]:
    build = define(
        f"{op_type}(input: T, *, Tout: dtype = float32) -> Tout",
        shape=same_shape,
        types={"T": COMPLEX},
        linear=linear,
    )

    def function(input: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, op_type, [input]) as scope:
            x = convert_to_tensor(input, name="input")
            return build(x, Tout=x.dtype.real_dtype, name=scope) if x.dtype.is_complex else of_real(x)

    function.__doc__ = doc
    return function


real = _part("Real", "The real part.", lambda x: x, linear=True)
imag = _part("Imag", "The imaginary part.", zeros_like, linear=True)
angle = _part(
    "Angle", "The argument, from -pi to pi.", lambda x: cast(x < 0, x.dtype) * math.pi, linear=False
)
