"""Layers name and share their variables as TensorFlow does."""

import copy

import pytest

import graphlift.v1 as tf


def test_a_reusing_scope_finds_the_same_numbered_layers():
    for reuse in (False, True):
        with tf.variable_scope("m", reuse=reuse):
            x = tf.layers.max_pooling2d(tf.layers.conv2d(tf.ones([2, 6, 6, 1]), 3, 3, use_bias=False), 2, 2)
            x = tf.layers.dense(tf.layers.dense(tf.layers.flatten(x), 4, use_bias=False), 5, use_bias=False)
    assert [(v.op.name, v.shape.as_list()) for v in tf.global_variables()] == [
        ("m/conv2d/kernel", [3, 3, 1, 3]),
        ("m/dense/kernel", [12, 4]),
        ("m/dense_1/kernel", [4, 5]),
    ]


def test_an_input_that_does_not_fit_is_told_which_demand_it_fails():
    with pytest.raises(ValueError, match="expected min_ndim=2"):
        tf.layers.dense(tf.ones([4]), 2)


def test_a_deep_copy_of_a_layer_shares_its_weights_but_not_its_settings():
    layer = tf.layers.Dense(3, name="head", kernel_regularizer=tf.nn.l2_loss)
    layer(tf.zeros([1, 2]))
    layer.notes = ["first"]
    twin = copy.deepcopy(layer)
    twin.notes.append("second")
    twin(tf.zeros([1, 2]))
    assert (twin.scope_name, twin.weights, layer.notes) == ("head", tf.global_variables(), ["first"])


def test_an_unnamed_layer_is_numbered_from_one_and_its_scope_from_zero():
    layer = tf.layers.Dense(1)
    layer(tf.zeros([1, 1]))
    assert (layer.name, layer.kernel.name) == ("dense_1", "dense/kernel:0")
    assert tf.keras.layers.Flatten().name == "flatten"
