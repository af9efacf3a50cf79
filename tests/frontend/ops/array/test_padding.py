import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, check_case, floats, run

X, EDGES = floats(2, 3), [[0, 0], [2, 1]]


@pytest.mark.parametrize(
    "case",
    [
        (lambda x: tf.pad(x, EDGES, constant_values=3), np.pad(X, EDGES, constant_values=3), [X]),
        (lambda x: tf.pad(x, EDGES, "reflect"), np.pad(X, EDGES, "reflect"), [X]),
        (lambda x: tf.pad(x, EDGES, "SYMMETRIC"), np.pad(X, EDGES, "symmetric"), [X]),
        (lambda x: tf.tile(x, [2, 2]), np.tile(X, [2, 2]), [X]),
        (lambda x: tf.repeat(x, 2, 1), X.repeat(2, 1), [X]),
        (lambda x: tf.repeat(x, [2, 0, 1], 1), X.repeat([2, 0, 1], 1), [X], {"static": False}),
        (tf.meshgrid, tuple(np.meshgrid(X[0], X[:, 0])), [X[0], X[:, 0]]),
    ],
)
def test_enlarging(case):
    check_case(*case)


def test_strings_are_padded_with_empty_ones():
    assert run(tf.pad(["a"], [[1, 0]])).tolist() == [b"", b"a"]


def test_wrong_ranks_and_wide_mirrors_are_refused():
    assert_refused(tf.pad, [5, [[2, 1]]], "The first dimension of paddings must be the rank of inputs")
    assert_refused(tf.tile, [[5], 3], "Expected multiples to be 1-D")
    assert_refused(lambda x: tf.pad(x, [[2, 0]], "REFLECT"), [[1, 2]], "less than the dimension size")
