"""Slim's layers, scopes and variable helpers."""

import functools

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.frontend.slim import cases
from tests.recorded import check_recorded

slim = tf.contrib.slim


@pytest.mark.parametrize("name", cases.cases(tf))
def test_model_agrees_with_tensorflow(name):
    check_recorded(tf, cases, name)


@slim.add_arg_scope
def pair(a=0, b=0):
    return a, b


def test_inner_scopes_and_calls_override_outer_defaults():
    with slim.arg_scope([pair], a=1, b=1), slim.arg_scope([pair], b=2) as saved:
        assert (pair(), pair(a=3)) == ((1, 2), (3, 2))
        with slim.arg_scope({}):
            assert pair() == (0, 0)
    with pytest.raises(KeyError), slim.arg_scope(saved):
        assert pair() == (1, 2)
        raise KeyError
    assert pair() == (0, 0)


def test_a_wrapper_stands_for_the_function_that_it_wraps():
    with slim.arg_scope([functools.wraps(pair)(lambda: None)], a=5):
        assert pair() == (5, 0)
    with pytest.raises(ValueError, match="len is not decorated"), slim.arg_scope([len], a=1):
        pass


def test_end_points_are_named_after_their_scopes():
    with tf.variable_scope("net"), slim.arg_scope([slim.conv2d, slim.max_pool2d], outputs_collections="ends"):
        y = slim.max_pool2d(slim.conv2d(tf.ones([1, 4, 4, 1]), 2, 1, scope="conv1"), 2, scope="pool1")
    ends = slim.utils.convert_collection_to_dict("ends", clear_collection=True)
    assert (list(ends), ends["net/pool1"], tf.get_collection("ends")) == (["net/conv1", "net/pool1"], y, [])


def test_an_arg_scope_reaches_the_variables_of_layers():
    chooser = slim.VariableDeviceChooser(num_tasks=1)
    with slim.arg_scope([slim.model_variable], device=chooser):
        slim.fully_connected(tf.ones([1, 2]), 2)
    assert [v.device for v in slim.get_model_variables()] == ["/job:ps/task:0/device:CPU:0"] * 2


def test_variables_are_found_and_set_by_name():
    a, b, c = (slim.model_variable(name, [2]) for name in ("body/w", "body/w2", "head/w"))
    assert slim.get_variables_by_name("w") == [a, c]
    assert slim.get_model_variables("body", "2") == [b]
    assert slim.get_variables_to_restore(["head", "body"], ["body/w2"]) == [c, a]
    assert slim.filter_variables([a, b, c], ["w:"], ["^head"]) == [a]
    assert slim.get_unique_variable("body/w") is a
    with tf.Session() as session:
        slim.assign_from_values_fn({"body/w": [[1, 2]]})(session)
        np.testing.assert_array_equal(session.run(a), [1, 2])
    with pytest.raises(ValueError, match="tail wasn't found"):
        slim.assign_from_values({"tail": 0})


def test_a_train_op_counts_its_steps_and_refuses_a_loss_of_nan():
    x = tf.placeholder(tf.float32, [])
    step = tf.contrib.training.create_train_op(x * tf.Variable(3.0), tf.train.GradientDescentOptimizer(1.0))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert [session.run(step, {x: 1}) for _ in range(2)] == [3, 2]
        assert session.run(tf.train.get_global_step()) == 2
        with pytest.raises(tf.errors.InvalidArgumentError, match="LossTensor is inf or nan"):
            session.run(step, {x: np.nan})
