"""Rules for elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, Check, Namespace, rule


def from_namespace(table: dict[str, str]) -> None:
    """Register ops that are the function of the given name in both NumPy and `jax.numpy`."""
    for op_type, name in table.items():
        rule(op_type, folds=True)(functools.partial(_call_named, name))


def _call_named(name: str, xp: Namespace, *operands: Array) -> Array:
    return getattr(xp, name)(*operands)


from_namespace(
    {
        "Add": "add",
        "Sub": "subtract",
        "Mul": "multiply",
        "Equal": "equal",
        "NotEqual": "not_equal",
        "Less": "less",
        "LessEqual": "less_equal",
        "Greater": "greater",
        "GreaterEqual": "greater_equal",
        "LogicalAnd": "logical_and",
        "LogicalOr": "logical_or",
        "LogicalNot": "logical_not",
        "Neg": "negative",
        "Square": "square",
        "Sqrt": "sqrt",
        "Reciprocal": "reciprocal",
        "Exp": "exp",
        "Log": "log",
        "Tanh": "tanh",
        "Floor": "floor",
        "Ceil": "ceil",
        "Round": "round",
        "ComplexAbs": "abs",
    }
)


def _is_integer(x: Array) -> bool:
    return x.dtype.kind in "iuO"


def _divisor(x: Array, y: Array, check: Check) -> Array:
    if y.dtype.kind in "iu" and 0 not in x.shape:
        check((y != 0).all(), "Integer division by zero")
    return y


def quotient(xp: Namespace, x: Array, y: Array, may_be_constant: bool = False) -> Array:
    """x / y, correctly rounded.

    XLA multiplies by the reciprocal of a divisor that is constant or broadcast, after which 49 / 49 is below
    1. A divisor that seems to depend on both sides is left alone.
    """
    if xp is np or (x.shape == y.shape and not may_be_constant and not isinstance(y, np.ndarray)):
        return xp.divide(x, y)
    total = jnp.add(x, y)  # Where this is NaN, so is the quotient.
    return x / jnp.where(jnp.isnan(total), total, y)


@rule("FloorDiv", folds=True)
def floor_div(xp: Namespace, x: Array, y: Array, *, check: Check) -> Array:
    # For floats this is not Python's `//`, which rounds the exact quotient: 1 // 0.1 is 10 here.
    return xp.floor_divide(x, _divisor(x, y, check)) if _is_integer(x) else xp.floor(quotient(xp, x, y))


@rule("FloorMod", folds=True)
def floor_mod(xp: Namespace, x: Array, y: Array, *, check: Check) -> Array:
    return xp.mod(x, _divisor(x, y, check))


@rule("TruncateMod", folds=True)
def truncate_mod(xp: Namespace, x: Array, y: Array, *, check: Check) -> Array:
    return xp.fmod(x, _divisor(x, y, check))


@rule("RealDiv", "TruncateDiv", folds=True, surrogate=lambda xp, x, y: xp.divide(x, y))
def divide(xp: Namespace, x: Array, y: Array, *, check: Check, op: Operation | None = None) -> Array:
    if _is_integer(x):
        return (x - truncate_mod(xp, x, y, check=check)) // y
    # TensorFlow's optimizer, like XLA, multiplies by the reciprocal of a constant of the graph.
    is_constant = op is not None and op.inputs[1].static.value is not None
    return xp.divide(x, y) if is_constant else quotient(xp, x, y)


@rule("DivNoNan", folds=True)
def div_no_nan(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where(y == 0, 0, quotient(xp, x, xp.where(y == 0, 1, y)))


@jax.custom_jvp
def _power(x: Array, y: Array) -> Array:
    z = jnp.power(x, y)
    # XLA gives NaN for zero to a power that has an imaginary part.
    return jnp.where((x == 0) & (y.real > 0), 0, z) if jnp.iscomplexobj(z) else z


def _log_or_zero(x: Array) -> Array:
    return jnp.log(jnp.where(x != 0 if jnp.iscomplexobj(x) else x > 0, x, 1))


_power.defjvps(lambda dx, _, x, y: dx * y * _power(x, y - 1), lambda dy, z, x, _: dy * z * _log_or_zero(x))


@rule("Pow", folds=True)
def power(xp: Namespace, x: Array, y: Array, *, check: Check) -> Array:
    if _is_integer(x):
        check((y >= 0).all(), "Integers to negative integer powers are not allowed")
        return xp.power(x, y)
    if xp is np:
        return np.power(x, y)
    if isinstance(y, np.ndarray) and y.ndim == 0 and y.item() in (1, 2, 3, 4):
        return jax.lax.integer_pow(x, int(y.real))  # A few products are much faster than the general power.
    return _power(*jnp.broadcast_arrays(x, y))


# A NaN in x comes through these two, and one in y does not: `tf.maximum(0.0, nan)` is 0.
@rule("Maximum", folds=True, surrogate=lambda xp, x, y: xp.where(x >= y, x, y))
def maximum(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.maximum(x, y) if _is_integer(x) else xp.where(x < y, y, x)


@rule("Minimum", folds=True, surrogate=lambda xp, x, y: xp.where(x <= y, x, y))
def minimum(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.minimum(x, y) if _is_integer(x) else xp.where(x > y, y, x)


@rule("Sign", folds=True)
def sign(xp: Namespace, x: Array) -> Array:
    return xp.sign(x) if _is_integer(x) or x.dtype.kind == "c" else xp.where(xp.isnan(x), 0, xp.sign(x))


@rule("Abs", folds=True, surrogate=lambda xp, x: x * sign(xp, x))
def absolute(xp: Namespace, x: Array) -> Array:
    return xp.abs(x)


@rule("SquaredDifference", folds=True)
def squared_difference(xp: Namespace, x: Array, y: Array) -> Array:
    difference = xp.subtract(x, y)
    return xp.conj(difference) * difference


@rule("Rsqrt", folds=True)
def rsqrt(xp: Namespace, x: Array) -> Array:
    return 1 / np.sqrt(x) if xp is np else jax.lax.rsqrt(x)


@rule("Sigmoid", folds=True)
def sigmoid(xp: Namespace, x: Array) -> Array:
    return 1 / (1 + np.exp(-x)) if xp is np else jax.lax.logistic(x)


@rule("AddN", folds=True)
def add_n(xp: Namespace, inputs: list[Array]) -> Array:
    return functools.reduce(operator.add, inputs)


def _gradient_from_output(op_type: str, slope: Callable[[Array], Array], has_pole: bool = False) -> None:
    @rule(f"{op_type}Grad", folds=True)
    def gradient(xp: Namespace, y: Array, dy: Array) -> Array:
        if has_pole:  # Where no gradient comes in, none goes out, although the slope is infinite.
            y = xp.where((dy == 0) & ~xp.isfinite(slope(y)), 1, y)
        return dy * xp.conj(slope(y))


_gradient_from_output("Exp", lambda y: y)
_gradient_from_output("Tanh", lambda y: 1 - y * y)
_gradient_from_output("Sigmoid", lambda y: y * (1 - y))
_gradient_from_output("Sqrt", lambda y: 0.5 / y, has_pole=True)
_gradient_from_output("Rsqrt", lambda y: -0.5 * y * y * y, has_pole=True)
_gradient_from_output("Reciprocal", lambda y: -y * y, has_pole=True)
