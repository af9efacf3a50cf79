"""Metrics of a classifier with many classes: by class, and of its best `k` guesses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.metrics.streaming import Metric, metric, paired, ratio, summed
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.matrices import diag_part
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import ones_like, reshape, shape
from graphlift.frontend.ops.basic import cast, to_float
from graphlift.frontend.ops.checks import assert_less, assert_non_negative
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.math.counting import confusion_matrix
from graphlift.frontend.ops.math.elementwise import div_no_nan, equal, minimum, not_equal
from graphlift.frontend.ops.math.reductions import cumsum, reduce_any, reduce_mean, reduce_sum
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.math.sorting import sort, top_k
from graphlift.frontend.ops.sparse.conversion import as_sparse, sparse_tensor_to_dense
from graphlift.frontend.weighting import broadcast_weights, rank_of, weights_for, with_last_axis

_ABSENT = np.int64(np.iinfo(np.int64).min)
"""Pads the rows of sets of labels."""


def _flat(labels: Any, predictions: Any, weights: Any, dtype: str) -> tuple[Tensor, Tensor, Tensor]:
    y, p = paired(*(reshape(cast(x, "int64"), [-1]) for x in (labels, predictions)))
    if weights is not None and (weights := cast(weights, dtype)).shape.ndims != 0:
        weights = reshape(weights, [-1])
    return y, p, weights_for(y, weights, dtype)


@metric("mean_iou")
def mean_iou(labels: Any, predictions: Any, num_classes: int, weights: Any = None) -> Metric:
    """Intersection over union, averaged over the classes seen. The update gives the confusion matrix."""
    y, p, weights = _flat(labels, predictions, weights, "float64")
    step = confusion_matrix(y, p, num_classes, "float64", weights=weights)
    step.set_shape([num_classes, num_classes])
    matrix, update = summed(lambda matrix: matrix, total_confusion_matrix=step)
    both = to_float(diag_part(matrix))
    either = to_float(reduce_sum(matrix, 0) + reduce_sum(matrix, 1)) - both
    return div_no_nan(
        reduce_sum(ratio(both, either)), reduce_sum(to_float(not_equal(either, 0))), "mean_iou"
    ), update


@metric("mean_accuracy")
def mean_per_class_accuracy(labels: Any, predictions: Any, num_classes: int, weights: Any = None) -> Metric:
    """Accuracy, averaged over all classes. The update gives each class's."""
    y, p, weights = _flat(labels, predictions, weights, "float32")
    problem = "labels must be in [0, num_classes)"
    limits = assert_non_negative(y, message=problem), assert_less(y, np.int64(num_classes), message=problem)
    y = with_dependencies(limits, y)
    total, right = (
        unsorted_segment_sum(x, y, num_classes) for x in (weights, weights * to_float(equal(y, p)))
    )
    each, update = summed(lambda total, count: ratio(count, total), total=total, count=right)
    return reduce_mean(each, name="mean_accuracy"), update


def _label_rows(labels: Any, guesses: Tensor, change: Callable[[Tensor], Tensor] = lambda ids: ids) -> Tensor:
    """Dense or sparse labels, after `change`, as a padded row for each row of `guesses`."""
    if not is_sparse(labels):
        return with_last_axis(change(cast(labels, "int64")), rank_of(guesses))
    labels = as_sparse(labels)
    ids = SparseTensor(labels.indices, change(cast(labels.values, "int64")), labels.dense_shape)
    return with_last_axis(sparse_tensor_to_dense(ids, _ABSENT), rank_of(guesses))


def _as_set(rows: Tensor, only: int | None = None) -> Tensor:
    """`rows` with each id once, or with no id but `only`."""
    rows = sort(rows)
    kept = concat([ones_like(rows[..., :1], "bool"), not_equal(rows[..., 1:], rows[..., :-1])], -1)
    return where_v2(kept if only is None else kept & equal(rows, only), rows, _ABSENT)


def _count(holds: Tensor) -> Tensor:
    return reduce_sum(cast(holds, "float64"), -1)


