"""Compiles a long computation as several executables at once, since XLA compiles one on a single core.

This is for steps that change no variable. In a training step, the gradient shares work with the forward pass,
which only one executable can see.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Var, jaxpr_as_fun, jaxprs_in_params

from graphlift.lowering.rewrites.equations import spec_of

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


class Pieces(NamedTuple):
    """Executables that run in turn. Values are known by number, the arguments first."""

    calls: list[tuple[Any, list[int], list[int], list[int]]]
    """Each executable, with what it takes, what it gives, and what is not needed after it."""
    constants: dict[int, np.ndarray]
    results: list[int]
    structure: Any

    def __call__(self, *arguments: Any) -> Any:
        given = self.constants | dict(enumerate(jax.tree.leaves(arguments)))
        values = dict(given)
        for compiled, inputs, outputs, spent in self.calls:
            values.update(zip(outputs, compiled(*map(values.__getitem__, inputs))))
            for number in spent:
                del values[number]
        # Each piece must be done with the caller's arrays, and a result may be one of those, or a variable.
        results = [jax.numpy.array(values[y]) if y in given else values[y] for y in self.results]
        return self.structure.unflatten(jax.block_until_ready(results))


def compile_in_pieces(traced: Any, flags: dict[str, Any] | None = None) -> Pieces | None:
    """What `traced.lower().compile(flags)` would give; None if it is too short to cut."""
    closed = traced.jaxpr
    jaxpr, runs = closed.jaxpr, _divide(closed.jaxpr.eqns)
    if len(runs) < 2:
        return None
    constants = dict(zip(jaxpr.constvars, closed.consts))
    numbers: dict[int, int] = {}

    def numbered(atoms: Any) -> list[int]:
        return [numbers.setdefault(id(atom), len(numbers)) for atom in atoms]

    numbered(jaxpr.invars)
    pieces: list[Any] = []
    needed = _variables(jaxpr.outvars)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for run in reversed(runs):
            made = _variables(y for equation in run for y in equation.outvars)
            used = [x for x in _variables(x for equation in run for x in equation.invars) if x not in made]
            known, inputs = [x for x in used if x in constants], [x for x in used if x not in constants]
            outputs = [y for y in made if y in needed]
            part = jaxpr.replace(constvars=known, invars=inputs, outvars=outputs, eqns=run)
            function = jax.jit(jaxpr_as_fun(ClosedJaxpr(part, [constants[x] for x in known])))
            compiling = pool.submit(function.lower(*map(spec_of, inputs)).compile, flags)
            pieces.append(
                (compiling, *map(numbered, (inputs, outputs, [x for x in inputs if x not in needed])))
            )
            needed |= dict.fromkeys(inputs)
    fixed = [y for y in jaxpr.outvars if not isinstance(y, Var) or y in constants]
    arrays = [np.asarray(constants[y] if isinstance(y, Var) else y.val, y.aval.dtype) for y in fixed]
    calls: list[Any] = [(compiling.result(), *rest) for compiling, *rest in reversed(pieces)]
    structure = jax.tree.structure(traced.out_info)
    return Pieces(calls, dict(zip(numbered(fixed), arrays)), numbered(jaxpr.outvars), structure)
