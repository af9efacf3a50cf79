"""The optimizers of `contrib.opt`."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.recorded import check_recorded
from tests.training.opt import cases

opt = tf.contrib.opt


@pytest.mark.parametrize("name", cases.cases(tf))
def test_steps_agree_with_tensorflow(name):
    check_recorded(tf, cases, name)


@pytest.mark.parametrize("use_resource", [False, True])
def test_scipy_finds_the_minimum_within_bounds(use_resource):
    x, goal = tf.Variable([0.0, 0.0], use_resource=use_resource), tf.placeholder(tf.float32, [2])
    loss, seen = tf.reduce_sum((x - goal) ** 2), []
    optimizer = opt.ScipyOptimizerInterface(loss, var_to_bounds={x: (-1, [5, 1])}, options={"maxiter": 20})
    with tf.Session() as session:
        session.run(x.initializer)
        optimizer.minimize(session, {goal: [2, 3]}, [loss], loss_callback=seen.append)
        np.testing.assert_allclose(session.run(x), [2, 1], atol=1e-4)
    np.testing.assert_allclose([seen[0], seen[-1]], [13, 4], atol=1e-4)


def test_scipy_keeps_to_constraints():
    x = tf.Variable([3.0, 3.0])
    optimizer = opt.ScipyOptimizerInterface(
        tf.reduce_sum(x * x), equalities=[x[0] - 1], inequalities=[x[1] - 2], method="SLSQP"
    )
    with tf.Session() as session:
        session.run(x.initializer)
        optimizer.minimize()
        np.testing.assert_allclose(session.run(x), [1, 2], atol=1e-4)


def test_the_swapping_saver_stores_averages_under_the_variables_keys(tmp_path):
    x = tf.Variable(1.0, name="x")
    optimizer = opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(1.0), 0.75)
    step = optimizer.minimize(4 * x)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        path = optimizer.swapping_saver().save(session, str(tmp_path / "model"))
    assert [tf.train.load_variable(path, key) for key in ("x", "x/ExponentialMovingAverage")] == [0, -3]
