"""Elementwise arithmetic, comparisons and logic, and the operators that build them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import FLOAT, INEXACT, NUMBER, REAL, DType
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_alike, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, broadcast_shape, same_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.basic import cast, identity

Types = Collection[DType]
_BOOL = (dtypes.bool,)


def unary(
    op_type: str, types: Types, doc: str, result: str = "T", keeps_zero: bool = False, **fields: Any
) -> Callable[..., Any]:
    """Define an op of one operand, and return its function. If it keeps zeros, it takes SparseTensors."""
    build = define(f"{op_type}(x: T) -> {result}", shape=same_shape, types={"T": types}, **fields)

    def function(x: TensorLike, name: str | None = None) -> Any:
        if keeps_zero and isinstance(x, SparseTensor):
            return SparseTensor(x.indices, build(x.values, name=name), x.dense_shape)
        return build(x, name=name)

    function.__name__, function.__doc__ = op_type, doc
    return function


def binary(op_type: str, types: Types, doc: str, result: str = "T", **fields: Any) -> Callable[..., Tensor]:
    """Define an op of two operands that broadcast, and return its function."""
    build = define(f"{op_type}(x: T, y: T) -> {result}", shape=broadcast_shape, types={"T": types}, **fields)

    def function(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
        return build(x, y, name=name)

    function.__name__, function.__doc__ = op_type, doc
    return function


SqrtGrad, RsqrtGrad, ReciprocalGrad, ExpGrad, TanhGrad, SigmoidGrad = (
    define(f"{op_type}Grad(y: T, dy: T) -> T", shape=broadcast_shape, types={"T": INEXACT}, linear=["dy"])
    for op_type in ("Sqrt", "Rsqrt", "Reciprocal", "Exp", "Tanh", "Sigmoid")
)


def _from_output(build: OpBuilder) -> Callable[..., Any]:
    """A gradient that `build` computes from the op's output."""
    return lambda op, gradient: build(op.outputs[0], gradient)


def _add_n_shape(inputs: list[Operand]) -> Shape:
    return shapes.merge(
        *(x.shape for x in inputs), problem="Inputs to AddN must have the same size and shape"
    )


def _add_n_gradient(op: Operation, gradient: Any) -> list[Any]:
    return [gradient] * len(op.inputs)


_ADDABLE = (*NUMBER, dtypes.string)
_COMPARABLE = (*_ADDABLE, *dtypes.QUANTIZED, dtypes.bool)

add = binary("Add", _ADDABLE, "x + y; strings are joined.", known=np.add, linear=True)
add_v2 = binary("AddV2", NUMBER, "x + y.", known=np.add, linear=True, rule="Add")
subtract = binary("Sub", NUMBER, "x - y.", known=np.subtract, linear=True)
multiply = binary("Mul", NUMBER, "x * y.", known=np.multiply, linear=["x", "y"])
realdiv = binary("RealDiv", NUMBER, "x / y, of floating-point numbers.", known=np.true_divide, linear=["x"])
floor_div = binary("FloorDiv", REAL, "x / y, rounded down.", known=np.floor_divide, gradient=None)
floormod = binary("FloorMod", REAL, "The remainder of x / y, with the sign of y.", known=np.mod)
truncatediv = binary("TruncateDiv", REAL, "x / y, rounded towards zero for integers.", gradient=None)
truncatemod = binary("TruncateMod", REAL, "The remainder of x / y, with the sign of x.", gradient=None)
div_no_nan = binary("DivNoNan", INEXACT, "x / y, but 0 where y is 0.", linear=["x"])
pow = binary("Pow", NUMBER, "x to the power y.", known=np.power)
_TO_X = "of x and y; x, if either is NaN. At a tie the gradient goes to x."
maximum = binary("Maximum", REAL, f"The larger {_TO_X}", known=lambda x, y: np.where(x < y, y, x))
minimum = binary("Minimum", REAL, f"The smaller {_TO_X}", known=lambda x, y: np.where(x > y, y, x))
squared_difference = binary("SquaredDifference", NUMBER, "The square of x - y.")

equal = binary("Equal", _COMPARABLE, "x == y.", "bool", known=np.equal)
not_equal = binary("NotEqual", _COMPARABLE, "x != y.", "bool", known=np.not_equal)
less = binary("Less", REAL, "x < y.", "bool", known=np.less)
less_equal = binary("LessEqual", REAL, "x <= y.", "bool", known=np.less_equal)
greater = binary("Greater", REAL, "x > y.", "bool", known=np.greater)
greater_equal = binary("GreaterEqual", REAL, "x >= y.", "bool", known=np.greater_equal)
logical_and = binary("LogicalAnd", _BOOL, "x and y.", known=np.logical_and)
logical_or = binary("LogicalOr", _BOOL, "x or y.", known=np.logical_or)
logical_not = unary("LogicalNot", _BOOL, "not x.", known=np.logical_not)

