"""Runs a jaxpr whose sizes depend on a loop's turn, on arrays that are padded to sizes that do not.

Along each changing axis the first entries are the true ones and the rest are arbitrary. Each primitive here
keeps that so, and masks the rest wherever it would reach a true entry. Any other primitive that meets a
changing size is refused, and the loop is then driven from the host.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.export import is_symbolic_dim
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxpr_as_fun

from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.registry import Array, Namespace


class PaddedSizes:
    """Sizes as functions of the turn, which runs from 0 to `turns - 1`."""

    def __init__(self, turns: int) -> None:
        self.turns = turns
        (t,) = jax.export.symbolic_shape("t", constraints=[f"t <= {turns}"])
        self.turn = t - 1  # JAX's symbolic sizes start at 1.
        self._shared: dict[bytes, int] = {}

    def at(self, xp: Namespace, size: Any, turn: Array) -> Array:
        """A size at a turn. Its text, in the syntax that `symbolic_shape` documents, is also Python's."""
        if not is_symbolic_dim(size):
            return size
        names = {
            "floordiv": xp.floor_divide,
            "mod": xp.mod,
            "max": xp.maximum,
            "min": xp.minimum,
            "t": turn + 1,
        }
        try:
            return eval(str(size).replace("^", "**"), {"__builtins__": {}}, names)
        except NameError:
            raise Uncompilable("its shapes change, and also have the symbolic sizes of an export") from None

    def over_turns(self, size: Any) -> np.ndarray:
        return np.broadcast_to(self.at(np, size, np.arange(self.turns)), self.turns)

    def _slope(self, size: Any) -> bytes:
        return np.diff(self.over_turns(size)).tobytes()

    def share_capacity(self, sizes: Iterable[Any]) -> None:
        """Pad all sizes that grow at the rate of one of these alike, so that appending needs no copy."""
        for size in filter(is_symbolic_dim, sizes):
            if self.over_turns(size).min() < 0:
                raise Uncompilable("a shape shrinks past zero")
            self._shared[self._slope(size)] = self.capacities([size])[0]

    def capacities(self, shape: Iterable[Any]) -> tuple[int, ...]:
        return tuple(
            max(int(self.over_turns(n).max()), self._shared.get(self._slope(n), 0))
            if is_symbolic_dim(n)
            else n
            for n in shape
        )


def resize(x: Array, shape: Sequence[int], fill: Any = 0) -> Array:
    """`x` cut or padded at the end of each axis."""
    if x.shape == tuple(shape):
        return x
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, new - old, 0) for old, new in zip(x.shape, shape)])


def _changes(value: Any) -> bool:
    """Whether a shape, a parameter or a nested jaxpr mentions the turn."""
    if isinstance(value, tuple | list):
        return any(map(_changes, value))
    if isinstance(value, Jaxpr | ClosedJaxpr):
        return any(map(_equation_changes, value.eqns)) or any(
            _changes(getattr(v.aval, "shape", ())) for v in getattr(value, "jaxpr", value).invars
        )
    return is_symbolic_dim(value)


def _equation_changes(equation: Any) -> bool:
    shapes = [getattr(v.aval, "shape", ()) for v in (*equation.invars, *equation.outvars)]
    return _changes(shapes) or _changes(list(equation.params.values()))


def evaluate_padded(closed: Any, arguments: Sequence[Array], sizes: PaddedSizes, turn: Array) -> list[Array]:
    """The results of a jaxpr at a turn, given arguments that are padded to their capacities."""
    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(closed, "consts", ()), *arguments]))

    def read(variable: Any) -> Array:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        step = _Step(equation, list(map(read, equation.invars)), sizes, turn)
        if _equation_changes(equation):
            name = equation.primitive.name
            if name not in _RULES:
                raise Uncompilable(f"its shapes change, and {name} cannot be padded")
            found = _RULES[name](step)
            found = found if isinstance(found, list | tuple) else [found]
            results = [resize(x, sizes.capacities(v.aval.shape)) for x, v in zip(found, equation.outvars)]
        else:
            results = step.bind()
        values.update(zip(equation.outvars, results))
    return list(map(read, jaxpr.outvars))


