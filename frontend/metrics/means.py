"""Metrics that are a weighted mean."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.metrics.streaming import Metric, metric, paired, ratio, summed
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import zeros_like
from graphlift.frontend.ops.basic import cast, to_float
from graphlift.frontend.ops.math import elementwise as math
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.weighting import weights_for


def _mean(values: Any, weights: Any, finish: Any = lambda mean: mean) -> Metric:
    values = to_float(values)
    weights = weights_for(values, weights)
    steps = {"total": reduce_sum(values * weights), "count": reduce_sum(weights)}
    return summed(lambda total, count: finish(ratio(total, count)), **steps)


@metric("mean")
def mean(values: Any, weights: Any = None) -> Metric:
    """The mean of all entries."""
    return _mean(values, weights)


@metric("mean")
def mean_tensor(values: Any, weights: Any = None) -> Metric:
    """The mean of each entry over the batches, which have one known shape."""
    values = to_float(values)
    weights = weights_for(values, weights)
    weights.set_shape(values.shape)
    return summed(ratio, total_tensor=values * weights, count_tensor=weights)


@metric("accuracy")
def accuracy(labels: Any, predictions: Any, weights: Any = None) -> Metric:
    """The share of predictions that equal their labels."""
    y, p = paired(labels, predictions)
    return _mean(math.equal(cast(p, y.dtype.base_dtype), y), weights)


@metric("percentage_below_threshold")
def percentage_below(values: Any, threshold: Any, weights: Any = None) -> Metric:
    """The share, from 0 to 1, of values below `threshold`."""
    return _mean(math.less(values, threshold), weights)


@metric("mean_absolute_error")
def mean_absolute_error(labels: Any, predictions: Any, weights: Any = None) -> Metric:
    """The mean distance of predictions from labels."""
    y, p = paired(labels, predictions)
    return _mean(math.abs(p - y), weights)


@metric("mean_squared_error")
def mean_squared_error(labels: Any, predictions: Any, weights: Any = None) -> Metric:
    """The mean squared distance of predictions from labels."""
    return _mean(math.squared_difference(*paired(labels, predictions)), weights)


@metric("root_mean_squared_error")
def root_mean_squared_error(labels: Any, predictions: Any, weights: Any = None) -> Metric:
    """The square root of the mean squared error."""
    return _mean(math.squared_difference(*paired(labels, predictions)), weights, math.sqrt)


@metric("mean_relative_error")
def mean_relative_error(labels: Any, predictions: Any, normalizer: Any, weights: Any = None) -> Metric:
    """The mean of each distance over its `normalizer`. Where that is 0, the error counts as 0."""
    y, p = paired(labels, predictions)
    scale, error = paired(convert_to_tensor(normalizer), math.abs(p - y))
    return _mean(where_v2(math.equal(scale, 0), zeros_like(error), math.div(error, scale)), weights)


@metric("mean_cosine_distance")
def mean_cosine_distance(labels: Any, predictions: Any, dim: int, weights: Any = None) -> Metric:
    """One minus the mean dot product of unit vectors along `dim`."""
    y, p = paired(labels, predictions)
    return _mean(reduce_sum(y * p, dim, keepdims=True), weights, lambda similarity: 1.0 - similarity)
