"""`graphlift.to_jax`: a part of a graph as a pure JAX function of its variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend import nest
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.failures import PendingCheck, raise_if_failed
from graphlift.lowering.program import Program
from graphlift.lowering.pure import pure_function
from graphlift.lowering.registry import Array
from graphlift.runtime.session import Session
from graphlift.training.checkpoints import transfer

_ENABLE_X64 = "Turn on JAX's 64-bit mode, with jax.enable_x64() or JAX_ENABLE_X64=1."


def _callers_dtype(name: str, dtype: DType) -> np.dtype:
    """The dtype that the caller's JAX gives. Only integers may narrow, as that can be checked."""
    narrowed = jax.dtypes.canonicalize_dtype(dtype.numpy)
    if narrowed != dtype.numpy and not dtype.is_integer:
        raise TypeError(f"'{name}' is {dtype.name}, which JAX would silently narrow. {_ENABLE_X64}")
    return narrowed


def _raise_if_narrowed(names: list[str], fits: Array) -> None:
    for name, ok in zip(names, np.asarray(fits)):
        if not ok:
            raise OverflowError(f"'{name}' has a value that does not fit in 32 bits. {_ENABLE_X64}")


def _converted(name: str, value: Any, dtype: DType, shape: Any) -> Array:
    array = value if isinstance(value, jax.Array) else np.asarray(value)
    if (
        not dtype.is_inexact
        and array.size
        and not np.can_cast(array.dtype, np.uint64 if array.dtype.kind == "u" else np.int64)
    ):
        raise TypeError(f"'{name}' is {dtype.name}, but was given {array.dtype} values")
    if not shape.is_compatible_with([n if isinstance(n, int) else None for n in array.shape]):
        raise ValueError(f"'{name}' has the shape {shape}, but was given the shape {array.shape}")
    return jnp.asarray(array, dtype.numpy)


class PureFunction:
    """`function(variables, inputs, key)` gives `(outputs, variables)`, and changes nothing.

    `inputs` is nested like the feeds and `outputs` like the fetches, with None for an op. `key` is a JAX
    random key, and may be left out if the graph draws nothing.
    """

    def __init__(self, fetches: Any, feeds: Any, session: Session, checks: bool) -> None:
        graph, self._checks = session.graph, checks
        self._fetches = nest.map_structure(graph.as_graph_element, fetches)
        self._feeds = nest.map_structure(lambda x: graph.as_graph_element(x, allow_operation=False), feeds)
        flat = nest.flatten(self._fetches)
        self._tensors = [x for x in flat if isinstance(x, Tensor)]
        targets, fed = [x for x in flat if isinstance(x, Operation)], nest.flatten(self._feeds)
        self._function = pure_function(self._tensors, fed, targets, session.options)
        program = Program(self._tensors, targets, fed)
        self._random_ops = program.random_ops
        self.variables = {v.name: v for v in sorted(program.block.reads, key=lambda v: v._id)}
        trainable = {v.op for v in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
        self.trainable = tuple(name for name, v in self.variables.items() if v in trainable)
        """The names of the variables that are trained; the others are state, such as moving averages."""

    def __call__(
        self, variables: Mapping[str, Array], inputs: Any = (), key: Array = None
    ) -> tuple[Any, Any]:
        if missing := [name for name in self.variables if name not in variables]:
            raise ValueError(f"`variables` lacks {', '.join(missing)}")
        if self._random_ops and key is None:
            raise ValueError(f"'{self._random_ops[0].name}' draws random numbers, so a key is needed")
        fed, given = nest.flatten(self._feeds), nest.flatten_up_to(self._feeds, inputs, check_types=False)
        random_keys = (
            jax.random.bits(key, (len(self._random_ops), 2), np.uint32) if self._random_ops else None
        )
        wanted = [(x.name, x.dtype.base_dtype) for x in self._tensors]
        wanted += [(name, v.attrs["dtype"]) for name, v in self.variables.items()]
        narrow = [_callers_dtype(name, dtype) for name, dtype in wanted]
        for x in fed:
            _callers_dtype(x.name, x.dtype.base_dtype)

        with jax.enable_x64():
            state = {
                v: _converted(name, variables[name], v.attrs["dtype"], v.outputs[0].shape)
                for name, v in self.variables.items()
            }
            values = [_converted(x.name, value, x.dtype.base_dtype, x.shape) for x, value in zip(fed, given)]
            outcome = self._function(values, state, random_keys)
            wide = [*outcome.results, *(outcome.variables[v] for v in self.variables.values())]
            results = [x.astype(dtype) for x, dtype in zip(wide, narrow)]
            fits = {
                name: (x == y).all() for (name, _), x, y in zip(wanted, wide, results) if x.dtype != y.dtype
            }
        if self._checks:
            _report(outcome.report, outcome.checks, fits)
        computed = dict(zip(self._tensors, results))
        updated = dict(zip(self.variables, results[len(self._tensors) :]))
        return nest.map_structure(computed.get, self._fetches), dict(variables) | updated


def _report(report: Array | None, checks: list[PendingCheck], fits: dict[str, Array]) -> None:
    """Raise what has failed: at once if that is known, and else from a callback when the trace runs."""
    if report is None and not fits:
        return
    names = list(fits)
    report = jnp.zeros(1, np.int32) if report is None else report
    all_fit = jnp.array(list(fits.values()), bool)

    def fail(report: Array, all_fit: Array) -> None:
        raise_if_failed(report, checks)
        _raise_if_narrowed(names, all_fit)

    if isinstance(report, jax.core.Tracer) or isinstance(all_fit, jax.core.Tracer):
        passed = (report[0] == 0) & all_fit.all()
        jax.lax.cond(passed, lambda: None, lambda: jax.debug.callback(fail, report, all_fit))
    else:
        fail(report, all_fit)


def to_jax(
    fetches: Any, feeds: Any, session: Session, *, checks: bool = True
) -> tuple[PureFunction, dict[str, Array]]:
    """A pure function that computes `fetches` from `feeds`, and a copy of its variables, by name.

    Ops among the fetches, such as batch norm's updates, take effect in the variables that the function
    returns. With `checks=False` a failed assertion or a bad index goes unreported, and the function has no
    callback.
    """
    session = transfer.unwrapped(session)
    function, variables = PureFunction(fetches, feeds, session, checks), {}
    for name, variable in function.variables.items():
        value = session.variable_store.copy(variable)
        if value is None:
            raise ValueError(f"The variable '{name}' has no value. Initialize or restore it first.")
        narrowed = value.astype(_callers_dtype(name, variable.attrs["dtype"]), copy=False)
        _raise_if_narrowed([name], [narrowed is value or np.array_equal(narrowed, value)])
        variables[name] = jnp.asarray(narrowed)
    return function, variables
