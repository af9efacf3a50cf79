import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.array.selection import unique_v2, unique_with_counts_v2
from tests.checking import assert_refused, check_case, floats

X, Y, MASK = floats(2, 2), floats(2, 2, seed=1), np.array([True, False])
VAGUE = {"static": False}


@pytest.mark.parametrize(
    "case",
    [
        (tf.where, np.where(MASK[:, None], X, Y), [MASK, X, Y]),
        (tf.where_v2, np.where(MASK, X, Y), [MASK, X, Y], {"batch": [1, 2]}),
        (
            lambda x: (*unique_with_counts_v2(x, [1]), unique_v2(x, [0]).idx),
            tuple(map(np.int32, ([[5, 1], [5, 1]], [0, 1, 0], [2, 1], [0, 0]))),
            [np.int32([[5, 1, 5]] * 2)],
            VAGUE,
        ),
        (tf.where, np.argwhere(X > 0), [X > 0], VAGUE),
        (lambda x: tf.boolean_mask(x, X > 0), X[X > 0], [X], VAGUE),
        (lambda n: tf.sequence_mask(n, 2), [[True, False], [False, False]], [np.int64([1, 0])]),
        (
            tf.unique_with_counts,
            tuple(map(np.array, ([7, 2], [0, 1, 0], [2, 1]))),
            [np.int32([7, 2, 7])],
            VAGUE,
        ),
        (tf.unique, (np.array([7, 2]), np.array([0, 1, 0])), [np.int32([7, 2, 7])], VAGUE),
        (tf.setdiff1d, tuple(np.array([[7, 7], [0, 2]])), [np.int32([7, 2, 7]), np.int32([2])], VAGUE),
    ],
)
def test_selecting(case):
    check_case(*case)


def test_where_does_not_broadcast():
    assert_refused(tf.where, [MASK, X, Y[0]], "must have the same size")


def test_the_gradient_of_a_mask_is_dense():
    x = tf.placeholder(tf.float32, [None, 3])
    assert isinstance(tf.gradients(tf.boolean_mask(x, [True, False]), x)[0], tf.Tensor)


def test_an_empty_tensor_may_have_unknown_sizes():
    assert tf.transpose(tf.placeholder(tf.int32, [None, 0]), [1, 0]).shape.as_list() == [0, None]
