"""A small regression model for the tests of Estimator, and readers of what a run leaves behind."""

import pathlib

import numpy as np

import graphlift.v1 as tf

X = np.array([[1, 2], [0, -1], [3, 1], [-2, 0]], np.float32)
Y = np.array([[3], [-1], [4], [-2]], np.float32)


def batches(size=2, epochs=None):
    return tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).repeat(epochs).batch(size)


def one_epoch():
    return batches(epochs=1)


def linear_parts(features, labels, mode):
    """The arguments that both kinds of spec take."""
    y = tf.matmul(features["x"], tf.get_variable("w", [2, 1], initializer=tf.constant_initializer(0.5)))
    if mode == tf.estimator.ModeKeys.PREDICT:
        return {"mode": mode, "predictions": {"y": y[:, 0]}}
    loss = tf.reduce_mean(tf.square(y - labels))
    train_op = tf.train.MomentumOptimizer(0.02, 0.5).minimize(loss, tf.train.get_global_step())
    return {"mode": mode, "predictions": {"y": y[:, 0]}, "loss": loss, "train_op": train_op}


def linear(features, labels, mode):
    return tf.estimator.EstimatorSpec(**linear_parts(features, labels, mode))


def weights_after(steps):
    """What `linear` learns from `batches`, worked out in NumPy."""
    weights, velocity = np.full((2, 1), 0.5), 0
    for step in range(steps):
        x, y = (column[step % 2 * 2 :][:2] for column in (X, Y))
        velocity = 0.5 * velocity + x.T @ (x @ weights - y)
        weights = weights - 0.02 * velocity
    return weights


def receiver():
    x = tf.placeholder(tf.float32, [None, 2])
    return tf.estimator.export.ServingInputReceiver({"x": x}, {"x": x})


def saved_steps(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in pathlib.Path(folder).glob("*.index"))


def scalars(folder, tag):
    """The recorded values of `tag`, by step."""
    paths = sorted(pathlib.Path(folder).glob("events.*"))
    events = [event for path in paths for event in tf.train.summary_iterator(str(path))]
    return {e.step: value.simple_value for e in events for value in e.summary.value if value.tag == tag}
