"""Processor time per step of a tiny model: in a Session, with the standard hooks, and in an Estimator.

graphlift run benchmarks/hook_overhead.py    # or with TensorFlow 1.15's python
"""

import tempfile
import time

import numpy as np
import tensorflow as tf

STEPS, WARM_UP = 5000, 100


def model_fn(features, labels, mode):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
    tf.summary.scalar("loss", loss)
    train_op = tf.train.GradientDescentOptimizer(0.01).minimize(loss, tf.train.get_or_create_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)


def input_fn():
    batch = np.ones((8, 4), np.float32), np.ones((8, 1), np.float32)
    return tf.data.Dataset.from_tensors(batch).repeat().make_one_shot_iterator().get_next()


class Clock(tf.train.SessionRunHook):
    def __init__(self, label):
        self.label, self.runs = label, 0

    def after_run(self, *_):
        self.runs += 1
        if self.runs == WARM_UP:
            self.start = time.process_time()
        if self.runs == WARM_UP + STEPS:
            print(f"{self.label}: {(time.process_time() - self.start) / STEPS * 1e6:.0f} us a step")


def loop(label, make_session):
    with tf.Graph().as_default():
        spec, clock = model_fn(*input_fn(), "train"), Clock(label)
        initializer = tf.global_variables_initializer()
        with make_session() as session:
            if isinstance(session, tf.Session):
                session.run(initializer)
            for _ in range(WARM_UP + STEPS):
                session.run([spec.train_op, spec.loss])
                clock.after_run()


with tempfile.TemporaryDirectory() as folder:
    loop("Session", tf.Session)
    loop("MonitoredTrainingSession", lambda: tf.train.MonitoredTrainingSession(checkpoint_dir=f"{folder}/a"))
    tf.estimator.Estimator(model_fn, f"{folder}/b").train(input_fn, [Clock("Estimator")], WARM_UP + STEPS)
