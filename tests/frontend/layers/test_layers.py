"""Layers and losses have TensorFlow's variables, values, gradients and updates."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run
from tests.frontend.layers import cases
from tests.frontend.rnn.models import wave
from tests.recorded import check_recorded


@pytest.mark.parametrize("name", cases.cases(tf))
def test_model_agrees_with_tensorflow(name):
    check_recorded(tf, cases, name)


@pytest.mark.parametrize(("fused", "variance"), [(None, 2), (False, 1)])
def test_only_fused_batch_norm_keeps_the_unbiased_variance(fused, variance):
    layer = tf.layers.BatchNormalization(momentum=0.0, fused=fused)
    layer(tf.reshape([1.0, 3.0], [2, 1, 1, 1]), training=True)
    np.testing.assert_allclose(run(layer.updates), [[2], [variance]])


def test_channels_first_gives_the_transposed_result():
    def model(x, layout, axis):
        with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
            x = tf.layers.conv2d(x, 3, 2, data_format=layout, bias_initializer="uniform")
            x = tf.layers.conv2d_transpose(x, 2, 2, 2, data_format=layout)
            x = tf.layers.separable_conv2d(x, 4, 2, data_format=layout)
            x = tf.layers.batch_normalization(x, axis, training=True)
            return tf.layers.max_pooling2d(x, 2, 2, data_format=layout)

    x = wave([2, 4, 5, 3])
    last, first = run([model(x, "channels_last", 3), model(x.transpose(0, 3, 1, 2), "channels_first", 1)])
    np.testing.assert_allclose(first.transpose(0, 2, 3, 1), last, atol=1e-4)


def test_dropout_acts_in_training_only():
    flag = tf.placeholder(tf.bool, [])
    y = tf.layers.dropout(tf.ones([100]), 0.75, seed=1, training=flag)
    assert set(run(y, {flag: True})) == {0, 4}
    assert set(run(y, {flag: False})) == {1}


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: tf.layers.dense(tf.placeholder(tf.float32, [2, None]), 2), "should be defined"),
        (lambda: tf.layers.conv2d(tf.ones([2, 3, 4]), 2, 1), "incompatible with the layer"),
        (lambda: tf.layers.conv2d(tf.ones([1, 3, 3, 1]), 2, 1, padding="causal"), "padding"),
        (lambda: tf.layers.dense(tf.ones([2, 3]), 2, "rleu"), "Unknown activation"),
        (lambda: tf.losses.mean_squared_error(tf.ones([2, 2]), tf.ones([2, 2]), [1, 2]), "broadcast"),
    ],
)
def test_bad_arguments_are_named(build, problem):
    with pytest.raises(ValueError, match=problem):
        build()
