"""Rules for trigonometry, special functions and tests for NaN."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from graphlift.lowering.registry import Array, Namespace, rule
from graphlift.lowering.rules.math.elementwise import from_namespace

_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
from_namespace({name.title(): name for name in _TRIGONOMETRIC if name != "tanh"})
from_namespace({f"A{name}": f"arc{name}" for name in (*_TRIGONOMETRIC, "tan2") if name != "cosh"})
from_namespace({"Log1p": "log1p", "Expm1": "expm1", "Rint": "rint", "Cross": "cross"})
from_namespace({"IsNan": "isnan", "IsInf": "isinf", "IsFinite": "isfinite"})


def _acosh_by_logarithm(xp: Namespace, x: Array) -> Array:
    """JAX's derivative has the wrong sign for complex numbers to the left of the imaginary axis."""
    return xp.log(x + xp.sqrt(x + 1) * xp.sqrt(x - 1)) if x.dtype.kind == "c" else xp.arccosh(x)


@rule("Acosh", folds=True, surrogate=_acosh_by_logarithm)
def acosh(xp: Namespace, x: Array) -> Array:
    return xp.arccosh(x)


def _is_whole(x: Array) -> Array:
    return x == jnp.floor(x)


def _digamma(x: Array) -> Array:
    return jnp.where((x <= 0) & _is_whole(x), jnp.inf, lax.digamma(x))


@jax.custom_jvp
def _zeta(x: Array, q: Array) -> Array:
    return lax.zeta(x, q)


_zeta.defjvps(None, lambda dq, _, x, q: -x * _zeta(x + 1, q) * dq)


def _gamma_share(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, x: jnp.where(a > 0, function(a, x), jnp.nan)


def _beta_share(a: Array, b: Array, x: Array) -> Array:
    # In float32 the difference of log-gammas costs JAX's version three digits that TensorFlow's keeps.
    share = lax.betainc(*(operand.astype("float64") for operand in (a, b, x))).astype(x.dtype)
    return jnp.where((a > 0) & (b > 0), share, jnp.nan)


_BROADCASTING: dict[str, Callable[..., Array]] = {
    "Erf": lax.erf,
    "Erfc": lax.erfc,
    "Lgamma": lax.lgamma,
    "Digamma": _digamma,
    "BesselI0e": lax.bessel_i0e,
    "BesselI1e": lax.bessel_i1e,
    "Igamma": _gamma_share(lax.igamma),
    "Igammac": _gamma_share(lax.igammac),
    "Zeta": _zeta,
    "Polygamma": lax.polygamma,
    "Betainc": _beta_share,
}


def _broadcasting(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: function(*jnp.broadcast_arrays(*operands))


for _op_type, _function in _BROADCASTING.items():
    rule(_op_type)(_broadcasting(_function))


@rule("NextAfter", folds=True, surrogate=lambda xp, x1, x2: x1 + xp.zeros_like(x2))
def next_after(xp: Namespace, x1: Array, x2: Array) -> Array:
    return xp.nextafter(x1, x2)


@rule("Xlogy", folds=True)
def xlogy(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where(x == 0, 0, x * xp.log(xp.where(x == 0, 1, y)))


@rule("Xdivy", folds=True)
def xdivy(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where(x == 0, 0, x / xp.where(x == 0, 1, y))


@rule("MulNoNan", folds=True, surrogate=lambda xp, x, y: x * y)
def multiply_no_nan(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where(y == 0, 0, x * y)