negative = unary("Neg", NUMBER, "-x.", keeps_zero=True, known=np.negative, linear=True)
sign = unary("Sign", NUMBER, "-1, 0 or 1; 0 for NaN; for a complex number, x / |x|.", keeps_zero=True)
square = unary("Square", NUMBER, "x * x.", keeps_zero=True)
sqrt = unary("Sqrt", INEXACT, "The square root.", keeps_zero=True, gradient=_from_output(SqrtGrad))
rsqrt = unary("Rsqrt", INEXACT, "1 / sqrt(x).", gradient=_from_output(RsqrtGrad))
reciprocal = unary("Reciprocal", INEXACT, "1 / x.", gradient=_from_output(ReciprocalGrad))
exp = unary("Exp", INEXACT, "e to the power x.", gradient=_from_output(ExpGrad))
log = unary("Log", INEXACT, "The natural logarithm.")
tanh = unary("Tanh", INEXACT, "The hyperbolic tangent.", keeps_zero=True, gradient=_from_output(TanhGrad))
sigmoid = unary("Sigmoid", INEXACT, "1 / (1 + exp(-x)).", gradient=_from_output(SigmoidGrad))
floor = unary("Floor", FLOAT, "x rounded down.", known=np.floor, gradient=None)
ceil = unary("Ceil", FLOAT, "x rounded up.", known=np.ceil, gradient=None)
round = unary("Round", REAL, "The nearest integer; the even one at a tie.", gradient=None)

_abs = unary("Abs", REAL, "|x|.", keeps_zero=True, known=np.abs)
ComplexAbs = define("ComplexAbs(x: T, *, Tout: dtype) -> Tout", shape=same_shape, types={"T": dtypes.COMPLEX})
AddN = define("AddN(inputs: N * T) -> T", shape=_add_n_shape, types={"T": NUMBER}, gradient=_add_n_gradient)


def abs(x: TensorLike, name: str | None = None) -> Any:
    """|x|, which is real for a complex x."""
    with name_scope(name, "Abs", [x]) as scope:
        if isinstance(x, SparseTensor):
            return SparseTensor(x.indices, abs(x.values, scope), x.dense_shape)
        x = convert_to_tensor(x, name="x")
        return ComplexAbs(x, Tout=x.dtype.real_dtype, name=scope) if x.dtype.is_complex else _abs(x, scope)


def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError(
            "inputs must be a list of at least one Tensor/IndexedSlices with the same dtype and shape"
        )
    if len(inputs) == 1:
        only = convert_to_tensor(inputs[0])
        return identity(only, name) if name else only
    return AddN(inputs, name=name)


def _pair(x: TensorLike, y: TensorLike) -> list[Tensor]:
    x, y = convert_alike(x, y)
    if x.dtype.base_dtype is not y.dtype.base_dtype:
        raise TypeError(f"x and y must have the same dtype, got {x.dtype!r} != {y.dtype!r}")
    return [x, y]


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y. Integers of up to 16 bits become float32 first, and wider ones float64."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = _pair(x, y)
        if x.dtype.is_integer:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x, y = cast(x, dtype), cast(y, dtype)
        return realdiv(x, y, scope)


divide = truediv


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y as in Python 2: integers are rounded down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = _pair(x, y)
        return (realdiv if x.dtype.is_inexact else floor_div)(x, y, scope)


def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y, rounded down."""
    return floor_div(x, y, name or "floordiv")


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """Whether just one of x and y is true."""
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name)


def _plus(x: TensorLike, y: TensorLike) -> Tensor:
    is_text = any(getattr(side, "dtype", None) in (dtypes.string, dtypes.string_ref) for side in (x, y))
    return (add if is_text else add_v2)(x, y, "add")


def _named(function: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    return lambda x, y: function(x, y, name)


_NAMED_AFTER_THE_OPERATOR = {
    "sub": subtract,
    "mul": multiply,
    "div": div,
    "truediv": truediv,
    "floordiv": floordiv,
    "mod": floormod,
    "pow": pow,
    "and": logical_and,
    "or": logical_or,
    "xor": logical_xor,
}
BUILDERS.update({name: _named(function, name) for name, function in _NAMED_AFTER_THE_OPERATOR.items()})
BUILDERS.update(add=_plus, neg=negative, abs=abs, invert=logical_not)
BUILDERS.update(lt=less, le=less_equal, gt=greater, ge=greater_equal)
