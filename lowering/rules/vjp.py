"""The rule of the generic gradient: `jax.vjp` of the forward op's rule."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import Call, OpDef, keyword_names
from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check, find_rule, invoke, rule, sizes
from graphlift.lowering.values import as_operand, as_result, to_device


def _no_check(*_: Any, **__: Any) -> None:
    """Checks are made once, outside the differentiation, where their flags are plain values."""


def _origin(call: Call) -> OpDef:
    """The op of which this is a gradient, of any order."""
    while call.definition.type == "Vjp":
        call = call.attrs["forward"]
    return call.definition


def _frozen(value: Any) -> Hashable:
    if isinstance(value, Call):
        return value.definition, *((name, _frozen(attr)) for name, attr in value.attrs.items())
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, tuple(value.flat) if value.dtype == object else value.tobytes()
    return value


@dataclass(frozen=True)
class _Pullback:
    """One kind of gradient node. Equal ones share their trace, and in the interpreter their executable."""

    key: Hashable
    forward: Call = field(compare=False)
    wrt: tuple[int, ...] = field(compare=False)
    by_shape: tuple[int, ...] = field(compare=False)
    constant: tuple[int, ...] = field(compare=False)
    seeded: tuple[int, ...] = field(compare=False)
    types: tuple[DType, ...] = field(compare=False)
    static: dict[int, np.ndarray] = field(compare=False)
    options: Options

    def primals(self, operands: Sequence[Array]) -> list[Array]:
        primals = [self.static.get(i, x) for i, x in enumerate(operands)]
        for i in self.by_shape:
            primals[i] = jnp.zeros(sizes(primals[i]), self.types[i].numpy)
        return [x if i in self.constant else to_device(x, self.types[i]) for i, x in enumerate(primals)]

    def __call__(self, operands: Sequence[Array], gradients: Sequence[Array]) -> list[Array]:
        forward, primals = self.forward, self.primals(operands)
        expected = forward.definition.infer(list(map(as_operand, primals, self.types)), forward.attrs)
        original = find_rule(forward.definition)
        smooth = original._replace(function=original.surrogate or original.function)

        def function(*varied: Array) -> list[Array]:
            inputs = list(primals)
            for i, x in zip(self.wrt, varied):
                inputs[i] = x
            results = invoke(smooth, forward, jnp, inputs, {"check": _no_check, "options": self.options})
            return [jnp.asarray(as_result(results[i], expected[i].dtype)) for i in self.seeded]

        outputs, pullback = jax.vjp(function, *(primals[i] for i in self.wrt))
        if forward.definition.type == "Reshape" and jnp.size(gradients[0]) == outputs[0].size:
            # TensorFlow only reshapes this gradient, so programs pass `grad_ys` in any shape of that size.
            gradients = [jnp.reshape(gradients[0], outputs[0].shape)]
        # TensorFlow's gradient of a complex function is the conjugate of JAX's.
        cotangents = [_conjugate(_shaped_like(g, y)) for g, y in zip(gradients, outputs)]
        return [_conjugate(x) for x in pullback(cotangents)]


_apply = jax.jit(_Pullback.__call__, static_argnums=0, inline=True)


@rule("Vjp")
def vjp(
    operands: list[Array],
    gradients: list[Array],
    *,
    forward: Call,
    wrt: tuple[int, ...],
    by_shape: tuple[int, ...],
    constant: tuple[int, ...],
    seeded: tuple[int, ...],
    Tforward: tuple[DType, ...],
    options: Options,
    check: Check,
) -> list[Array]:
    # Among traced operands a static one is worth keeping so: a power of 2, say, is then a product.
    tracing = any(isinstance(x, jax.core.Tracer) for x in (*operands, *gradients))
    static = {
        i: x
        for i, x in enumerate(operands)
        if i in by_shape or i in constant or (tracing and isinstance(x, np.ndarray) and x.size <= 1)
    }
    parts = wrt, by_shape, constant, seeded, Tforward
    key = _frozen(forward), parts, tuple((i, _frozen(x)) for i, x in static.items())
    pullback = _Pullback(key, forward, *parts, static, options)
    if check is not _no_check and "check" in keyword_names(find_rule(_origin(forward)).function):
        extras = {"check": check, "options": options}
        invoke(find_rule(forward.definition), forward, jnp, pullback.primals(operands), extras)
    varied = [None if i in static else x for i, x in enumerate(operands)]
    return _apply(pullback, varied, gradients)


def _shaped_like(gradient: Array, output: Array) -> Array:
    """Spare leading axes of size 1 are dropped: gradient checks seed a scalar loss with a vector of one."""
    spare = jnp.ndim(gradient) - output.ndim
    if any(size != 1 for size in jnp.shape(gradient)[: max(spare, 0)]):
        raise ValueError(
            f"A gradient of shape {list(gradient.shape)} is given for a result of shape "
            f"{list(output.shape)}. Each of `grad_ys` must have the shape of its result."
        )
    return jnp.broadcast_to(jnp.squeeze(gradient, tuple(range(spare))), output.shape)


def _conjugate(x: Array) -> Array:
    return jnp.conj(x) if x.dtype.kind == "c" else x
