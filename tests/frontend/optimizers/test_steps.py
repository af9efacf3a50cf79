"""The arithmetic of each optimizer, dense and sparse."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import floats, ints, run

train, contrib = tf.train, tf.contrib.opt
OPTIMIZERS = {
    "descent": lambda: train.GradientDescentOptimizer(0.1),
    "momentum": lambda: train.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adam": lambda: train.AdamOptimizer(0.1),
    "adagrad": lambda: train.AdagradOptimizer(0.1),
    "adagrad_da": lambda: train.AdagradDAOptimizer(0.1, train.get_global_step(), 0.2, 0.3, 0.4),
    "adadelta": lambda: train.AdadeltaOptimizer(0.5, epsilon=0.1),
    "rms_prop": lambda: train.RMSPropOptimizer(0.1, momentum=0.5, epsilon=0.1),
    "centered": lambda: train.RMSPropOptimizer(0.1, momentum=0.5, epsilon=0.1, centered=True),
    "ftrl": lambda: train.FtrlOptimizer(0.1, -0.5, 0.1, 0.3, 0.2),
    "shrinkage": lambda: train.FtrlOptimizer(0.1, -0.3, l2_shrinkage_regularization_strength=0.2),
    "proximal_descent": lambda: train.ProximalGradientDescentOptimizer(0.1, 0.3, 0.2),
    "proximal_adagrad": lambda: train.ProximalAdagradOptimizer(0.1, 0.1, 0.3, 0.2),
    "lazy_adam": lambda: contrib.LazyAdamOptimizer(0.1),
    "nadam": lambda: contrib.NadamOptimizer(0.1),
    "adam_w": lambda: contrib.AdamWOptimizer(0.1, 0.1),
    "momentum_w": lambda: contrib.MomentumWOptimizer(0.1, 0.1, 0.9),
}


def state_after_three_steps(name, use_resource):
    dense, sparse = (
        tf.Variable([1.0, -2.0, 0.5], name=n, use_resource=use_resource) for n in ("dense", "sparse")
    )
    values, indices = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.int32, [3])
    step = train.create_global_step()
    op = OPTIMIZERS[name]().apply_gradients(
        [(values, dense), (tf.IndexedSlices(values, indices), sparse)], step
    )
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for turn, rows in enumerate([[0, 1, 0], [1, 1, 1], [2, 0, 2]]):
            session.run(op, {values: [0.5 + turn, -1.0, 0.25 * turn], indices: rows})
        return {var.op.name: session.run(var).tolist() for var in tf.global_variables()}


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_variables_and_slots_are_those_of_tensorflow(name, use_resource):
    """steps.json holds what `state_after_three_steps` returns under TensorFlow 1.15.5."""
    want = json.loads(Path(__file__).with_name("steps.json").read_text())[name]
    got = state_after_three_steps(name, use_resource)
    assert list(got) == list(want)
    for key in want:
        np.testing.assert_allclose(got[key], want[key], rtol=1e-5, atol=1e-6, err_msg=key)


def sparse_step(optimizer, indices, values, rows=4):
    table = tf.Variable(tf.ones([rows, *np.shape(values)[1:]]))
    gradient = tf.IndexedSlices(tf.constant(values), tf.convert_to_tensor(indices))
    return table, optimizer.apply_gradients([(gradient, table)])


@pytest.mark.parametrize(
    "indices",
    [
        ints(40, 300),
        ints(20000, 300, dtype=np.int64),
        ints(8, 300) * 2400,  # All of these share a bucket in the first round of hashing.
        ints(1, 0),
    ],
)
def test_repeated_rows_are_summed_before_squaring(indices):
    values = floats(len(indices), 2)
    table, op = sparse_step(train.AdagradOptimizer(0.5), indices, values, rows=20000)
    sums = np.zeros((20000, 2))
    np.add.at(sums, indices, values)
    np.testing.assert_allclose(run([table, op])[0], 1 - 0.5 * sums / np.sqrt(0.1 + sums**2), atol=1e-5)


@pytest.mark.parametrize("name", ["adam", "adagrad"])
@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_out_of_range_changes_nothing(name, index):
    indices = tf.placeholder(tf.int32, [2])
    _, op = sparse_step(OPTIMIZERS[name](), indices, [1.0, 2.0])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(op, {indices: [0, 1]})
        before = session.run(tf.global_variables())
        with pytest.raises(
            tf.errors.InvalidArgumentError, match=rf"indices\[1\] = {index} is not in \[0, 4\)"
        ):
            session.run(op, {indices: [0, index]})
        np.testing.assert_equal(session.run(tf.global_variables()), before)


@pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"adam", "nadam", "adam_w"}))
def test_a_sparse_step_is_one_executable_that_does_not_copy_the_table(name):
    table = tf.Variable(tf.ones([50000, 8]))
    indices = tf.placeholder(tf.int32, [16])
    step = train.create_global_step()
    loss = tf.reduce_sum(tf.square(tf.gather(table, indices)))
    op = OPTIMIZERS[name]().minimize(loss, step)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        client = jax.devices()[0].client
        before = client.live_executables()
        session.run([loss, op], {indices: ints(50000, 16)})
        (executable,) = [found for found in client.live_executables() if found not in before]
        memory = executable.get_compiled_memory_stats()
    assert memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes < 50000


def test_float64_variables_get_settings_that_were_rounded_to_float32():
    var = tf.Variable(np.float64(1))
    op = train.GradientDescentOptimizer(0.1).minimize(var * 1)
    assert run([var, op])[0] == 1 - np.float64(np.float32(0.1))


def test_ftrl_refuses_a_rate_of_zero():
    _, op = sparse_step(train.FtrlOptimizer(0.0), [0], [1.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="lr is not a positive scalar"):
        run(op)


@pytest.mark.parametrize(
    ("rate", "gradient", "message"),
    [([0.1], [1.0, 2.0], "lr is not a scalar"), (0.1, [1.0], "var and grad must have the same shape")],
)
def test_nothing_is_broadcast(rate, gradient, message):
    with pytest.raises(ValueError, match=message):
        train.AdagradOptimizer(rate).apply_gradients([(gradient, tf.Variable([1.0, 2.0]))])
