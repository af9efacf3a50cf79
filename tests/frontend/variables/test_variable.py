"""Ref and resource variables: initial values, updates, and the order of reads."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.state import variable_op
from tests.checking import run

both_kinds = pytest.mark.parametrize("resource", [False, True])


@both_kinds
def test_an_initial_value_may_read_another_variable(resource):
    first = tf.Variable(2.0, use_resource=resource)
    second = tf.Variable(first * 3, use_resource=resource)
    with tf.Session() as session:
        session.run(second.initializer)
        assert session.run(tf.report_uninitialized_variables()).tolist() == [b"Variable"]
        assert session.run(second) == 6
        first.load(5)
        session.run(second.initializer)
        assert second.eval() == 15


@both_kinds
def test_a_read_follows_its_control_dependencies(resource):
    v = tf.Variable(1, use_resource=resource)
    before = v + 0
    with tf.control_dependencies([before]):
        update = tf.assign_add(v, 1)
    with tf.control_dependencies([update]):
        after = v + 0
    assert run([before, after]) == [1, 2]


@pytest.mark.parametrize(("resource", "seen"), [(False, 5), (True, 1)])
def test_only_a_resource_variable_is_read_as_a_snapshot(resource, seen):
    v = tf.Variable(1, use_resource=resource)
    read = tf.identity(v)
    with tf.control_dependencies([read]):
        update = tf.assign(v, 5)
    with tf.control_dependencies([update]):
        later = read + 0
    assert run(later) == seen


def test_variables_swap_and_do_not_share_a_buffer():
    a, b = tf.Variable([1]), tf.Variable([2])
    old_a = a + 0
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run([tf.assign(a, b), tf.assign(b, old_a)])
        session.run(tf.assign_add(b, [10]))
        assert session.run([a, b]) == [2, 11]


@both_kinds
def test_scatter_sums_repeats_and_a_slice_can_be_assigned(resource):
    v, w = (tf.Variable([1, 2, 3], use_resource=resource) for _ in range(2))
    added, sliced = run([tf.scatter_add(v, [0, 0], 4), w[1:].assign([5, 6])])
    assert (added.tolist(), sliced.tolist()) == ([9, 2, 3], [1, 5, 6])


def test_a_shape_changes_only_without_validation():
    v, value = tf.Variable([1, 2]), tf.placeholder(tf.int32)
    with pytest.raises(ValueError, match="shapes of both tensors"):
        tf.assign(v, [1, 2, 3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="shapes of both tensors"):
        run(tf.assign(v, value), {value: [1, 2, 3]})
    assert run(tf.assign(v, value, validate_shape=False), {value: [1, 2, 3]}).tolist() == [1, 2, 3]


def test_a_shapeless_variable_takes_the_shape_of_its_value():
    bare = variable_op([1, 2], tf.complex64, set_shape=False)
    assigned = tf.assign(bare, [[1j, 2]])
    assert (bare.shape.ndims, assigned.shape) == (None, [1, 2])
    assert run(assigned).tolist() == [[1j, 2]]


def test_reuse_is_inherited_and_a_scope_object_jumps():
    with tf.variable_scope("a") as first:
        made = tf.get_variable("v", [2])
    with (
        tf.variable_scope("b"),
        tf.variable_scope(first, reuse=True),
        tf.variable_scope("c", reuse=False) as inner,
    ):
        assert (inner.name, inner.reuse) == ("a/c", True)
        with pytest.raises(ValueError, match="a/c/v does not exist"):
            tf.get_variable("v")
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        assert tf.get_variable("v") is made
        with pytest.raises(ValueError, match="specified shape"):
            tf.get_variable("v", [3])


def test_a_scope_hands_down_its_defaults_and_its_getter():
    renamed = lambda getter, name, **request: getter(name + "x", **request)
    defaults = {"dtype": tf.float64, "initializer": tf.ones_initializer(), "regularizer": tf.nn.l2_loss}
    with tf.variable_scope("a", custom_getter=renamed, **defaults), tf.variable_scope("b"):
        v = tf.get_variable("v", [4])
    assert (v.name, v.dtype.base_dtype) == ("a/b/vx:0", tf.float64)
    assert run(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == [2]


def test_a_template_refuses_a_new_variable_at_its_second_call():
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    template()
    with pytest.raises(ValueError, match="after the first time"):
        template()


@pytest.mark.parametrize(
    ("initializer", "deviation"),
    [
        (None, (2 / (288 + 576)) ** 0.5),
        (tf.glorot_normal_initializer(), (2 / (288 + 576)) ** 0.5),
        (tf.initializers.he_normal(), (2 / 288) ** 0.5),
        (tf.variance_scaling_initializer(2, "fan_out", "uniform"), (2 / 576) ** 0.5),
        (tf.truncated_normal_initializer(stddev=0.1), 0.08796),
        (tf.uniform_unit_scaling_initializer(), 288**-0.5),
    ],
)
def test_an_initializer_has_its_spread(initializer, deviation):
    tf.set_random_seed(0)
    assert np.std(run(tf.get_variable("w", [3, 3, 32, 64], initializer=initializer))) == pytest.approx(
        deviation, 0.03
    )


def test_a_constant_initializer_repeats_its_last_value_but_drops_none():
    assert run(tf.get_variable("a", [3], initializer=tf.constant_initializer([1, 2]))).tolist() == [1, 2, 2]
    with pytest.raises(ValueError, match="Too many elements"):
        tf.get_variable("b", [1], initializer=tf.constant_initializer([1, 2]))
