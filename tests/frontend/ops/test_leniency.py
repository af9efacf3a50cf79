"""Calls that TensorFlow refuses, but whose meaning is plain, give that result."""

import collections

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run

Pair, OtherPair = collections.namedtuple("Pair", "a b"), collections.namedtuple("OtherPair", "c d")


def column(values):
    return tf.SparseTensor([[0, 0], [1, 0]], values, [2, 1])


def integer_cell():
    ones = tf.ones([1, 1], tf.int32)
    return tf.shape(tf.nn.rnn_cell.BasicRNNCell(3, tf.identity)(ones, tf.tile(ones, [1, 3]))[0])


CASES = {
    "NumPy rank": (
        lambda: tf.tuple([tf.ones([1])], control_inputs=[tf.assert_rank([5], np.int64(1))]),
        [[1]],
    ),
    "columns of labels": (
        lambda: tf.confusion_matrix([[0], [1]], [[1], [1]], weights=[1, 2]),
        [[0, 1], [0, 2]],
    ),
    "empty slices": (lambda: tf.scatter_nd([[0]], tf.zeros([1, 0]), [2, 0]), [[], []]),
    "one padded shape": (lambda: tf.PaddingFIFOQueue(3, tf.float32, [None]).size(), 0),
    "integer weights": (
        lambda: tf.nn.safe_embedding_lookup_sparse(
            tf.eye(2), column(np.array([1, 0])), column([3, 2]), "sum"
        ),
        [[0, 3], [2, 0]],
    ),
    "one grey pixel": (lambda: tf.image.grayscale_to_rgb([2.0]), [2, 2, 2]),
    "two kinds of tuple": (
        lambda: tf.cond(tf.constant(False), lambda: Pair(1, 2), lambda: OtherPair(3, 4)),
        [3, 4],
    ),
    "a cell of integers": (integer_cell, [1, 3]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_plain_meaning_is_computed(name):
    build, want = CASES[name]
    assert np.asarray(run(build())).tolist() == want
