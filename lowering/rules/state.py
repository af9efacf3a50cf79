"""Rules for reading and writing variables."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from graphlift.formats import errors
from graphlift.lowering.cells import Cell
from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check, Namespace, rule
from graphlift.lowering.rules.array.indices import position


@rule("ReadVariableOp", folds=True)
def read(xp: Namespace, variable: Cell) -> Array:
    return variable.value


@rule("IsVariableInitialized", folds=True)
def is_initialized(xp: Namespace, variable: Cell) -> Array:
    return np.array(variable.initialized)


@rule("Assign", folds=True)
def assign(xp: Namespace, variable: Cell, value: Array) -> None:
    variable.assign(value)


@rule("AssignAdd", folds=True)
def assign_add(xp: Namespace, variable: Cell, value: Array) -> None:
    variable.assign(xp.add(variable.value, value))


@rule("AssignSub", folds=True)
def assign_sub(xp: Namespace, variable: Cell, value: Array) -> None:
    variable.assign(xp.subtract(variable.value, value))


@rule("CountUpTo", folds=True)
def count_up_to(xp: Namespace, variable: Cell, *, limit: int, check: Check) -> Array:
    old = variable.value
    check(old < limit, f"Reached limit of {limit}", error=errors.OutOfRangeError)
    variable.assign(old + 1)
    return old


def _scatter(
    how: Any, nd: bool, variable: Cell, indices: Array, updates: Array, *, check: Check, options: Options
) -> None:
    table = variable.value
    depth = indices.shape[-1] if nd else 1
    if indices.size == 0:
        return
    places = jnp.asarray(indices).reshape(-1, depth)
    inside = ((places >= 0) & (places < np.array(table.shape[:depth]))).all(1)
    first = position(jnp, inside, largest=False)
    if nd:
        check(
            inside.all(),
            f"indices[{{}}] = {{}} does not index into shape {list(table.shape)}",
            first,
            places[first],
        )
    elif options.gather_zeros:  # The row that such a gather did not read is not written either.
        places = jnp.where(inside[:, None], places, table.shape[0])
    else:
        check(inside.all(), f"indices[{{}}] = {{}} is not in [0, {table.shape[0]})", first, places[first, 0])
    updates = updates if updates.ndim == 0 and not nd else updates.reshape(len(places), *table.shape[depth:])
    if table.dtype == object:
        table = table.copy()
        table[tuple(np.asarray(places).T)] = updates
        variable.assign(table)
    elif how == "divide" and table.dtype.kind in "iu":
        check((updates != 0).all(), "Integer division by zero")
        divisors = jnp.ones_like(table).at[tuple(places.T)].multiply(updates)
        variable.assign(jnp.sign(table) * jnp.sign(divisors) * (jnp.abs(table) // jnp.abs(divisors)))
    else:
        variable.scatter(tuple(places.T), updates, how)


_HOW = {
    "Update": "set",
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "min",
    "Max": "max",
}
for _name, _how in _HOW.items():
    rule(f"Scatter{_name}")(functools.partial(_scatter, _how, False))
    if _name in ("Update", "Add", "Sub"):
        rule(f"ScatterNd{_name}")(functools.partial(_scatter, _how, True))
