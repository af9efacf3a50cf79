"""The registry of Kullback-Leibler divergences between pairs of distribution classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.class_tables import ClassTable
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import primitives as ops
from graphlift.frontend.ops.control.basics import Assert

DIVERGENCES = ClassTable("KL")


def RegisterKL(dist_cls_a: type, dist_cls_b: type) -> Callable[..., Any]:
    """A decorator for the function `(a, b, name=None)` that gives KL(a || b) for two classes."""
    return DIVERGENCES.register(dist_cls_a, dist_cls_b)


def closed_form(kind: type) -> Callable[..., Any]:
    """Register a formula of `(a, b)` for two distributions of one class."""

    def register(formula: Callable[[Any, Any], Tensor]) -> Any:
        def scoped(a: Any, b: Any, name: str | None = None) -> Tensor:
            with ops.name_scope(name, f"kl_{kind.__name__.lower()}", a._graph_parents + b._graph_parents):
                return formula(a, b)

        return RegisterKL(kind, kind)(scoped)

    return register


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """KL(a || b), for each member of the batch."""
    a, b = distribution_a, distribution_b
    function = DIVERGENCES.nearest(type(a), type(b))
    if function is None:
        raise NotImplementedError(
            f"No KL(distribution_a || distribution_b) registered for distribution_a type {type(a).__name__} "
            f"and distribution_b type {type(b).__name__}"
        )
    with ops.name_scope("KullbackLeibler"):
        result = function(a, b, name=name)
        if allow_nan_stats:
            return result
        message = f"KL calculation between {a.name} and {b.name} returned NaN values. Values:"
        return ops.checked(result, [Assert(~ops.reduce_any(ops.is_nan(result)), [message, result])])


def cross_entropy(ref: Any, other: Any, allow_nan_stats: bool = True, name: str | None = None) -> Tensor:
    """The expected value, under `ref`, of `-other.log_prob`."""
    with ops.name_scope(name, "cross_entropy"):
        return ref.entropy() + kl_divergence(ref, other, allow_nan_stats)
