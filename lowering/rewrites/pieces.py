"""Compiles a long computation as several executables at once, since XLA compiles one on a single core.

This is for steps that change no variable. In a training step, the gradient shares work with the forward pass,
which only one executable can see.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Var, jaxpr_as_fun, jaxprs_in_params

EQUATIONS_A_PIECE = 1500
MAX_PIECES = 8
"""The cuts do not depend on the number of cores, so neither does the rounding."""


def _weight(equation: Any) -> int:
    """How many equations this one stands for, with those of its bodies."""
    return 1 + sum(_weight(inner) for body in jaxprs_in_params(equation.params) for inner in body.eqns)


def _divide(equations: Sequence[Any]) -> list[list[Any]]:
    """Runs of about equal weight. An equation goes to the run in which its middle falls."""
    weights = list(map(_weight, equations))
    total = sum(weights)
    count = min(total // EQUATIONS_A_PIECE, MAX_PIECES)
    runs: dict[int, list[Any]] = {}
    for equation, weight, end in zip(equations, weights, itertools.accumulate(weights)):
        runs.setdefault((2 * end - weight) * count // (2 * total), []).append(equation)
    return list(runs.values())


def _variables(atoms: Any) -> dict[Any, None]:
    return {x: None for x in atoms if isinstance(x, Var)}


def compile_in_pieces(traced: Any) -> Callable[..., Any] | None:
    """What `traced.lower().compile()` would give; None if it is too short to cut."""
    closed = traced.jaxpr
    jaxpr, runs = closed.jaxpr, _divide(closed.jaxpr.eqns)
    if len(runs) < 2:
        return None
    constants = dict(zip(jaxpr.constvars, closed.consts))
    pieces, needed = [], _variables(jaxpr.outvars)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for run in reversed(runs):
            made = _variables(y for equation in run for y in equation.outvars)
            used = [x for x in _variables(x for equation in run for x in equation.invars) if x not in made]
            known, inputs = [x for x in used if x in constants], [x for x in used if x not in constants]
            outputs = [y for y in made if y in needed]
            part = jaxpr.replace(constvars=known, invars=inputs, outvars=outputs, eqns=run)
            function = jax.jit(jaxpr_as_fun(ClosedJaxpr(part, [constants[x] for x in known])))
            specs = [
                jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype, weak_type=x.aval.weak_type) for x in inputs
            ]
            spent = [x for x in inputs if x not in needed]
            pieces.append((pool.submit(function.lower(*specs).compile), inputs, outputs, spent))
            needed |= dict.fromkeys(inputs)
    calls: list[Any] = [(compiling.result(), *rest) for compiling, *rest in reversed(pieces)]
    parameters, results, structure = jaxpr.invars, jaxpr.outvars, jax.tree.structure(traced.out_info)

    def call(*arguments: Any) -> Any:
        values = constants | dict(zip(parameters, jax.tree.leaves(arguments)))
        for compiled, inputs, outputs, spent in calls:
            values.update(zip(outputs, compiled(*map(values.__getitem__, inputs))))
            for variable in spent:
                del values[variable]
        # Each piece must be done with the caller's arrays, and a result may be one of those, or a variable.
        made = jax.block_until_ready([values[y] if isinstance(y, Var) else y.val for y in results])
        passed = [not isinstance(y, Var) or y in given for y in results]
        return jax.tree.unflatten(
            structure, [jax.numpy.array(x) if copy else x for x, copy in zip(made, passed)]
        )

    given = {*parameters, *constants}
    return call
