"""Trigonometry, special functions, tests for NaN, and products that ignore a zero's partner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INEXACT
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_alike, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, broadcast_shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.elementwise import binary, exp, maximum, minimum, multiply, unary
from graphlift.frontend.ops.math.reductions import reduce_sum

_WIDE = (dtypes.float32, dtypes.float64)

sin = unary("Sin", INEXACT, "The sine.")
cos = unary("Cos", INEXACT, "The cosine.")
tan = unary("Tan", INEXACT, "The tangent.")
asin = unary("Asin", INEXACT, "The inverse sine.")
acos = unary("Acos", INEXACT, "The inverse cosine.")
atan = unary("Atan", INEXACT, "The inverse tangent.")
sinh = unary("Sinh", INEXACT, "The hyperbolic sine.")
cosh = unary("Cosh", INEXACT, "The hyperbolic cosine.")
asinh = unary("Asinh", INEXACT, "The inverse hyperbolic sine.")
acosh = unary("Acosh", INEXACT, "The inverse hyperbolic cosine.")
atanh = unary("Atanh", INEXACT, "The inverse hyperbolic tangent.")
log1p = unary("Log1p", INEXACT, "log(1 + x), accurate for small x.")
expm1 = unary("Expm1", INEXACT, "exp(x) - 1, accurate for small x.")
erf = unary("Erf", FLOAT, "The error function.", keeps_zero=True)
erfc = unary("Erfc", FLOAT, "1 - erf(x).")
lgamma = unary("Lgamma", FLOAT, "The logarithm of the gamma function's magnitude.")
digamma = unary("Digamma", FLOAT, "The derivative of `lgamma`.")
bessel_i0e = unary("BesselI0e", FLOAT, "The modified Bessel function of order 0, times exp(-|x|).")
bessel_i1e = unary("BesselI1e", FLOAT, "The modified Bessel function of order 1, times exp(-|x|).")
rint = unary("Rint", FLOAT, "The nearest integer; the even one at a tie.", gradient=None)
is_nan = unary("IsNan", FLOAT, "Whether x is NaN.", "bool")
is_inf = unary("IsInf", FLOAT, "Whether x is infinite.", "bool")
is_finite = unary("IsFinite", FLOAT, "Whether x is neither infinite nor NaN.", "bool")
xlogy = binary("Xlogy", INEXACT, "x * log(y), but 0 where x is 0.")
xdivy = binary("Xdivy", INEXACT, "x / y, but 0 where x is 0.")
multiply_no_nan = binary("MulNoNan", INEXACT, "x * y, but 0 where y is 0.")


def _betainc_shape(*operands: Operand) -> Shape:
    arrays = [x.shape for x in operands if x.shape != ()]
    return (
        shapes.merge(*arrays, problem="Shapes of the arguments that are not scalars are inconsistent")
        if arrays
        else ()
    )


def _cross_shape(a: Operand, b: Operand) -> Shape:
    shape = shapes.with_rank_at_least(shapes.merge(a.shape, b.shape), 1)
    return shape and (*shape[:-1], shapes.merge_size(shape[-1], 3, "Cross products need 3-element vectors"))


_OF_TWO: dict[str, Any] = {"shape": broadcast_shape, "types": {"T": _WIDE}}
Atan2 = define("Atan2(y: T, x: T) -> T", shape=broadcast_shape, types={"T": FLOAT})
Igamma = define("Igamma(a: T, x: T) -> T", **_OF_TWO)
Igammac = define("Igammac(a: T, x: T) -> T", **_OF_TWO)
Zeta = define("Zeta(x: T, q: T) -> T", frozen=["x"], **_OF_TWO)
Polygamma = define("Polygamma(a: T, x: T) -> T", frozen=["a"], **_OF_TWO)
NextAfter = define("NextAfter(x1: T, x2: T) -> T", **_OF_TWO)
Betainc = define(
    "Betainc(a: T, b: T, x: T) -> T", shape=_betainc_shape, types={"T": _WIDE}, frozen=["a", "b"]
)
Cross = define("Cross(a: T, b: T) -> T", shape=_cross_shape, types={"T": dtypes.REAL}, linear=["a", "b"])


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), from -pi to pi."""
    return Atan2(y, x, name=name)


def igamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The lower incomplete gamma function, regularized."""
    return Igamma(a, x, name=name)


def igammac(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """1 - igamma(a, x)."""
    return Igammac(a, x, name=name)


def zeta(x: TensorLike, q: TensorLike, name: str | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of (q + n) ** -x over n from 0."""
    return Zeta(x, q, name=name)


def polygamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The a-th derivative of `digamma`."""
    return Polygamma(a, x, name=name)


def nextafter(x1: TensorLike, x2: TensorLike, name: str | None = None) -> Tensor:
    """The floating-point number next to x1, on the side of x2."""
    return NextAfter(x1, x2, name=name)


def betainc(a: TensorLike, b: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The incomplete beta function, regularized."""
    return Betainc(a, b, x, name=name)


def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    """The cross products of the 3-vectors along the last axis."""
    return Cross(a, b, name=name)


def bessel_i0(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of order 0."""
    with name_scope(name, "bessel_i0", [x]):
        return bessel_i0e(x) * exp(elementwise.abs(x))


def bessel_i1(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of order 1."""
    with name_scope(name, "bessel_i1", [x]):
        return bessel_i1e(x) * exp(elementwise.abs(x))


def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function of the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reduce_sum(lgamma(x), -1) - lgamma(reduce_sum(x, -1))


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """log(sigmoid(x)), free of overflow."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        # Both minima give a tie to x, so the derivatives are right at 0 too, which |x| would not give.
        return elementwise.subtract(minimum(x, 0), log1p(exp(minimum(x, -x))), scope)


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """1 / x, but 0 where x is 0."""
    return elementwise.div_no_nan(1, convert_to_tensor(x), name or "reciprocal_no_nan")


def approximate_equal(
    x: TensorLike, y: TensorLike, tolerance: float = 1e-5, name: str | None = None
) -> Tensor:
    """Whether |x - y| is below `tolerance`, for tensors of one shape."""
    with name_scope(name, "ApproximateEqual", [x, y]) as scope:
        x, y = convert_alike(x, y)
        shapes.merge(x.static.shape, y.static.shape)
        return elementwise.less(abs(x - y), tolerance, scope)


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Any:
    """A Tensor or an IndexedSlices times a scalar."""
    x = x if isinstance(x, IndexedSlices) else convert_to_tensor(x)
    factor = convert_to_tensor(scalar, x.dtype, "scalar")
    if factor.static.rank != 0:
        raise ValueError(f"Only scalar multiply works, got shape {factor.shape}")
    if isinstance(x, IndexedSlices):
        return IndexedSlices(multiply(factor, x.values, name), x.indices, x.dense_shape)
    return multiply(factor, x, name)


def accumulate_n(
    inputs: Sequence[TensorLike], shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    """`add_n`, whose result is checked against `shape` and `tensor_dtype`."""
    total = elementwise.add_n(inputs, name)
    if tensor_dtype is not None and total.dtype.base_dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but input is of type {total.dtype}")
    total.set_shape(shape)
    return total


def saturate_cast(value: TensorLike, dtype: Any, name: str | None = None) -> Tensor:
    """`value` in another dtype, after clamping it to that dtype's range."""
    with name_scope(name, "saturate_cast", [value]) as scope:
        x, target = convert_to_tensor(value, name="value"), dtypes.as_dtype(dtype)
        lowest, highest = (
            (target.min, target.max) if target.is_integer else map(float, (target.min, target.max))
        )
        if float(x.dtype.min) < float(lowest):
            x = maximum(x, int(lowest) if x.dtype.is_integer else lowest)
        if float(x.dtype.max) > float(highest):
            x = minimum(x, int(highest) if x.dtype.is_integer else highest)
        return cast(x, target, scope)


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """The value at `x` of the polynomial whose coefficients run from the highest power down."""
    with name_scope(name, "polyval", [*coeffs, x]):
        x = convert_to_tensor(x, name="x")
        value = convert_to_tensor(coeffs[0]) if len(coeffs) else zeros_like(x)
        for coefficient in coeffs[1:]:
            value = value * x + coefficient
        return value
