"""What outlasts one call of `run`: partial runs, tensor handles, and a server's containers."""

import pytest

import graphlift.v1 as tf


def test_a_partial_run_draws_and_writes_once():
    a, b, v = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, []), tf.Variable(0.0)
    hidden = tf.random_normal([]) + tf.assign_add(v, a)
    first, second = -hidden, hidden * b
    with tf.Session() as session:
        session.run(v.initializer)
        handle = session.partial_run_setup([first, second], [a, b])
        with pytest.raises(tf.errors.InvalidArgumentError, match="can't be computed from the feeds so far"):
            session.partial_run(handle, first)
        value = session.partial_run(handle, first, {a: 1})
        with pytest.raises(tf.errors.InvalidArgumentError, match="already been fed"):
            session.partial_run(handle, second, {a: 1, b: 2})
        assert session.partial_run(handle, second, {b: 2}) == -2 * value
        assert session.run(v) == 1


def test_a_handle_keeps_a_tensor_until_it_is_deleted():
    x = tf.constant([1, 2])
    with tf.Session() as session:
        kept = session.run(tf.get_session_handle(x * 3))
        holder, value = tf.get_session_tensor(kept.handle, tf.int32)
        assert session.run(value + 1, {holder: kept.handle}).tolist() == [4, 7]
        assert session.run(-x, {x: kept}).tolist() == [-3, -6]
        kept.delete()
        with pytest.raises(tf.errors.InvalidArgumentError, match="not in the session store"):
            session.run(value, {holder: kept.handle})


def test_reset_forgets_the_variables_of_one_container():
    plain = tf.Variable(1)
    with tf.container("scratch"):
        contained = tf.Variable(2)
    target = tf.train.Server.create_local_server().target
    with tf.Session(target) as session:
        session.run(tf.global_variables_initializer())
        assert session.run([plain, contained]) == [1, 2]
        tf.Session.reset(target, ["scratch"])
        assert session.run(plain) == 1
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run([plain, contained])
