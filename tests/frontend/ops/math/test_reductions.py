"""Reductions, running totals and segments."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import check_op, floats

X = floats(5, 3, low=0.5, high=2)


def by_segment(reduce, rows, ids, empty):
    return np.stack([reduce(rows[ids == i], 0) if i in ids else np.full(3, empty) for i in range(3)])


def root_mean(rows, axis):
    return rows.sum(axis) / len(rows) ** 0.5


def test_reductions_over_the_batch():
    reductions = tf.reduce_min, tf.math.reduce_euclidean_norm, tf.argmax
    want = X.min(0), np.linalg.norm(X, axis=0), X.argmax(0), (X > 0.7).all(0), (X > 1.9).any(0)
    check_op(
        lambda x: [*(f(x, 0) for f in reductions), tf.reduce_all(x > 0.7, 0), tf.reduce_any(x > 1.9, 0)],
        want,
        X,
    )


def test_running_totals():
    want = X.cumprod(1) / X, np.logaddexp.accumulate(X, 1)
    check_op(lambda x: (tf.cumprod(x, 1, exclusive=True), tf.math.cumulative_logsumexp(x, -1)), want, X)


def test_linspace():
    check_op(lambda x: tf.linspace(x[0, 0], x[0, 1], 4), np.linspace(*X[0, :2], 4), X, gradient=False)


def test_unsorted_segments():
    ids = np.int32([2, 0, -1, 2, 1])
    kinds = {
        "sum": np.sum,
        "prod": np.prod,
        "max": np.max,
        "min": np.min,
        "mean": np.mean,
        "sqrt_n": root_mean,
    }
    check_op(
        lambda x, ids: [getattr(tf, f"unsorted_segment_{kind}")(x, ids, 3) for kind in kinds],
        tuple(by_segment(reduce, X, ids, None) for reduce in kinds.values()),
        X,
        ids,
    )


@pytest.mark.parametrize("fed", [False, True])
def test_sorted_segments_are_as_many_as_the_ids_say(fed):
    ids = np.int32([0, 0, 2, 2, 2])
    kinds = {"sum": 0, "prod": 1, "max": 0, "min": 0, "mean": 0}
    want = tuple(by_segment(getattr(np, kind), X, ids, empty) for kind, empty in kinds.items())

    def reduce(x, ids=ids):
        return [
            getattr(tf, f"segment_{kind}")(x[:5] if fed else tf.gather(x, range(5)), ids) for kind in kinds
        ]

    check_op(reduce, want, X, *[ids][:fed], static=False, gradient=not fed, fed_shape=fed)


def test_sparse_segments():
    picks, ids = np.int32([4, 0, 0, 1, 3]), np.int32([0, 0, 0, 2, 2])
    kinds = {"sum": np.sum, "mean": np.mean, "sqrt_n": root_mean}
    check_op(
        lambda *inputs: [getattr(tf.sparse, f"segment_{kind}")(*inputs, num_segments=3) for kind in kinds],
        tuple(by_segment(reduce, X[picks], ids, 0) for reduce in kinds.values()),
        X,
        picks,
        ids,
    )


def test_extremes_pass_over_nan():
    def extremes(x):
        by_rows = tf.reduce_max(x, 1), -tf.reduce_min(-x, 1)
        return *by_rows, tf.segment_max(tf.gather(tf.transpose(x), range(3)), [0, 0, 0])[0]

    x = np.float32([[np.nan, 1, 2], [1, 2, np.nan], [np.nan] * 3])
    check_op(extremes, (np.array([2, 2, -np.inf]),) * 3, x, gradient=False, static=False)


def test_a_euclidean_norm_over_no_axes_is_its_input():
    norms = [tf.math.reduce_euclidean_norm([[-3.0, 4.0]], axis) for axis in ([], 1)]
    assert [x.tolist() for x in tf.Session().run(norms)] == [[[-3, 4]], [5]]
