"""The registry of Kullback-Leibler divergences between pairs of distribution classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import vocabulary as ops
from graphlift.frontend.ops.control.basics import Assert

DIVERGENCES: dict[tuple[type, type], Callable[..., Any]] = {}


class RegisterKL:
    """Decorates the function `(a, b, name=None)` that gives KL(a || b) for two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._pair = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(kl_fn):
            raise TypeError(f"kl_fn must be callable, received: {kl_fn}")
        if self._pair in DIVERGENCES:
            a, b = (kind.__name__ for kind in self._pair)
            raise ValueError(f"KL({a} || {b}) has already been registered to: {DIVERGENCES[self._pair]}")
        DIVERGENCES[self._pair] = kl_fn
        return kl_fn


def closed_form(kind: type) -> Callable[..., Any]:
    """Register a formula of `(a, b)` for two distributions of one class."""

    def register(formula: Callable[[Any, Any], Tensor]) -> Any:
        def scoped(a: Any, b: Any, name: str | None = None) -> Tensor:
            with ops.name_scope(name, f"kl_{kind.__name__.lower()}", a._graph_parents + b._graph_parents):
                return formula(a, b)

        return RegisterKL(kind, kind)(scoped)

    return register


def registered(type_a: type, type_b: type) -> Callable[..., Any] | None:
    """The function for the nearest pair of base classes."""
    pairs = [(i + j, (a, b)) for i, a in enumerate(type_a.__mro__) for j, b in enumerate(type_b.__mro__)]
    ordered = sorted(pairs, key=lambda pair: pair[0])
    return next((DIVERGENCES[pair] for _, pair in ordered if pair in DIVERGENCES), None)


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """KL(a || b), for each member of the batch."""
    a, b = distribution_a, distribution_b
    function = registered(type(a), type(b))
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
