"""Reads and edits jaxprs, alike in each supported version of JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr

Rewrite = Callable[[Any, bool], Callable[..., Any] | None]
"""Takes an equation, and whether it is in a loop or a branch. Gives a function of its operands, or None."""

_CONTROL_FLOW = ("scan", "while", "cond")


def opened(closed: Any) -> Any:
    return getattr(closed, "jaxpr", closed)


def spec_of(atom: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype, weak_type=atom.aval.weak_type)


def scan_operands(params: dict[str, Any], operands: Sequence[Any]) -> tuple[list[Any], ...]:
    """The constants, the carried values and the scanned arrays."""
    if "ft_in" in params:
        constants, carried = map(len, params["ft_in"].unpack()[:2])
    else:
        constants, carried = params["num_consts"], params["num_carry"]
    parts = operands[:constants], operands[constants : constants + carried], operands[constants + carried :]
    return tuple(map(list, parts))


def rewritten(value: Any, rewrites: Sequence[Rewrite], is_nested: bool = False) -> Any:
    """A jaxpr with the equations that `rewrites` choose replaced, at any depth; itself if there are none."""
    if type(value) is tuple:
        parts = tuple(rewritten(part, rewrites, is_nested) for part in value)
        return value if all(a is b for a, b in zip(parts, value)) else parts
    if not isinstance(value, Jaxpr | ClosedJaxpr):
        return value
    jaxpr = opened(value)
    equations = [_equation(equation, rewrites, is_nested) for equation in jaxpr.eqns]
    if all(a is b for a, b in zip(equations, jaxpr.eqns)):
        return value
    changed = jaxpr.replace(eqns=equations)
    return changed if jaxpr is value else ClosedJaxpr(changed, value.consts)  # type: ignore[union-attr]


def _equation(equation: Any, rewrites: Sequence[Rewrite], is_nested: bool) -> Any:
    if function := next(filter(None, (rewrite(equation, is_nested) for rewrite in rewrites)), None):
        traced = jax.make_jaxpr(jax.jit(function))(*map(spec_of, equation.invars))
        [call] = opened(traced).eqns
        assert len(call.invars) == len(equation.invars), "a rewrite must not capture arrays"
        return call.replace(invars=equation.invars, outvars=equation.outvars)
    is_nested = is_nested or equation.primitive.name in _CONTROL_FLOW
    params = {name: rewritten(value, rewrites, is_nested) for name, value in equation.params.items()}
    is_same = all(params[name] is value for name, value in equation.params.items())
    return equation if is_same else equation.replace(params=params)
