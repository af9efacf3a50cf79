"""Activations, softmax, biases and dropout."""

import numpy as np
import pytest
from scipy import special

import graphlift.v1 as tf
from graphlift.frontend.ops.nn.activations import BiasAddV1
from tests.checking import assert_same, check_op, floats, run

ACTIVATIONS = {
    "relu": (lambda x: np.maximum(x, 0), 0),
    "relu6": (lambda x: np.clip(x, 0, 6), 0),
    "leaky_relu": (lambda x: np.maximum(x, 0.2 * x), 0.2),
    "elu": (lambda x: np.where(x < 0, np.expm1(x), x), 1),
    "selu": (lambda x: 1.050701 * np.where(x < 0, 1.6732632 * np.expm1(x), x), 1.050701),
    "softplus": (lambda x: np.logaddexp(x, 0), 0.5),
    "softsign": (lambda x: x / (1 + abs(x)), 1),
    "swish": (lambda x: x * special.expit(x), 0.5),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_and_its_slope_at_zero(name):
    function, (reference, slope) = getattr(tf.nn, name), ACTIVATIONS[name]
    check_op(function, reference, floats(3, 4, low=-8, high=8))
    x = tf.constant(0.0)
    assert run(tf.gradients(function(x), x)[0]) == pytest.approx(slope)


@pytest.mark.parametrize(("name", "axis"), [("softmax", -1), ("softmax", 1), ("log_softmax", -3)])
def test_softmax_along_any_axis(name, axis):
    function, reference = getattr(tf.nn, name), getattr(special, name)
    check_op(lambda x: function(x, axis), lambda x: reference(x, axis), floats(2, 3, 4))


def test_slopes_can_be_differentiated_again():
    x = floats(3, 4, low=-8, high=8)
    wide, step = x.astype(float), 1e-6
    want = tuple((f(wide + step) - f(wide - step)) / (2 * step) for f, _ in ACTIVATIONS.values())
    check_op(lambda x: [tf.gradients(getattr(tf.nn, name)(x), x)[0] for name in ACTIVATIONS], want, x)


def test_the_older_bias_op():
    check_op(BiasAddV1, np.add, floats(2, 3), floats(3))


def test_bias_add_to_channels_first():
    inputs = floats(2, 3, 4), floats(3)
    check_op(lambda x, b: tf.nn.bias_add(x, b, "NCW"), lambda x, b: x + b[:, None], *inputs)


def test_l2_loss_and_zero_fraction():
    check_op(tf.nn.l2_loss, lambda x: (x * x).sum() / 2, floats(2, 3))
    assert run(tf.nn.zero_fraction([0, 1, 2, 3])) == 0.25


def test_dropout_shares_its_mask_with_the_gradient_and_along_the_noise_shape():
    x, keep = tf.ones([2000, 2]), tf.placeholder(tf.float32)
    y = tf.nn.dropout(x, keep, noise_shape=[None, 1], seed=1)
    value, slope = run([y, tf.gradients(y, x)[0]], {keep: 0.25})
    assert set(value.flat) == {0, 4} and value.mean() == pytest.approx(1, abs=0.15)
    assert_same(slope, value)
    assert_same(value[:, 0], value[:, 1])
    with pytest.raises(ValueError, match="range"):
        tf.nn.dropout(x, rate=1.0)
