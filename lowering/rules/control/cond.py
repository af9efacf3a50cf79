"""The rule of If."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.tracing import Effects, Trace, TracedBody, as_arrays, stage
from graphlift.lowering.values import DEAD, Rows


@rule("If")
def branch(
    pred: Array, _: Any, *, then_branch: TracedBody, else_branch: TracedBody, context: Trace
) -> list[Any]:
    if pred is DEAD or pred.size != 1:
        raise Uncompilable("its predicate is not a scalar")
    if isinstance(pred, np.ndarray):
        return [DEAD if x is None else x for x in (then_branch if pred else else_branch)()]
    effects = Effects(context, [then_branch, else_branch])
    before = effects.pack()

    # TensorArrays with nothing written, which stand for zeros if the other branch writes them.
    unwritten: dict[int, Rows] = {}

    def traced(body: TracedBody) -> tuple[Callable[..., Any], Any]:
        def run() -> Any:
            effects.unpack(before)
            results = body()
            for i, x in enumerate(results):
                if isinstance(x, Rows) and x.is_static and unwritten.setdefault(i, x).size == x.size:
                    results[i] = None
            return as_arrays(results, body.block), effects.pack()

        return stage(run)

    (run_then, (first, _)), (run_else, (second, _)) = traced(then_branch), traced(else_branch)
    if any(a is not None and b is not None and a.shape != b.shape for a, b in zip(first, second)):
        raise Uncompilable("its branches give different shapes")
    specs = [b if a is None else a for a, b in zip(first, second)]
    if any(specs[i] is not None and specs[i].shape[0] != x.size for i, x in unwritten.items()):
        raise Uncompilable("its branches give TensorArrays of different sizes")

    def padded(run: Callable[..., Any]) -> Callable[[], Any]:
        def function() -> Any:
            results, after = run()
            return [
                jnp.zeros(s.shape, s.dtype) if x is None and s is not None else x
                for x, s in zip(results, specs)
            ], after

        return function

    results, after = jax.lax.cond(pred.reshape(()), padded(run_then), padded(run_else))
    effects.unpack(after, final=True)
    return [unwritten.get(i, DEAD) if x is None else x for i, x in enumerate(results)]
