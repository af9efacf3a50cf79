"""The protocol of Optimizer, its slots, and the global step."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.v1.python.training import training_ops, training_util
from tests.checking import run


class Averaging(tf.train.Optimizer):
    def _create_slots(self, var_list):
        for var in var_list:
            self._zeros_slot(var, "total", self._name)

    def _apply_sparse(self, grad, var):
        return tf.scatter_update(self.get_slot(var, "total"), grad.indices, grad.values)

    def _resource_apply_sparse(self, grad, handle, indices):
        return tf.scatter_update(self.get_slot(handle, "total"), indices, grad)


class AdamWithOwnSparseStep(tf.train.AdamOptimizer):
    def _apply_sparse_shared(self, grad, var, indices, scatter_add):
        return scatter_add(var, indices, grad * grad)


def repeated_rows():
    return tf.IndexedSlices(tf.constant([1.0, 2.0, 4.0]), tf.constant([0, 2, 0]))


@pytest.mark.parametrize("use_resource", [False, True])
def test_sparse_hooks_of_subclasses_get_distinct_indices(use_resource):
    first, second = (tf.Variable(tf.zeros([3]), use_resource=use_resource) for _ in range(2))
    optimizer = Averaging(False, "Averaging")
    ops = [
        optimizer.apply_gradients([(repeated_rows(), first)]),
        AdamWithOwnSparseStep().apply_gradients([(repeated_rows(), second)]),
    ]
    with tf.control_dependencies(ops):
        results = [optimizer.get_slot(first, "total").read_value(), second.read_value()]
    np.testing.assert_array_equal(run(results), [[5, 0, 2], [25, 0, 4]])


def test_names_inside_scopes_and_for_a_second_optimizer():
    with tf.variable_scope("vs"), tf.name_scope("ns"):
        var, step = tf.get_variable("v", []), tf.train.get_or_create_global_step()
        optimizers = [tf.train.AdamOptimizer() for _ in range(2)]
        ops = [optimizer.minimize(var * var, step) for optimizer in optimizers]
    assert [op.name for op in ops] == ["vs/ns/Adam", "vs/ns/Adam_1"]
    assert tf.get_collection(tf.GraphKeys.TRAIN_OP) == ops
    assert step.op.name == "vs/global_step"
    assert optimizers[1].get_slot_names() == ["m", "v"]
    assert [v.op.name for v in optimizers[1].variables()] == [
        "vs/ns/beta1_power_1",
        "vs/ns/beta2_power_1",
        "vs/vs/v/Adam_2",
        "vs/vs/v/Adam_3",
    ]


def test_one_optimizer_keeps_its_slots():
    var, optimizer = tf.Variable(1.0), tf.train.MomentumOptimizer(lambda: 0.1, 0.9)
    optimizer.minimize(var * 2)
    optimizer.minimize(lambda: var * 3)
    assert len(tf.global_variables()) == 2


def test_a_slot_follows_a_shape_that_is_known_only_when_running():
    var = tf.Variable(tf.placeholder_with_default([1.0, 2.0], None), validate_shape=False)
    optimizer = tf.train.AdagradOptimizer(0.1, 0.5)
    op = optimizer.minimize(var * var)
    np.testing.assert_allclose(run([optimizer.get_slot(var, "accumulator"), op])[0], [4.5, 16.5])


def test_slots_of_a_partitioned_variable_are_saved_as_one():
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(2)):
        whole = tf.get_variable("p", [4, 2])
    optimizer = tf.train.AdagradOptimizer(0.1)
    optimizer.minimize(tf.reduce_sum(tf.convert_to_tensor(whole)))
    parts = [slot._save_slice_info for slot in optimizer.variables()]
    assert [part.var_offset for part in parts] == [[0, 0], [2, 0]]
    assert {part.full_name for part in parts} == {"s/p/Adagrad"}


def test_a_constraint_acts_after_a_dense_step_and_refuses_a_sparse_one():
    var = tf.Variable([1.0, 2.0, 3.0], constraint=lambda x: tf.maximum(x, 0.5))
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    np.testing.assert_array_equal(run([var, optimizer.minimize(tf.reduce_sum(var))])[0], [0.5, 1, 2])
    with pytest.raises(RuntimeError, match="constraint"):
        optimizer.apply_gradients([(repeated_rows(), var)])


def test_the_rate_reads_the_step_before_it_advances():
    var, step = tf.Variable(0.0), tf.train.create_global_step()
    op = tf.train.GradientDescentOptimizer(tf.train.exponential_decay(1.0, step, 1, 0.5)).minimize(-var, step)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert [session.run([var, op])[0] for _ in range(3)] == [1, 1.5, 1.75]
        assert tf.train.global_step(session, step) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda optimizer, var: optimizer.minimize(tf.constant(1.0)), "No gradients provided"),
        (lambda optimizer, var: optimizer.minimize(var, var_list=[]), "No variables to optimize"),
        (lambda optimizer, var: optimizer.minimize(tf.constant(1)), "Invalid type"),
        (lambda optimizer, var: optimizer.minimize(var, gate_gradients=3), "gate_gradients"),
        (lambda optimizer, var: optimizer.apply_gradients([]), "No variables provided"),
        (lambda optimizer, var: optimizer.apply_gradients([(None, var)]), "No gradients provided"),
        (lambda optimizer, var: tf.train.AdagradOptimizer(0.1, 0.0), "must be positive"),
        (lambda optimizer, var: tf.train.FtrlOptimizer(0.1, 0.5), "negative or zero"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(tf.train.AdamOptimizer(), tf.Variable(1.0))


def test_the_ops_can_be_built_directly():
    var, accum = tf.Variable(1.0), tf.Variable(2.0)
    assert run(training_ops.apply_momentum(var, accum, 0.5, 1.0, 0.5, use_locking=True)) == 0


def test_the_global_step_is_found_by_name_and_made_only_once():
    assert tf.train.get_global_step() is None
    tf.Variable(0, name="global_step")
    assert tf.train.get_or_create_global_step().name == "global_step:0"
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
    with pytest.raises(TypeError, match="integer type"):
        tf.train.assert_global_step(tf.Variable(0.0))


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_sparse_op_takes_its_indices_after_the_gradient_and_refuses_repeats(use_resource):
    var, accum = (tf.Variable([1.0, 2.0, 3.0], use_resource=use_resource) for _ in range(2))
    rows = tf.placeholder(tf.int32, [2])
    step = training_ops.sparse_apply_momentum(
        var, accum, 0.5, [4.0, 8.0], rows, 1.0, False, use_nesterov=False
    )
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step, {rows: [2, 0]})
        with pytest.raises(tf.errors.InvalidArgumentError, match="a row twice"):
            session.run(step, {rows: [1, 1]})
        assert session.run(var).tolist() == [-3.5, 2, -0.5]


def test_the_read_of_the_global_step_comes_before_its_increment():
    assert training_util._get_or_create_global_step_read() is None
    tf.train.create_global_step()
    advance = training_util._increment_global_step(5)
    assert run([advance, training_util._get_or_create_global_step_read()]) == [5, 0]