class _Step:
    """One equation, with its padded operands."""

    def __init__(self, equation: Any, operands: list[Array], sizes: PaddedSizes, turn: Array) -> None:
        self.equation, self.operands, self.sizes, self.turn = equation, operands, sizes, turn
        self.params = equation.params
        self.shapes = [getattr(v.aval, "shape", ()) for v in equation.invars]

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.equation.outvars[0].aval.shape

    def size(self, size: Any) -> Array:
        return jnp.asarray(self.sizes.at(jnp, size, self.turn), np.int32)

    def bind(self, *operands: Array, **changed: Any) -> list[Array]:
        primitive = self.equation.primitive
        for name in ("call_jaxpr", "jaxpr"):
            if name in self.params and primitive.name in _CALLS:
                return jaxpr_as_fun(self.params[name])(*self.operands)
        results = primitive.bind(*(operands or self.operands), **(self.params | changed))
        return list(results) if primitive.multiple_results else [results]

    def masked(self, position: int, axes: Iterable[int], fill: Any) -> Array:
        x = jnp.asarray(self.operands[position])
        for axis in axes:
            if is_symbolic_dim(size := self.shapes[position][axis]):
                x = jnp.where(
                    lax.broadcasted_iota(np.int32, x.shape, axis) < self.size(size),
                    x,
                    jnp.asarray(fill, x.dtype),
                )
        return x

    def require_fixed(self, axes: Any) -> None:
        if any(is_symbolic_dim(self.shapes[0][axis]) for axis in np.ravel(axes).astype(int)):
            raise Uncompilable(f"{self.equation.primitive.name} cannot be padded along a changing axis")

    def window(self, starts: Sequence[Array], latest: Sequence[int]) -> Array:
        """The result's worth of the first operand from `starts`, which are at most `latest`."""
        x, counts = jnp.asarray(self.operands[0]), self.sizes.capacities(self.shape)
        roomy = resize(x, [max(n, last + count) for n, last, count in zip(x.shape, latest, counts)])
        return lax.dynamic_slice(roomy, starts, counts, allow_negative_indices=False)


def _along_fixed(parameter: str, step: _Step) -> list[Array]:
    step.require_fixed(step.params.get(parameter, -1))
    return step.bind()


def _extreme(dtype: Any, sign: int) -> Any:
    if dtype.kind == "b":
        return sign > 0
    return (
        sign * np.inf
        if jnp.issubdtype(dtype, jnp.inexact)
        else jnp.iinfo(dtype).max
        if sign > 0
        else jnp.iinfo(dtype).min
    )


def _reduce(identity: Callable[[Any], Any], step: _Step) -> list[Array]:
    return step.bind(step.masked(0, step.params["axes"], identity(step.equation.invars[0].aval.dtype)))


def _dot(step: _Step) -> list[Array]:
    (left, right), _ = step.params["dimension_numbers"]
    return step.bind(step.masked(0, left, 0), step.masked(1, right, 0))


def _concatenate(step: _Step) -> Array:
    axis, sizes = step.params["dimension"], step.sizes
    if not is_symbolic_dim(step.shape[axis]):
        step.require_fixed(axis)
        return step.bind()
    joined, offset = jnp.asarray(step.operands[0]), step.shapes[0][axis]
    for x, shape in zip(step.operands[1:], step.shapes[1:]):
        room = max(joined.shape[axis], int(sizes.over_turns(offset).max()) + x.shape[axis])
        joined = resize(joined, (*joined.shape[:axis], room, *joined.shape[axis + 1 :]))
        joined = lax.dynamic_update_slice_in_dim(
            joined, x, step.size(offset), axis, allow_negative_indices=False
        )
        offset += shape[axis]
    return joined


def _reshape(step: _Step) -> Array:
    if step.params.get("dimensions") is not None:
        raise Uncompilable("a transposing reshape cannot be padded")
    x, source, target = jnp.asarray(step.operands[0]), step.shapes[0], step.shape
    room = step.sizes.capacities(target)

    def changing(shape: Sequence[Any]) -> list[Any]:
        return [(n, math.prod(shape[:axis])) for axis, n in enumerate(shape) if is_symbolic_dim(n)]

    if changing(source) == changing(target):
        return x.reshape(room)
    flat = jnp.zeros(room, np.int32)
    for axis, n in enumerate(target):
        flat = flat * step.size(n) + lax.broadcasted_iota(np.int32, room, axis)
    places = []
    for n in reversed(source):
        flat, place = jnp.divmod(flat, jnp.maximum(step.size(n), 1))
        places.append(place)
    return x[tuple(reversed(places))]


def _slice(step: _Step) -> Array:
    starts, limits, over = step.params["start_indices"], step.params["limit_indices"], step.sizes.over_turns
    if not _changes([starts, limits]) and all(
        (over(n) >= limit).all() for n, limit in zip(step.shapes[0], limits)
    ):
        return step.bind()
    inside = all(
        (over(a) >= 0).all() and (over(b) <= over(n)).all() for a, b, n in zip(starts, limits, step.shapes[0])
    )
    if not inside or any(stride != 1 for stride in step.params["strides"] or ()):
        raise Uncompilable("a slice of a changing axis has a stride, or may be out of range")
    return step.window(list(map(step.size, starts)), [int(over(start).max()) for start in starts])