def _among(ids: Tensor, others: Tensor) -> Tensor:
    return reduce_any(equal(ids[..., None], others[..., None, :]), -1) & not_equal(ids, _ABSENT)


def _row_weights(weights: Any, rows: Tensor) -> Tensor:
    return broadcast_weights(cast(1.0 if weights is None else weights, "float64"), rows)


def _at_k(name: str, k: Any, class_id: int | None = None) -> str:
    return f"{name}_at_{'k' if k is None else k}" + ("" if class_id is None else f"_class{class_id}")


def _set_shares(name: str, miss: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    def of_ids(
        labels: Any, predictions_idx: Any, k: Any = None, class_id: int | None = None, weights: Any = None
    ) -> Metric:
        """The share of right guesses among the guesses (precision) or the labels (recall); NaN of none."""
        guesses = cast(predictions_idx, "int64")
        truth, guesses = _as_set(_label_rows(labels, guesses), class_id), _as_set(guesses, class_id)
        hits = _count(_among(guesses, truth))
        misses = _count(not_equal(guesses if name == "precision" else truth, _ABSENT)) - hits
        weights = _row_weights(weights, hits)
        steps = {"true_positive": hits, miss: misses}
        return summed(
            lambda hits, misses: hits / (hits + misses),
            **{_at_k(key, k, class_id): reduce_sum(step * weights) for key, step in steps.items()},
        )

    def of_scores(
        labels: Any, predictions: Any, k: Any, class_id: int | None = None, weights: Any = None
    ) -> Metric:
        """Precision or recall, when the guesses are the `k` classes with the highest predictions."""
        return of_ids(labels, top_k(predictions, k).indices, k, class_id, weights)

    of_ids.__name__, of_scores.__name__ = f"{name}_at_top_k", f"{name}_at_k"
    decorate = metric(lambda given: _at_k(name, given["k"], given["class_id"]))
    return decorate(of_scores), decorate(of_ids)


precision_at_k, precision_at_top_k = _set_shares("precision", "false_positive")
recall_at_k, recall_at_top_k = _set_shares("recall", "false_negative")


@metric(lambda given: _at_k("average_precision", given["k"]))
def average_precision_at_k(labels: Any, predictions: Any, k: int, weights: Any = None) -> Metric:
    """The mean, over rows, of the average precision at each right one among the best `k` guesses."""
    if k < 1:
        raise ValueError(f"Invalid k={k}.")
    guesses, classes = cast(top_k(predictions, k).indices, "int64"), shape(predictions, out_type="int64")[-1]
    return _average_precision(
        labels, guesses, k, weights, lambda ids: where_v2(ids < classes, ids, np.int64(-1))
    )


@metric("average_precision_at_top_k")
def _average_precision_at_top_k(labels: Any, predictions_idx: Any, weights: Any = None) -> Metric:
    """`average_precision_at_k`, given the best guesses in order."""
    guesses = cast(predictions_idx, "int64")
    if (k := guesses.shape[-1].value) is None:
        raise ValueError("The last dimension of predictions_idx must be set.")
    return _average_precision(labels, guesses, k, weights, lambda ids: ids)


def _average_precision(
    labels: Any, guesses: Tensor, k: int, weights: Any, change: Callable[[Tensor], Tensor]
) -> Metric:
    truth = _label_rows(labels, guesses, change)
    # A negative label pads a dense row, but in a sparse one it counts as a label that was missed.
    wanted = _count(not_equal(_as_set(truth), _ABSENT) if is_sparse(labels) else truth >= 0)
    right = cast(_among(guesses, truth), "float64")
    rows = reduce_sum(right * cumsum(right, -1) / np.arange(1.0, k + 1), -1) / minimum(wanted, k)
    weights = _row_weights(weights, rows)
    # TensorFlow's variable has a suffix because an op of its own has taken the name "Max".
    steps = {"max_1": reduce_sum(weights), "total": reduce_sum(rows * weights)}
    return summed(lambda most, total: div_no_nan(total, most), **steps)
