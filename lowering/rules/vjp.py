"""The rule of the generic gradient: `jax.vjp` of the forward op's rule."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.definition import Call, keyword_names
from graphlift.lowering.evaluation import Context
from graphlift.lowering.registry import Array, Check, find_rule, rule, sizes
from graphlift.lowering.values import as_operand, as_result, to_device


def _no_check(*_: Any, **__: Any) -> None:
    """Checks are made once, outside the differentiation, where their flags are plain values."""


def _has_checks(call: Call) -> bool:
    while call.definition.type == "Vjp":
        call = call.attrs["forward"]
    return "check" in keyword_names(find_rule(call.definition).function)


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
    context: Context,
    check: Check,
) -> list[Array]:
    primals = list(operands)
    for i in by_shape:
        primals[i] = jnp.zeros(sizes(operands[i]), Tforward[i].numpy)
    primals = [x if i in constant else to_device(x, Tforward[i]) for i, x in enumerate(primals)]
    expected = forward.definition.infer(list(map(as_operand, primals, Tforward)), forward.attrs)
    original = find_rule(forward.definition)
    if check is not _no_check and _has_checks(forward):
        context.invoke(original, forward, jnp, primals, {"check": check})
    smooth = original._replace(function=original.surrogate or original.function)

    def function(*varied: Array) -> list[Array]:
        inputs = list(primals)
        for i, x in zip(wrt, varied):
            inputs[i] = x
        results = context.invoke(smooth, forward, jnp, inputs, {"check": _no_check})
        return [jnp.asarray(as_result(results[i], expected[i].dtype)) for i in seeded]

    outputs, pullback = jax.vjp(function, *(primals[i] for i in wrt))
    # TensorFlow's gradient of a complex function is the conjugate of JAX's.
    cotangents = [_conjugate(jnp.broadcast_to(g, y.shape)) for g, y in zip(gradients, outputs)]
    return [_conjugate(x) for x in pullback(cotangents)]


def _conjugate(x: Array) -> Array:
    return jnp.conj(x) if x.dtype.kind == "c" else x