def _dynamic_slice(step: _Step) -> Array:
    spare = [n - count for n, count in zip(step.shapes[0], step.shape)]
    if any((step.sizes.over_turns(n) < 0).any() for n in spare):
        raise Uncompilable("a slice may be longer than its changing axis")
    starts = [
        jnp.clip(jnp.asarray(start, np.int32), 0, step.size(n)) for start, n in zip(step.operands[1:], spare)
    ]
    return step.window(starts, [int(step.sizes.over_turns(n).max()) for n in spare])


def _gather(step: _Step) -> list[Array]:
    """The rules have checked the indices against the true sizes."""
    x, indexed = jnp.asarray(step.operands[0]), step.params["dimension_numbers"].start_index_map
    if step.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
        step.require_fixed(indexed)
    wanted = step.params["slice_sizes"]
    counts = step.sizes.capacities(wanted)
    room = [
        n + count if axis in indexed and is_symbolic_dim(wanted[axis]) else max(n, count)
        for axis, (n, count) in enumerate(zip(x.shape, counts))
    ]
    return step.bind(resize(x, room), step.operands[1], slice_sizes=counts)


def _pad(step: _Step) -> Array:
    config, fill = step.params["padding_config"], step.operands[1]
    if any(is_symbolic_dim(low) or interior for low, _, interior in config):
        raise Uncompilable("padding before a changing amount cannot be padded")
    x, room = step.masked(0, range(len(config)), fill), step.sizes.capacities(step.shape)
    return lax.pad(x, fill, [(low, new - old - low, 0) for (low, *_), old, new in zip(config, x.shape, room)])


def _cumulative(step: _Step) -> list[Array]:
    step.require_fixed([step.params["axis"]] * step.params["reverse"])
    return step.bind()


def _call(step: _Step) -> list[Array]:
    return evaluate_padded(
        step.params.get("jaxpr") or step.params["call_jaxpr"], step.operands, step.sizes, step.turn
    )


def _cond(step: _Step) -> list[Array]:
    branches = [
        functools.partial(evaluate_padded, b, sizes=step.sizes, turn=step.turn)
        for b in step.params["branches"]
    ]
    return lax.switch(step.operands[0], branches, step.operands[1:])


_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call")
_PLACEWISE = """
    abs acos add add_any and asin atan atan2 bitcast_convert_type ceil clamp conj convert_element_type copy
    cos cosh div eq erf erf_inv erfc exp exp2 expm1 floor ge gt integer_pow is_finite le log log1p logistic
    lt max min mul ne neg not or pow rem round rsqrt select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin sinh sqrt square squeeze stack stop_gradient sub tan tanh transpose xor
"""
_IDENTITIES: dict[str, Callable[[Any], Any]] = {
    "reduce_sum": lambda dtype: 0,
    "reduce_prod": lambda dtype: 1,
    **dict.fromkeys(("reduce_max", "reduce_or", "argmax"), lambda dtype: _extreme(dtype, -1)),
    **dict.fromkeys(("reduce_min", "reduce_and", "argmin"), lambda dtype: _extreme(dtype, 1)),
}
_AXIS_PARAMETERS = {
    "split": "axis",
    "unstack": "axis",
    "rev": "dimensions",
    "sort": "dimension",
    "top_k": "axis",
}
_RULES: dict[str, Callable[[_Step], Any]] = {
    **dict.fromkeys(_PLACEWISE.split(), _Step.bind),
    **dict.fromkeys(_CALLS, _call),
    **dict.fromkeys(("cumsum", "cumprod", "cummax", "cummin"), _cumulative),
    **dict.fromkeys(
        ("broadcast_in_dim", "iota"), lambda step: step.bind(shape=step.sizes.capacities(step.shape))
    ),
    **{name: functools.partial(_reduce, identity) for name, identity in _IDENTITIES.items()},
    **{name: functools.partial(_along_fixed, parameter) for name, parameter in _AXIS_PARAMETERS.items()},
    "dim_as_value": lambda step: step.size(step.params["dim"]).astype(step.equation.outvars[0].aval.dtype),
    "dot_general": _dot,
    "concatenate": _concatenate,
    "reshape": _reshape,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "pad": _pad,
    "cond": _cond,
}
