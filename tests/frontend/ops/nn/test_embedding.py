"""Embedding lookups."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, floats, run

TABLE = floats(8, 2)


@pytest.mark.parametrize(
    ("strategy", "shards"),
    [("mod", [TABLE]), ("mod", [TABLE[i::3] for i in range(3)]), ("div", np.array_split(TABLE, 3))],
)
def test_lookup_has_a_sparse_gradient(strategy, shards):
    ids, shards = np.array([[7, 0, 3], [6, 2, 5]]), [tf.Variable(shard) for shard in shards]
    rows = tf.nn.embedding_lookup(shards, ids, strategy)
    assert rows.shape == (2, 3, 2)
    assert_same(run(rows), TABLE[ids])
    assert all(isinstance(gradient, tf.IndexedSlices) for gradient in tf.gradients(rows, shards))


def test_max_norm_shortens_each_row():
    rows = tf.nn.embedding_lookup(tf.constant([[3.0, 4.0], [0.3, 0.4]]), [0, 1], max_norm=1.0)
    assert_same(run(rows), np.array([[0.6, 0.8], [0.3, 0.4]]))


def sparse(values):
    return tf.SparseTensor([[0, 0], [0, 1], [1, 0]], values, [3, 2])


@pytest.mark.parametrize(("combiner", "divisors"), [("sum", [1, 1]), ("mean", [7, 2]), ("sqrtn", [5, 2])])
def test_combiners(combiner, divisors):
    rows = tf.nn.embedding_lookup_sparse(TABLE, sparse([1, 5, 1]), sparse([3.0, 4.0, 2.0]), combiner=combiner)
    assert_same(run(rows), np.array([3 * TABLE[1] + 4 * TABLE[5], 2 * TABLE[1]]) / np.c_[divisors])


@pytest.mark.parametrize(("default_id", "default"), [(None, [0, 0]), (2, TABLE[2])])
def test_safe_lookup_fills_examples_with_no_valid_id(default_id, default):
    rows = tf.nn.safe_embedding_lookup_sparse(TABLE, sparse([1, 5, -1]), default_id=default_id)
    assert_same(run(rows), np.array([(TABLE[1] + TABLE[5]) / 2, default, default]))
