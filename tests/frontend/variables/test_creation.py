"""Other ways to make and to fill a variable."""

import types

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.variables import handles
from graphlift.frontend.variables.later_form import LaterVariable
from graphlift.frontend.variables.variable import RefVariable, ResourceVariable
from tests.checking import run


def test_creators_see_each_variable_innermost_first():
    seen = []

    def creator(label, **changes):
        return lambda create, **given: seen.append((label, given["name"])) or create(**given | changes)

    with (
        tf.variable_creator_scope(creator("outer")),
        tf.variable_creator_scope(creator("inner", trainable=False)),
    ):
        made = [tf.Variable(1.0, name="a"), tf.get_variable("b", [])]
    assert seen == [("inner", "a"), ("outer", "a"), ("inner", "b"), ("outer", "b")]
    assert (tf.global_variables(), tf.trainable_variables()) == (made, [])


def test_the_class_under_python_ops_makes_resource_variables():
    assert type(LaterVariable(1.0)) is ResourceVariable
    assert type(LaterVariable(1.0, collections=[])) is RefVariable
    assert isinstance(tf.Variable(1.0), LaterVariable)


def test_a_variable_is_found_from_its_proto():
    v = tf.Variable(1.0, name="v")
    assert tf.Variable(variable_def=v.to_proto()) is v


def test_handles_of_one_shared_name_are_one_variable():
    first, second, other = (handles.var_handle_op(tf.int32, [], box, "n") for box in ("a", "a", "b"))
    with tf.Session() as session:
        session.run(handles.assign_variable_op(first, 4))
        assert session.run(handles.read_variable_op(second, tf.int32)) == 4
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(handles.read_variable_op(other, tf.int32))


def test_batch_scatter_update_writes_within_each_row():
    v = tf.Variable(tf.zeros([2, 3]))
    with tf.Session() as session:
        session.run(v.initializer)
        found = session.run(tf.batch_scatter_update(v, [[0, 2], [1, 0]], [[1.0, 2.0], [3.0, 4.0]]))
    assert found.tolist() == [[1, 0, 2], [4, 3, 0]]


@pytest.mark.parametrize("name", ["convolutional_delta_orthogonal", "convolutional_orthogonal_2d"])
def test_orthogonal_kernels_scale_every_frequency_by_the_gain(name):
    kernel = run(getattr(tf.contrib.framework, name)(gain=2.0, seed=1)([2, 2, 2, 3]))
    gains = np.linalg.svd(np.fft.fft2(kernel, (3, 3), axes=(0, 1)), compute_uv=False)
    np.testing.assert_allclose(gains, 2, rtol=1e-5)


def test_the_root_scope_holds_every_variable():
    with tf.variable_scope("inner") as scope:
        inner = tf.get_variable("v", [])
    outer = tf.get_variable("inner_most", [])
    assert (tf.get_variable_scope().global_variables(), scope.global_variables()) == ([inner, outer], [inner])


def test_an_initial_value_must_fit_the_declared_shape():
    with pytest.raises(ValueError, match="not compatible"):
        tf.Variable([1.0], shape=[2], use_resource=True)


def test_a_scope_that_opens_no_name_scope_records_the_one_that_it_is_in():
    with tf.variable_scope("quiet", auxiliary_name_scope=False) as scope:
        assert scope.original_name_scope == ""


def test_a_collected_resource_is_reported_until_it_is_created():
    resources, flag = tf.python.ops.resources, tf.Variable(1, name="flag")
    entry = types.SimpleNamespace(
        handle=flag.op, create=flag.initializer, is_initialized=tf.is_variable_initialized(flag)
    )
    tf.add_to_collection(tf.GraphKeys.RESOURCES, entry)
    with tf.Session() as session:
        assert session.run(resources.report_uninitialized_resources()).tolist() == [b"flag"]
        session.run(resources.initialize_resources(resources.shared_resources()))
        assert session.run(resources.report_uninitialized_resources()).tolist() == []
