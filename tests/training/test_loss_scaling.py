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
