"""Hands a loss and its gradient, as functions of one flat vector, to an optimizer outside the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

from graphlift.frontend import logs
from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.graph.sessions import get_default_session
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, zeros_like
from graphlift.frontend.ops.basic import placeholder
from graphlift.frontend.variables.variable import ResourceVariable


def _flat(tensors: list[Any]) -> Tensor:
    return concat([reshape(convert_to_tensor(x), [-1]) for x in tensors], 0)


class ExternalOptimizerInterface:
    """Minimizes `loss` while `equalities` stay zero and `inequalities` stay at or above zero.

    `var_to_bounds` maps a variable to its least and greatest values. A subclass defines `_minimize`.
    """

    def __init__(
        self,
        loss: Any,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self._vars = list(get_collection(GraphKeys.TRAINABLE_VARIABLES) if var_list is None else var_list)
        if not self._vars:
            raise ValueError("No variables to optimize.")
        self._loss, self.optimizer_kwargs = loss, optimizer_kwargs
        self._equalities, self._inequalities = list(equalities or ()), list(inequalities or ())
        self._shapes = [var.shape.as_list() for var in self._vars]
        self._packed_bounds = None
        if var_to_bounds is not None:
            self._packed_bounds = [
                pair
                for var, sizes in zip(self._vars, self._shapes)
                for pair in zip(
                    *(np.broadcast_to(x, sizes).flat for x in var_to_bounds.get(var, (-np.inf, np.inf)))
                )
            ]
        self._packed_var = _flat(self._vars)
        self._slopes = {y: self._slope(y) for y in (loss, *self._equalities, *self._inequalities)}
        self._update_placeholders = [placeholder(var.dtype.base_dtype, var.shape) for var in self._vars]
        self._var_updates = [var.assign(x).op for var, x in zip(self._vars, self._update_placeholders)]

    def _slope(self, y: Tensor) -> Tensor:
        return _flat(
            [zeros_like(var) if g is None else g for g, var in zip(gradients(y, self._vars), self._vars)]
        )

    def _unpacked(self, x: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([np.prod(sizes, dtype=int) for sizes in self._shapes])
        return [part.reshape(sizes) for part, sizes in zip(np.split(x, ends[:-1]), self._shapes)]

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        """Run the whole optimization, and leave the result in the variables.

        `loss_callback` gets the values of `fetches` at each evaluation of the loss, and `step_callback`
        the flat vector after each step.
        """
        session, fetches = session or get_default_session(), list(fetches or ())
        if session is None:
            raise ValueError("No default session is registered. Pass `session`.")

        def store(x: np.ndarray, **options: Any) -> None:
            session.run(self._var_updates, dict(zip(self._update_placeholders, self._unpacked(x))), **options)

        def at(x: np.ndarray, wanted: Any) -> Any:
            # Each use of a resource variable reads it anew, so no feed can stand for it.
            if any(isinstance(var, ResourceVariable) for var in self._vars):
                store(x)
                return session.run(wanted, feed_dict)
            return session.run(wanted, dict(zip(self._vars, self._unpacked(x))) | dict(feed_dict or {}))

        def loss_and_slope(x: np.ndarray) -> tuple[Any, Any]:
            loss, slope, *others = at(x, [self._loss, self._slopes[self._loss], *fetches])
            if loss_callback is not None:
                loss_callback(*others)
            return loss, slope

        def functions(tensors: Any) -> list[Callable[..., Any]]:
            return [lambda x, y=y: at(x, y) for y in tensors]

        found = self._minimize(
            initial_val=session.run(self._packed_var),
            loss_grad_func=loss_and_slope,
            equality_funcs=functions(self._equalities),
            equality_grad_funcs=functions(map(self._slopes.get, self._equalities)),
            inequality_funcs=functions(self._inequalities),
            inequality_grad_funcs=functions(map(self._slopes.get, self._inequalities)),
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda xk: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        store(found, **run_kwargs)

    def _minimize(self, **problem: Any) -> np.ndarray:
        """The best vector, for the keywords that `minimize` passes."""
        raise NotImplementedError("To use ExternalOptimizerInterface, subclass it and define _minimize.")


def _in_doubles(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: np.asarray(function(x), np.float64)


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Passes its other keywords to `scipy.optimize.minimize`. The method is L-BFGS-B unless one is given."""

    def _minimize(self, **problem: Any) -> np.ndarray:
        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            loss, slope = problem["loss_grad_func"](x)
            return np.asarray(loss, np.float64).item(), slope.astype(np.float64)

        ours = {
            "jac": True,
            # SciPy chooses what to pass by the name of the callback's parameter.
            "callback": lambda xk, *more: problem["step_callback"](xk, *more),
            "bounds": problem["packed_bounds"],
            "constraints": [
                {"type": kind, "fun": _in_doubles(function), "jac": _in_doubles(slope)}
                for kind, role in (("eq", "equality"), ("ineq", "inequality"))
                for function, slope in zip(problem[f"{role}_funcs"], problem[f"{role}_grad_funcs"])
            ],
        }
        options = {"method": "L-BFGS-B"} | problem["optimizer_kwargs"]
        if clashes := sorted(ours.keys() & options):
            raise ValueError(
                f"Optimizer keyword arg '{clashes[0]}' is set automatically and cannot be injected manually. "
                "Bounds go in var_to_bounds."
            )
        result = scipy.optimize.minimize(
            objective, problem["initial_val"].astype(np.float64), **ours, **options
        )
        logs.info("Optimization ended with the objective at %f: %s", result.fun, result.message)
        return result.x
