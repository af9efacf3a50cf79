"""Moments and normalizations."""

import numpy as np

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run


def test_every_way_to_moments_agrees():
    def ways(x):
        from_sums = tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], 0.5 + tf.zeros([], x.dtype)))
        return *tf.nn.moments(x, [0]), *tf.nn.weighted_moments(x, [0], 2.0), *from_sums

    check_op(ways, lambda x: (x.mean(0), x.var(0)) * 3, floats(4, 3))


def test_fused_batch_norm_uses_the_biased_variance_and_reports_the_unbiased():
    x, scale, offset, axes = floats(2, 2, 2, 3), floats(3), floats(3, seed=1), (0, 1, 2)
    y = (x - x.mean(axes)) / np.sqrt(x.var(axes) + 1e-3) * scale + offset
    check_op(lambda *inputs: tf.nn.fused_batch_norm(*inputs)[0], y, x, scale, offset)
    assert_same(run(tf.nn.fused_batch_norm(x, scale, offset)[1:]), (x.mean(axes), x.var(axes, ddof=1)))
    given = x.mean(axes), x.var(axes)
    assert_same(run(tf.nn.fused_batch_norm(x, scale, offset, *given, is_training=False)[0]), y)
    assert_same(run(tf.nn.batch_normalization(x, *given, offset, scale, 1e-3)), y)


def test_l2_normalize_and_lrn():
    x = floats(2, 1, 1, 4)
    check_op(lambda x: tf.nn.l2_normalize(x, 3), x / np.linalg.norm(x, axis=3, keepdims=True), x)
    band = abs(np.arange(4) - np.arange(4)[:, None]) <= 1
    check_op(lambda x: tf.nn.lrn(x, 1, 2, 0.5, 0.75), x / (2 + 0.5 * (x * x) @ band) ** 0.75, x)
