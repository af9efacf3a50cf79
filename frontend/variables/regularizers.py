"""Regularizers: functions from weights to a scalar penalty."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collection, get_collection, name_scope
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.nn.activations import l2_loss

Penalty = Callable[[Any], Tensor | None]


def _scaled(measure: Penalty, scale: Any, scope: str | None, default_name: str) -> Penalty:
    if isinstance(scale, numbers.Integral) or (isinstance(scale, numbers.Real) and scale < 0):
        raise ValueError(f"scale cannot be an integer or negative: {scale}")
    if isinstance(scale, numbers.Real) and scale == 0:
        return lambda weights: None

    def penalty(weights: Any) -> Tensor:
        with name_scope(scope, default_name, [weights]) as name:
            factor = convert_to_tensor(scale, weights.dtype, "scale")
            return elementwise.multiply(factor, measure(weights), name)

    return penalty


def l1_regularizer(scale: Any, scope: str | None = None) -> Penalty:
    """`scale` times the sum of magnitudes."""
    return _scaled(lambda weights: reduce_sum(elementwise.abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Penalty:
    """`scale` times half the sum of squares."""
    return _scaled(l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None) -> Penalty | None:
    """The L1 and the L2 penalty together."""
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def sum_regularizer(regularizer_list: Sequence[Penalty | None], scope: str | None = None) -> Penalty | None:
    """The sum of several penalties; None if there are none."""
    parts = [part for part in regularizer_list if part is not None]

    def penalty(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for part in parts if (term := part(weights)) is not None]
            return elementwise.add_n(terms, name) if terms else None

    return penalty if parts else None


def apply_regularization(regularizer: Penalty, weights_list: Sequence[Any] | None = None) -> Tensor:
    """The total penalty of the weights (by default WEIGHTS), which joins the regularization losses."""
    weights_list = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("No weights to regularize.")
    with name_scope("get_regularization_penalty", values=weights_list) as name:
        terms = [constant(0.0) if term is None else term for term in map(regularizer, weights_list)]
        if any(term.shape.ndims != 0 for term in terms):
            raise ValueError("regularizer must return a scalar Tensor")
        total = elementwise.add_n(terms, name)
    add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
