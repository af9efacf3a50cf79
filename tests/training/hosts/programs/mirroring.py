"""One of two processes under MirroredStrategy. The input of the second ends first."""

import sys

import numpy as np

import graphlift.v1 as tf


def model_fn(features, mode):
    loss = tf.get_variable("w", initializer=0.0) * tf.reduce_mean(features)
    train = tf.train.GradientDescentOptimizer(1.0).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)


def input_fn(input_context):
    own = input_context.input_pipeline_id
    return tf.data.Dataset.from_tensors([1.0 + 2 * own]).repeat(20 - 12 * own)


config = tf.estimator.RunConfig(f"{sys.argv[1]}/mirrored", train_distribute=tf.distribute.MirroredStrategy())
estimator = tf.estimator.Estimator(model_fn, config=config).train(input_fn)
np.testing.assert_allclose([estimator.get_variable_value(name) for name in ("global_step", "w")], [2, -4])
