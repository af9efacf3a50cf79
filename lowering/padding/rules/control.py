"""Calls, branches and loops. A scan takes its true number of turns, so padding costs it no work."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.lowering.padding.equations import CALLS, Step, pads
from graphlift.lowering.registry import Array
from graphlift.lowering.rewrites.equations import scan_operands


@pads(*CALLS)
def _call(step: Step) -> list[Array]:
    return step.evaluate(step.callee, step.operands)


@pads("cond")
def _cond(step: Step) -> list[Array]:
    branches = [functools.partial(step.evaluate, branch) for branch in step.params["branches"]]
    return lax.switch(step.operands[0], branches, step.operands[1:])


@pads("while")
def _while(step: Step) -> list[Array]:
    params, operands = step.params, step.operands
    first, last = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    return lax.while_loop(
        lambda carried: step.evaluate(params["cond_jaxpr"], [*operands[:first], *carried])[0],
        lambda carried: step.evaluate(params["body_jaxpr"], [*operands[first:last], *carried]),
        operands[last:],
    )


@pads("scan")
def _scan(step: Step) -> list[Array]:
    constants, start, scanned = scan_operands(step.params, step.operands)
    turns, count = step.size(step.params["length"]), len(start)
    if not step.sizes.most(step.params["length"]):
        raise step.refuse("with no turns")

    def one(turn: Array, state: Any) -> Any:
        row = turns - 1 - turn if step.params["reverse"] else turn
        rows = [
            lax.dynamic_index_in_dim(x, row, keepdims=False, allow_negative_indices=False) for x in scanned
        ]
        results = step.evaluate(step.params["jaxpr"], [*constants, *state[0], *rows])
        return results[:count], [
            lax.dynamic_update_index_in_dim(tape, y, row, 0, allow_negative_indices=False)
            for tape, y in zip(state[1], results[count:])
        ]

    tapes = [
        jnp.zeros(step.sizes.capacities(y.aval.shape), y.aval.dtype) for y in step.equation.outvars[count:]
    ]
    carried, tapes = lax.fori_loop(np.int32(0), turns, one, (start, tapes))
    return carried + tapes
