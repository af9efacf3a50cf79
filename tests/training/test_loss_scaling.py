import numpy as np

import graphlift.v1 as tf


def test_a_step_that_overflows_is_skipped_and_the_scale_adapts():
    weight, slope = tf.Variable(0.0), tf.placeholder(tf.float32, [])
    scale = tf.train.experimental.DynamicLossScale(4, increment_period=2)
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(
        tf.train.MomentumOptimizer(1, 0), scale
    )
    step, state, seen = optimizer.minimize(weight * slope), [weight, scale()], []
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for value in 1, 1, np.inf, 1:
            session.run(step, {slope: value})
            seen.append(session.run(state))
    assert seen == [[-1, 4], [-2, 8], [-2, 4], [-3, 4]]


def test_a_checkpoint_of_the_optimizer_holds_the_scale(tmp_path):
    inner = tf.train.GradientDescentOptimizer(1)
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(inner, "dynamic")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Checkpoint(optimizer=optimizer).write(tmp_path / "model")
    key = "optimizer/loss_scale/current_loss_scale/.ATTRIBUTES/VARIABLE_VALUE"
    assert tf.train.load_variable(path, key) == 2**15


def test_contribs_manager_shrinks_the_scale_only_after_several_overflows():
    weight, slope, mixed = tf.Variable(0.0), tf.placeholder(tf.float32, []), tf.contrib.mixed_precision
    manager = mixed.ExponentialUpdateLossScaleManager(4, 2, decr_ratio=0.25)
    step = mixed.LossScaleOptimizer(tf.train.GradientDescentOptimizer(1), manager).minimize(weight * slope)
    seen = []
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for value in 1, 1, np.inf, 1, np.nan:
            session.run(step, {slope: value})
            seen.append(session.run([weight, manager.get_loss_scale()]))
    assert seen == [[-1, 4], [-2, 8], [-2, 8], [-3, 8], [-3, 2]]
