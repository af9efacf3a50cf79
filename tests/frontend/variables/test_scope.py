"""Scopes name and share variables, and hand them their defaults."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run


def test_default_names_restart_so_that_a_second_call_shares():
    def block():
        with tf.variable_scope(None, "b"):
            return tf.get_variable("w", [2])

    model = tf.make_template("t", lambda: [block(), block()])
    first = model()
    assert [v.name for v in first] == ["t/b/w:0", "t/b_1/w:0"]
    assert model() == first
    with pytest.raises(ValueError, match="already exists"):
        tf.get_variable("t/b/w", [2])


def test_parts_join_into_the_whole_and_are_regularized():
    value, penalty = np.arange(10, dtype="f").reshape(5, 2), tf.contrib.layers.l2_regularizer(2.0)
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(2), regularizer=penalty):
        whole = tf.get_variable("w", [5, 2], initializer=value)
    assert [part._save_slice_info.spec for part in whole] == ["5 2 0,3:0,2", "5 2 3,2:0,2"]
    np.testing.assert_array_equal(run(tf.convert_to_tensor(whole)), value)
    assert sum(run(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))) == 285


def test_orthogonal_rows_times_their_transpose_are_the_identity():
    q, eye = run([tf.orthogonal_initializer()([3, 5]), tf.initializers.identity()([3, 3])])
    np.testing.assert_allclose(q @ q.T, eye, atol=1e-5)
