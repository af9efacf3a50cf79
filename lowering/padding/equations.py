"""Evaluates a jaxpr on padded arrays, one equation at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.export import is_symbolic_dim
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxpr_as_fun

from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.padding.sizes import PaddedSizes, value_of
from graphlift.lowering.registry import Array, Function, load_rules
from graphlift.lowering.rewrites.equations import opened

CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call")
_RULES: dict[str, Callable[[Step], Any]] = {}


def pads(*primitives: str) -> Callable[[Function], Function]:
    """Register how these primitives run on padded operands. A result may be padded to any length."""

    def register(function: Function) -> Function:
        _RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


def resize(x: Array, shape: Sequence[int], fill: Any = 0) -> Array:
    """`x` cut or padded at the end of each axis."""
    if x.shape == tuple(shape):
        return x
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, new - old, 0) for old, new in zip(x.shape, shape)])


def changes(value: Any) -> bool:
    """Whether a shape, a parameter or a nested jaxpr mentions a symbol."""
    if isinstance(value, tuple | list):
        return any(map(changes, value))
    if isinstance(value, Jaxpr | ClosedJaxpr):
        return any(map(_equation_changes, value.eqns)) or changes(_shapes(opened(value).invars))
    return type(value) is not int and is_symbolic_dim(value)


def _shapes(atoms: Iterable[Any]) -> list[tuple[Any, ...]]:
    return [getattr(atom.aval, "shape", ()) for atom in atoms]


def _equation_changes(equation: Any) -> bool:
    return changes(_shapes([*equation.invars, *equation.outvars])) or changes(list(equation.params.values()))


def evaluate_padded(
    closed: Any, arguments: Sequence[Array], sizes: PaddedSizes, symbols: Mapping[str, Array]
) -> list[Array]:
    """The results of a jaxpr for these values of its symbols, given arguments padded to their capacities."""
    load_rules("graphlift.lowering.padding.rules")
    jaxpr = opened(closed)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(closed, "consts", ()), *arguments]))

    def read(variable: Any) -> Array:
        return variable.val if isinstance(variable, Literal) else values[variable]

    lengths: dict[Any, Array] = {}
    for equation in jaxpr.eqns:
        step = Step(equation, list(map(read, equation.invars)), sizes, symbols, lengths)
        if _equation_changes(equation):
            name, shapes = equation.primitive.name, _shapes(equation.outvars)
            if name not in _RULES:
                raise Uncompilable(f"its shapes change, and {name} cannot be padded")
            sizes.axes.update(str(n) for shape in shapes for n in shape if changes(n))
            found = _RULES[name](step)
            found = found if isinstance(found, list | tuple) else [found]
            results = [resize(jnp.asarray(x), sizes.capacities(shape)) for x, shape in zip(found, shapes)]
        elif equation.primitive.name in CALLS:
            results = jaxpr_as_fun(step.callee)(*step.operands)
        else:
            results = step.bind()
        values.update(zip(equation.outvars, results))
    return list(map(read, jaxpr.outvars))


class Step:
    """One equation, with its padded operands."""

    def __init__(
        self,
        equation: Any,
        operands: list[Array],
        sizes: PaddedSizes,
        symbols: Mapping[str, Array],
        lengths: dict[Any, Array],
    ) -> None:
        self.equation, self.operands, self.sizes, self._symbols = equation, operands, sizes, symbols
        self.params = equation.params
        self.shapes = _shapes(equation.invars)
        self._lengths = lengths

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.equation.outvars[0].aval.shape

    @property
    def callee(self) -> Any:
        return self.params.get("jaxpr") or self.params["call_jaxpr"]

    def size(self, size: Any) -> Array:
        """The true value of a size."""
        if not changes(size):
            return np.int32(size)
        if size not in self._lengths:
            self._lengths[size] = value_of(jnp, size, self._symbols).astype(np.int32)
        return self._lengths[size]

    def evaluate(self, closed: Any, arguments: Sequence[Array]) -> list[Array]:
        return evaluate_padded(closed, arguments, self.sizes, self._symbols)

    def bind(self, *operands: Array, **changed: Any) -> list[Array]:
        primitive = self.equation.primitive
        results = primitive.bind(*(operands or self.operands), **(self.params | changed))
        return list(results) if primitive.multiple_results else [results]

    def where_true(self, shape: Sequence[Any], axes: Iterable[int], x: Array, other: Any) -> Array:
        """`x`, of the true `shape`, with `other` in its padding along `axes`."""
        for axis in axes:
            if changes(shape[axis]):
                is_true = lax.broadcasted_iota(np.int32, x.shape, axis) < self.size(shape[axis])
                x = jnp.where(is_true, x, jnp.asarray(other, x.dtype))
        return x

    def masked(self, position: int, axes: Iterable[int], fill: Any) -> Array:
        return self.where_true(self.shapes[position], axes, jnp.asarray(self.operands[position]), fill)

    def refuse(self, how: str) -> Uncompilable:
        return Uncompilable(f"{self.equation.primitive.name} cannot be padded {how}")

    def require_fixed(self, axes: Any) -> None:
        if any(changes(self.shapes[0][axis]) for axis in np.ravel(axes).astype(int)):
            raise self.refuse("along a changing axis")


def extreme(dtype: Any, sign: int) -> Any:
    """The greatest value of a dtype, or with a negative `sign` the least."""
    if dtype.kind == "b":
        return sign > 0
    if jnp.issubdtype(dtype, jnp.inexact):
        return sign * np.inf
    return jnp.iinfo(dtype).max if sign > 0 else jnp.iinfo(dtype).min
