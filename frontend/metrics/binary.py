"""Metrics of a two-class classifier: its four outcomes, at one threshold or along a curve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies
from graphlift.frontend.metrics.streaming import Metric, metric, paired, ratio, summed
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast, to_float
from graphlift.frontend.ops.checks import assert_greater_equal, assert_less_equal
from graphlift.frontend.ops.math import elementwise as math
from graphlift.frontend.ops.math.reductions import argmin, reduce_sum
from graphlift.frontend.weighting import weights_for

TP, FN, TN, FP = ALL = "true_positives", "false_negatives", "true_negatives", "false_positives"
EPSILON = 1e-7


def _weighed(outcome: str, actual: Tensor, predicted: Tensor, weights: Tensor) -> Tensor:
    """The weight of each case that has this outcome, and 0 for the others."""
    actual = actual if outcome in (TP, FN) else ~actual
    return to_float(actual & (predicted if outcome in (TP, FP) else ~predicted)) * weights


def outcome_totals(outcomes: Sequence[str], labels: Any, predictions: Any, weights: Any) -> list[Tensor]:
    """The total weight of each outcome in a batch. All that is not zero counts as true."""
    y, p = paired(cast(labels, "bool"), cast(predictions, "bool"))
    weights = weights_for(p, weights)
    return [reduce_sum(_weighed(outcome, y, p, weights)) for outcome in outcomes]


def swept(
    formula: Callable[..., Any],
    outcomes: Sequence[str],
    labels: Any,
    predictions: Any,
    thresholds: Any,
    weights: Any,
) -> Metric:
    """`formula` of the outcomes' totals at each threshold, above which a prediction counts as true."""
    problem = "predictions must be in [0, 1]"
    y, p = paired(cast(labels, "bool"), to_float(predictions))
    limits = assert_greater_equal(p, 0.0, message=problem), assert_less_equal(p, 1.0, message=problem)
    weights = reshape(weights_for(p, weights), [1, -1])
    with control_dependencies(limits):
        above = reshape(p, [1, -1]) > reshape(constant(thresholds, "float32"), [-1, 1])
    steps = {key: reduce_sum(_weighed(key, reshape(y, [1, -1]), above, weights), 1) for key in outcomes}
    return summed(formula, **steps)


def even_thresholds(count: int) -> list[float]:
    """`count` thresholds from just below 0 to just above 1."""
    return [-EPSILON, *(i / (count - 1) for i in range(1, count - 1)), 1 + EPSILON]


def _counters(outcome: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    def count(labels: Any, predictions: Any, weights: Any = None) -> Metric:
        """The total weight of the cases with this outcome."""
        return summed(lambda total: total, count=outcome_totals([outcome], labels, predictions, weights)[0])

    def counts(labels: Any, predictions: Any, thresholds: Any, weights: Any = None) -> Metric:
        """The total weight of the cases with this outcome, at each threshold."""
        return swept(lambda totals: totals, [outcome], labels, predictions, thresholds, weights)

    count.__name__, counts.__name__ = outcome, f"{outcome}_at_thresholds"
    return metric(outcome)(count), metric(outcome)(counts)


def shares(name: str, part: str, rest: str) -> tuple[Callable[..., Metric], ...]:
    """The metrics `part / (part + rest)`, plain and at thresholds."""

    def share(labels: Any, predictions: Any, weights: Any = None) -> Metric:
        """The share that one outcome has among two; 0 while there is neither."""
        totals = outcome_totals([part, rest], labels, predictions, weights)
        return summed(
            lambda a, b: ratio(a, a + b), **{f"{part}/count": totals[0], f"{rest}/count": totals[1]}
        )

    def at_thresholds(labels: Any, predictions: Any, thresholds: Any, weights: Any = None) -> Metric:
        """The share that one outcome has among two, at each threshold."""
        return swept(
            lambda a, b: a / (EPSILON + a + b), [part, rest], labels, predictions, thresholds, weights
        )

    share.__name__, at_thresholds.__name__ = name, f"{name}_at_thresholds"
    return metric(name)(share), metric(at_thresholds.__name__)(at_thresholds)


true_positives, true_positives_at_thresholds = _counters(TP)
false_negatives, false_negatives_at_thresholds = _counters(FN)
true_negatives, true_negatives_at_thresholds = _counters(TN)
false_positives, false_positives_at_thresholds = _counters(FP)
precision, precision_at_thresholds = shares("precision", TP, FP)
recall, recall_at_thresholds = shares("recall", TP, FN)


def _interpolated_area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
    """The exact area under precision and recall, if between thresholds the counts are what is linear."""
    called = tp + fp
    more, fewer, gained = called[:-1], called[1:], tp[:-1] - tp[1:]
    slope = ratio(gained, more - fewer)
    growth = math.log(where_v2((more > 0) & (fewer > 0), ratio(more, fewer), 1.0))
    return reduce_sum(ratio(slope * (gained + (tp[1:] - slope * fewer) * growth), (tp + fn)[1:]))


_HEIGHTS = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "careful_interpolation": lambda left, right: (left + right) / 2,
    "minoring": math.minimum,
    "majoring": math.maximum,
}


@metric("auc")
def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    *,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Any = None,
) -> Metric:
    """The area under the ROC or the precision-recall ("PR") curve, from its points at some thresholds."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, {curve} unknown")
    if summation_method not in _HEIGHTS:
        raise ValueError(f"Invalid summation_method: {summation_method}")
    cuts = (
        even_thresholds(num_thresholds)
        if thresholds is None
        else [-EPSILON, *sorted(thresholds), 1 + EPSILON]
    )

    def area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        small = 1e-6
        found = (tp + small) / (tp + fn + small)
        x, y = (
            (fp / (fp + tn + small), found) if curve == "ROC" else (found, (tp + small) / (tp + fp + small))
        )
        return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    exact = (curve, summation_method) == ("PR", "careful_interpolation")
    return swept(_interpolated_area if exact else area, ALL, labels, predictions, cuts, weights)


def where_nearest(values: Tensor, measure: Tensor, target: float) -> Tensor:
    """The first of `values` at which `measure` comes nearest to `target`."""
    return gather(values, argmin(math.abs(measure - target), 0))


def _check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"`{name}` must be in the range [0, 1].")


@metric("sensitivity_at_specificity")
def sensitivity_at_specificity(
    labels: Any, predictions: Any, specificity: float, weights: Any = None, num_thresholds: int = 200
) -> Metric:
    """The share of positives found, at the threshold that rejects this share of the negatives."""
    _check_share("specificity", specificity)

    def formula(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return where_nearest(tp / (tp + fn + EPSILON), tn / (tn + fp + EPSILON), specificity)

    return swept(formula, ALL, labels, predictions, even_thresholds(num_thresholds), weights)


@metric("specificity_at_sensitivity")
def specificity_at_sensitivity(
    labels: Any, predictions: Any, sensitivity: float, weights: Any = None, num_thresholds: int = 200
) -> Metric:
    """The share of negatives rejected, at the highest threshold that finds this share of the positives."""
    _check_share("sensitivity", sensitivity)

    def formula(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return where_nearest((tn / (tn + fp + EPSILON))[::-1], (tp / (tp + fn + EPSILON))[::-1], sensitivity)

    cuts = [*even_thresholds(num_thresholds)[:-1], 1 - EPSILON]  # Alone of its kind, it stops short of 1.
    return swept(formula, ALL, labels, predictions, cuts, weights)
