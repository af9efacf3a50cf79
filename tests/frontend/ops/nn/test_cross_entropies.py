"""Losses that are computed from logits."""

import numpy as np
import pytest
from scipy.special import log_expit, log_softmax

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, ints, run


def test_sparse_labels_and_the_second_derivative():
    def loss(x, labels):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x)

    x, labels = floats(2, 3, 4), ints(4, 2, 3)
    check_op(loss, -(np.eye(4)[labels] * log_softmax(x, -1)).sum(-1), x, labels)
    slope = np.exp(log_softmax(x[0], -1)) - np.eye(4)[labels[0]]
    check_op(lambda x, labels: tf.gradients(loss(x, labels), x)[0], slope, x[0], labels[0], batch=[])
    with pytest.raises(tf.errors.InvalidArgumentError, match="label value of 4"):
        run(loss(x[0], [0, 4, 1]))


def test_dense_labels_along_any_axis():
    check_op(
        lambda p, x: tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax(p, 1), x, 1),
        lambda p, x: -(np.exp(log_softmax(p, 1)) * log_softmax(x, 1)).sum(1),
        floats(2, 3, 4),
        floats(2, 3, 4, seed=1),
    )


def test_the_gradient_is_softmax_minus_labels_whatever_they_sum_to():
    x, labels = tf.zeros([1, 2]), tf.constant([[2.0, 0.0]])
    slopes = tf.gradients(tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=x), [x, labels])
    assert slopes[1] is None
    assert_same(run(slopes[0]), np.array([[-1.5, 0.5]]))


def test_elementwise_losses():
    def losses(z, x):
        plain = tf.nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x)
        return plain, tf.nn.weighted_cross_entropy_with_logits(z, x, 3.0), tf.nn.log_poisson_loss(z, x)

    z, x = floats(5, low=0), floats(5, seed=1)
    positive, negative = -z * log_expit(x), (z - 1) * log_expit(-x)
    check_op(losses, (positive + negative, 3 * positive + negative, np.exp(x) - z * x), z, x)
