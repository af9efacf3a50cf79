"""The metrics of `tf.contrib.metrics`, most of which take the predictions before the labels."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import wrap_axis
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.metrics import binary, classes, means
from graphlift.frontend.metrics.streaming import (
    Metric,
    advanced,
    metric,
    metric_variable,
    paired,
    ratio,
    summed,
)
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import shape, zeros
from graphlift.frontend.ops.basic import cast, identity, to_float
from graphlift.frontend.ops.math import elementwise as math
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from graphlift.frontend.ops.math.sequences import range as range_of
from graphlift.frontend.ops.math.sorting import in_top_k
from graphlift.frontend.ops.state import assign, assign_add
from graphlift.frontend.signatures import with_signature
from graphlift.frontend.weighting import weights_for


def _swapped(current: Callable[..., Metric], *dropped: str, **older_names: str) -> Callable[..., Metric]:
    """`current` with its first two parameters exchanged, some left out and some under other names."""
    labels, predictions, *rest = inspect.signature(current).parameters.values()
    kept = [p for p in (predictions, labels, *rest) if p.name not in dropped]
    parameters = [p.replace(name=older_names.get(p.name, p.name)) for p in kept]
    return with_signature(
        current, parameters, lambda given: current(**{p.name: x for p, x in zip(kept, given.values())})
    )


streaming_accuracy = _swapped(means.accuracy)
streaming_mean_absolute_error = _swapped(means.mean_absolute_error)
streaming_mean_squared_error = _swapped(means.mean_squared_error)
streaming_root_mean_squared_error = _swapped(means.root_mean_squared_error)
streaming_mean_relative_error = _swapped(means.mean_relative_error)
streaming_mean_cosine_distance = _swapped(means.mean_cosine_distance)
streaming_true_positives = _swapped(binary.true_positives)
streaming_true_negatives = _swapped(binary.true_negatives)
streaming_false_positives = _swapped(binary.false_positives)
streaming_false_negatives = _swapped(binary.false_negatives)
streaming_true_positives_at_thresholds = _swapped(binary.true_positives_at_thresholds)
streaming_true_negatives_at_thresholds = _swapped(binary.true_negatives_at_thresholds)
streaming_false_positives_at_thresholds = _swapped(binary.false_positives_at_thresholds)
streaming_false_negatives_at_thresholds = _swapped(binary.false_negatives_at_thresholds)
streaming_precision = _swapped(binary.precision)
streaming_precision_at_thresholds = _swapped(binary.precision_at_thresholds)
streaming_recall = _swapped(binary.recall)
streaming_recall_at_thresholds = _swapped(binary.recall_at_thresholds)
streaming_false_positive_rate, streaming_false_positive_rate_at_thresholds = map(
    _swapped, binary.shares("false_positive_rate", binary.FP, binary.TN)
)
streaming_false_negative_rate, streaming_false_negative_rate_at_thresholds = map(
    _swapped, binary.shares("false_negative_rate", binary.FN, binary.TP)
)
streaming_auc = _swapped(binary.auc, "summation_method", "thresholds")
streaming_sensitivity_at_specificity = _swapped(binary.sensitivity_at_specificity)
streaming_specificity_at_sensitivity = _swapped(binary.specificity_at_sensitivity)
streaming_mean_iou = _swapped(classes.mean_iou)
streaming_sparse_precision_at_k = _swapped(classes.precision_at_k)
streaming_sparse_precision_at_top_k = _swapped(
    classes.precision_at_top_k, "k", predictions_idx="top_k_predictions"
)
streaming_sparse_recall_at_k = _swapped(classes.recall_at_k)
streaming_sparse_average_precision_at_k = _swapped(classes.average_precision_at_k)


@metric(lambda given: f"recall_at_{given['k']}")
def streaming_recall_at_k(predictions: Any, labels: Any, k: int, weights: Any = None) -> Metric:
    """The share of labels that are among the `k` classes with the highest predictions."""
    return inspect.unwrap(means.mean)(in_top_k(predictions, labels, k), weights)


@metric("count")
def count(values: Any, weights: Any = None) -> Metric:
    """The number of values, or their total weight."""
    return summed(lambda total: total, count=reduce_sum(weights_for(convert_to_tensor(values), weights)))


@metric("f1")
def f1_score(labels: Any, predictions: Any, weights: Any = None, num_thresholds: int = 200) -> Metric:
    """The harmonic mean of precision and recall, at the threshold where it is best."""

    def best(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
        right, found = (tp / (binary.EPSILON + tp + wrong) for wrong in (fp, fn))
        return reduce_max(2 * right * found / (right + found + binary.EPSILON))

    cuts = binary.even_thresholds(num_thresholds)
    return binary.swept(best, [binary.TP, binary.FN, binary.FP], labels, predictions, cuts, weights)


@metric("covariance")
def streaming_covariance(predictions: Any, labels: Any, weights: Any = None) -> Metric:
    """The unbiased sample covariance; NaN until there are two samples. Weights count as frequencies."""
    y, p = paired(labels, predictions)
    weights = weights_for(p, weights)
    names = "count", "mean_prediction", "mean_label", "comoment"
    seen, *centers, _ = sums = [metric_variable([], "float32", name=name) for name in names]
    # Each batch is centered on its own means, so that large means cost no precision.
    size = reduce_sum(weights)
    own = [ratio(reduce_sum(x * weights), size) for x in (p, y)]
    gaps, share = [new - old for new, old in zip(own, centers)], ratio(size, seen + size)
    comoment = reduce_sum((p - own[0]) * (y - own[1]) * weights) + gaps[0] * gaps[1] * seen * share
    return advanced(
        lambda seen, _, __, comoment: where_v2(seen > 1, comoment / (seen - 1), np.nan),
        sums,
        [size, gaps[0] * share, gaps[1] * share, comoment],
    )


@metric("pearson_r")
def streaming_pearson_correlation(predictions: Any, labels: Any, weights: Any = None) -> Metric:
    """The covariance of predictions and labels, over both their standard deviations."""
    y, p = paired(labels, predictions)
    pairs = {"covariance": (p, y), "variance_predictions": (p, p), "variance_labels": (y, y)}
    parts = [streaming_covariance(*pair, weights, name=name) for name, pair in pairs.items()]
    value, update = (both / (math.sqrt(a) * math.sqrt(b)) for both, a, b in zip(*parts))
    return value, update


@metric("streaming_concat")
def streaming_concat(values: Any, axis: int = 0, max_size: int | None = None) -> Metric:
    """All batches joined along `axis`, up to `max_size` entries. The update gives their number."""
    values = convert_to_tensor(values)
    if values.shape.ndims is None:
        raise ValueError("`values` must have statically known rank")
    axis = wrap_axis(axis, values.shape.ndims)
    order = [axis, *(other for other in range(values.shape.ndims) if other != axis)]
    rows = transpose(values, order)
    rest = rows.shape.as_list()[1:]
    if None in rest:
        raise ValueError("all dimensions of `values` other than the dimension to concatenate must be known")
    store = metric_variable([0, *rest], values.dtype.base_dtype, False, "array")
    used = metric_variable([], "int32", name="size")
    value = transpose(store[:used], np.argsort(order))
    value.set_shape([None if i == axis else size for i, size in enumerate(values.shape.as_list())])

    rows = rows if max_size is None else rows[: max_size - used]
    added, room = shape(rows)[0], shape(store)[0]
    # The store at least doubles when it grows, since each of its sizes is compiled anew.
    spare = zeros([where_v2(used + added > room, used + added, 0), *rest], rows.dtype)
    total = room + shape(spare)[0]
    places = range_of(total)
    # A gather, because no scatter takes strings.
    is_new = (places >= used) & (places < used + added)
    filled = gather(concat([store, spare, rows], 0), where_v2(is_new, total + places - used, places))
    with control_dependencies([assign(store, filled, validate_shape=False)]):
        return value, identity(assign_add(used, added))


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> Tensor:
    """The share of one batch's predictions that equal their labels. It keeps no state."""
    with name_scope(name, "accuracy", [predictions, labels]):
        p, y = convert_to_tensor(predictions), convert_to_tensor(labels)
        if y.dtype.is_floating or y.dtype.is_complex:
            raise ValueError(f"Labels should have bool, integer, or string dtype, not {y.dtype!r}")
        if not y.dtype.is_compatible_with(p.dtype):
            raise ValueError(f"Dtypes of predictions and labels should match: {p.dtype!r} and {y.dtype!r}")
        right = cast(math.equal(p, y), "float32")
        if weights is None:
            return reduce_mean(right)
        return reduce_sum(right * to_float(weights)) / reduce_sum(0 * right + to_float(weights))


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Tensor], list[Tensor]]:
    """The values and the updates of some metrics, as two lists."""
    if not value_update_tuples:
        raise ValueError("Expected at least one value_tensor/update_op pair")
    values, updates = zip(*value_update_tuples)
    return list(values), list(updates)


def aggregate_metric_map(
    names_to_tuples: Mapping[Any, Metric],
) -> tuple[dict[Any, Tensor], dict[Any, Tensor]]:
    """The values and the updates of named metrics, as two dicts."""
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values)), dict(zip(names_to_tuples, updates))
