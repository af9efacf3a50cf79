"""Moving averages."""

import pytest

import graphlift.v1 as tf
from graphlift.v1.python.training import moving_averages


def after(op, feed, values, fetch):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for value in values:
            session.run(op, {feed: value})
        return session.run(fetch)


@pytest.mark.parametrize(("zero_debias", "want"), [(False, 3.75), (True, 5.0)])
def test_a_variable_starts_at_its_value_and_a_tensor_at_zero(zero_debias, want):
    var, x = tf.Variable(8.0), tf.placeholder(tf.float32, [])
    average = tf.train.ExponentialMovingAverage(0.5, zero_debias=zero_debias)
    with tf.control_dependencies([var.assign(x)]):
        op = average.apply([var, x])
    assert after(op, x, [3, 6], [average.average(var), average.average(x)]) == pytest.approx([5.75, want])


def test_num_updates_caps_the_decay():
    x = tf.placeholder(tf.float32, [])
    average = tf.train.ExponentialMovingAverage(0.99, num_updates=2)
    assert after(average.apply([x]), x, [4], average.average(x)) == pytest.approx(3)


def test_debiasing_forgets_the_start_and_names_its_state():
    var, x = tf.Variable(100.0, name="v"), tf.placeholder(tf.float32, [])
    ops = [moving_averages.assign_moving_average(var, x, 0.5) for _ in range(2)]
    assert after(ops[0], x, [3, 6], var) == pytest.approx(5)
    names = [v.op.name for v in tf.global_variables()]
    assert names == ["v", "v/biased", "v/local_step", "v/biased_1", "v/local_step_1"]


def test_weighted_average():
    x = tf.placeholder(tf.float32, [])
    average = moving_averages.weighted_moving_average(x, 0.5, x)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert [session.run(average, {x: value}) for value in (2, 4)] == pytest.approx([2, 3.6])


def test_variables_to_restore_maps_shadows_to_their_variables():
    weight, step = tf.Variable(1.0, name="w"), tf.train.create_global_step()
    average = tf.train.ExponentialMovingAverage(0.9)
    want = {"w/ExponentialMovingAverage": weight, "global_step": step}
    assert average.variables_to_restore() == want
    average.apply()
    assert average.variables_to_restore() == want


def test_integers_are_refused():
    with pytest.raises(TypeError, match="half, float, or double"):
        tf.train.ExponentialMovingAverage(0.9).apply([tf.Variable(1)])
