"""Rows compared as sets and as sequences."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import check_op, run

A, B = np.array([[3, 1, 3], [0, 0, 0], [5, 2, 0]]), np.array([[1, 4], [7, 0], [2, 5]])
dense, sparse = tf.identity, tf.sparse.from_dense


@pytest.mark.parametrize(
    ("operation", "first", "second", "want"),
    [
        (tf.sets.intersection, dense, dense, [[1, -1], [0, -1], [2, 5]]),
        (tf.sets.difference, sparse, dense, [[3], [-1], [-1]]),
        (tf.sets.union, sparse, sparse, [[1, 3, 4], [7, -1, -1], [2, 5, -1]]),
    ],
)
def test_set_operations(operation, first, second, want):
    rows = lambda a, b: tf.sparse.to_dense(operation(first(a), second(b)), -1)
    check_op(rows, np.array(want), A, B, static=False)


def test_size_counts_distinct_values():
    check_op(lambda a: tf.sets.size(sparse(a)), np.array([2, 0, 2]), A, static=False)


def test_edit_distance():
    def distances(a, b):
        return tf.edit_distance(sparse(a), sparse(b), False), tf.edit_distance(sparse(b), sparse(a))

    check_op(distances, (np.array([2, 1, 2]), np.array([2 / 3, np.inf, 1])), A, B, static=False)


def test_unsorted_entries_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of order"):
        run(tf.sets.size(tf.SparseTensor([[1, 0], [0, 0]], [1, 2], [2, 1])))
