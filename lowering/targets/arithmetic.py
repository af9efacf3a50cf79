"""Counts the FLOPs of a step's products and convolutions. XLA's own count has each loop's body once."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import jax.extend.core
from jax.lax import Precision

_PASSES = {Precision.HIGH: 3, Precision.HIGHEST: 6}
"""How many bfloat16 products a TPU takes for one of float32, as `jax.lax.Precision` documents."""


class Work(NamedTuple):
    """Summed over all devices."""

    flops: int = 0
    bf16_flops: int = 0
    """What a TPU's matrix units do to get them."""
    open_loops: int = 0
    """The loops that are counted once, since their number of turns is known only when they run."""


def total(works: list[Work], times: int = 1) -> Work:
    flops, bf16_flops, open_loops = map(sum, zip(Work(), *works))
    return Work(flops * times, bf16_flops * times, open_loops)


def _terms(equation: Any) -> int:
    """How many products are summed for each entry of the result."""
    (left, right), given = (x.aval.shape for x in equation.invars[:2]), equation.params
    if equation.primitive.name == "dot_general":
        return math.prod(left[axis] for axis in given["dimension_numbers"][0][0])
    return math.prod(right[axis] for axis in given["dimension_numbers"].rhs_spec[1:])


def _product(equation: Any) -> Work:
    flops = 2 * equation.outvars[0].aval.size * _terms(equation)
    flops //= math.prod(equation.params.get("lhs_dilation", ()))  # The holes of a transposed stride are free.
    precision = equation.params["precision"]
    is_wide = equation.invars[0].aval.dtype.itemsize > 2 and isinstance(precision, tuple)
    return Work(flops, flops * (_PASSES.get(precision[0], 1) if is_wide else 1))


def _of_equation(equation: Any) -> Work:
    name, given = equation.primitive.name, equation.params
    if name in ("dot_general", "conv_general_dilated"):
        return _product(equation)
    inner = [count(body) for body in jax.extend.core.jaxprs_in_params(given)]
    if name == "cond":
        platforms = given.get("branches_platforms")
        if platforms:
            return next(work for work, names in zip(inner, platforms) if names is None or "tpu" in names)
        return max(inner)
    work = total(
        inner, given["length"] if name == "scan" else given["mesh"].size if name == "shard_map" else 1
    )
    return work._replace(open_loops=work.open_loops + (name == "while" and work.flops > 0))


def count(jaxpr: Any) -> Work:
    """The work of the equations whose results are used: a gradient's trace repeats its forward op."""
    used, works = {id(x) for x in jaxpr.outvars}, []
    for equation in reversed(jaxpr.eqns):
        if any(id(y) in used for y in equation.outvars):
            used.update(map(id, equation.invars))
            works.append(_of_equation(equation))
    return total(works)
