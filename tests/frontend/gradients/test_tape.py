"""GradientTape, Jacobians, and the wrappers that change a function's gradient."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.gradients.jacobians import jacobian
from tests.checking import assert_same, run


def test_a_tape_differentiates_only_what_it_recorded():
    v, x, other = tf.Variable(2.0, use_resource=True), tf.constant(5.0), tf.constant(3.0)
    before = x * x
    with tf.GradientTape() as tape:
        unwatched = x * 7
        tape.watch(x)
        with tape.stop_recording():
            hidden = x * 11
        y = before + unwatched + hidden + x * v * other
    found = tape.gradient(y, {"x": x, "v": v, "other": other})
    assert found.pop("other") is None
    assert tape.watched_variables() == (v,)
    with tf.Session() as session:
        session.run(v.initializer)
        assert session.run(found) == {"x": 6, "v": 15}
    with pytest.raises(RuntimeError, match="only be called once"):
        tape.gradient(y, x)


def test_nested_tapes_and_batch_jacobians():
    x = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape(persistent=True) as inner:
            inner.watch(x)
            y = x**3
        slope = inner.gradient(y, x)
    second, rows = run([outer.gradient(slope, x), inner.batch_jacobian(y, x)])
    assert_same(second, np.float32([[6, 12], [18, 24]]))
    assert_same(rows, np.float32([np.diag([3, 12]), np.diag([27, 48])]))


def test_the_jacobian_of_a_loop():
    x = tf.constant([1.0, 2.0])
    y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * x[::-1]), [0, x])[1]
    found, missing = jacobian(y, [x, tf.constant(1.0)])
    assert (found.shape, missing) == ([2, 2], None)
    assert run(found).tolist() == [[4, 4], [4, 1]]


def test_a_recomputed_and_a_passed_through_gradient():
    v, x = tf.Variable(2.0, use_resource=True), tf.constant(3.0)
    y, z = tf.recompute_grad(lambda x: x * x * v)(x), tf.grad_pass_through(tf.round)(x * 1.25)
    with tf.Session() as session:
        session.run(v.initializer)
        assert session.run([tf.gradients(y, [x, v]), z, tf.gradients(z, x)]) == [[12, 9], 4, [1.25]]
