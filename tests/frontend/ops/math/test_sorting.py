import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.math.sorting import nth_element
from tests.checking import check_case, floats, run

X = floats(3, 4)


@pytest.mark.parametrize(
    "case",
    [
        (lambda x: tf.nn.top_k(x, 2), (-np.sort(-X)[:, :2], np.argsort(-X)[:, :2]), [X]),
        (lambda x: nth_element(x, 1, reverse=True), np.sort(X)[:, -2], [X]),
        (tf.sort, np.sort(X), [X]),
        (lambda x: tf.argsort(x, 0, "DESCENDING"), np.argsort(-X, 0), [X], {"batch": []}),
        (
            lambda x, t: tf.nn.in_top_k(x, t, 1),
            [True, False, False, False],
            [np.float32([[1, 1], [0, 1], [1, np.nan], [0, 0]]), np.int32([1, 0, 0, 2])],
        ),
        (tf.searchsorted, [[1, 0]], [np.int32([[1, 2, 2]]), np.int32([[2, 0]])]),
        (lambda x, v: tf.searchsorted(x, v, "right"), [[3, 0]], [np.int32([[1, 2, 2]]), np.int32([[2, 0]])]),
    ],
)
def test_ranking(case):
    check_case(*case)


def test_ties_go_to_the_lower_index_and_zeros_of_either_sign_tie():
    assert run(tf.nn.top_k([-0.0, 1, 0.0, 1], 4).indices).tolist() == [1, 3, 0, 2]


def test_the_lowest_integer_sorts_first():
    assert run(tf.sort([0, -(2**31), 5])).tolist() == [-(2**31), 0, 5]


def test_nothing_is_less_or_greater_than_nan_in_a_search():
    bounds = [tf.searchsorted([1.0, 2.0], [np.nan], side)[0] for side in ("left", "right")]
    assert run(bounds) == [0, 2]


@pytest.mark.parametrize("k", [1, 9])
@pytest.mark.parametrize(
    "values",
    [
        np.float32([0, -np.inf, 2, -0.0, -3, 2, np.inf, -1, 0]),
        np.int32([0, -(2**31), 2, 0, -3, 2, 2**31 - 1, -1, 0]),
    ],
)
def test_top_k_puts_the_earlier_of_equal_entries_first(values, k):
    slot = tf.placeholder(values.dtype, [9])
    assert (
        tf.Session().run(tf.nn.top_k(slot, k).indices, {slot: values}).tolist()
        == [6, 2, 5, 0, 3, 8, 7, 4, 1][:k]
    )
