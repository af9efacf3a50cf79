import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.control.replicas import cross_replica_sum, replica_id, replicate
from graphlift.lowering.options import Options
from tests.checking import assert_same, floats


@pytest.fixture(params=["1", "2", "4", "4 sharded"])
def session(request, use_devices):
    """For four replicas: all on one device, two on each, one on each, and with the variables divided."""
    use_devices(int(request.param[0]))
    with tf.Session(graphlift_options=Options(shard_variables="sharded" in request.param)) as session:
        yield session


def test_replicas_have_their_own_rows_numbers_and_draws(session):
    def each(row):
        halves = cross_replica_sum(row, [[0, 2], [3, 1]])
        return replica_id(), cross_replica_sum(row), halves, tf.random_uniform([])

    ids, total, halves, draws = session.run(replicate(each, [[1, 20, 300, 4000]], 4))
    assert ids.tolist() == [0, 1, 2, 3] and total.tolist() == [4321] * 4
    assert halves.tolist() == [301, 4020, 301, 4020] and len(set(draws)) == 4


def test_a_loop_of_steps_trains_as_the_shards_would_one_by_one(session):
    batches, start = floats(4, 3, 2, 64), floats(64, 64)
    weight, seen, step = tf.Variable(start), tf.Variable(0.0, use_resource=True), tf.Variable(0)

    def loop(own):
        def turn(i):
            [gradient] = tf.gradients(tf.reduce_sum(tf.square(own[i] @ weight)), weight)
            change = cross_replica_sum(tf.clip_by_norm(gradient, 1.0))
            updates = [weight.assign_sub(change), seen.assign_add(own[i, 0, 0]), step.assign_add(1)]
            with tf.control_dependencies(updates):
                return i + 1

        return tf.while_loop(lambda i: i < turns, turn, [0]).op

    turns = tf.placeholder(tf.int32, [])
    train, want = replicate(loop, [batches], 4), start.copy()
    session.run(tf.global_variables_initializer())
    for count in 3, 1:
        session.run(train, {turns: count})
        session.run(step.assign_add(10))  # A step on one device, between two on all.
        for i in range(count):
            gradients = [2 * x.T @ x @ want for x in batches[:, i]]
            want -= sum(g / np.linalg.norm(g) for g in gradients)
    assert_same(session.run(weight), want, 1e-4)
    assert_same(session.run(seen), batches[0, :, 0, 0].sum() + batches[0, 0, 0, 0])
    assert session.run(step) == 24 and "compiled 1 times" in session.describe_plan(train, [turns])
    for value in session.variable_store.values.values():
        copies = {shard.data.tobytes() for shard in value.addressable_shards}
        assert len(copies) == (4 if session.options.shard_variables and value.ndim else 1)


def test_a_check_that_fails_on_one_replica_stops_all_and_changes_nothing(session):
    total, indices = tf.Variable(0.0), tf.placeholder(tf.int32, [4])

    def loop(index):
        def turn(i):
            with tf.control_dependencies([total.assign_add(cross_replica_sum(tf.gather([1.0, 2.0], index)))]):
                return i + 1

        return tf.while_loop(lambda i: i < indices[0] + 2, turn, [0])

    train = replicate(loop, [indices], 4)
    session.run(total.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"7 is not in \[0, 2\)"):
        session.run(train, {indices: [0, 1, 7, 0]})
    assert session.run(total) == 0
    session.run(train, {indices: [0, 1, 1, 0]})
    assert session.run(total) == 12


def test_a_host_op_is_refused_by_name_unless_nothing_needs_it():
    unused = replicate(lambda x: (tf.as_string(x), x + 1)[1], [[1, 2]], 2)
    needed = replicate(lambda x: tf.size(tf.unique(x, name="distinct").y), [[[1], [2]]], 2)
    assert tf.Session().run(unused).tolist() == [2, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)Unique cannot run in a repl.*distinct"):
        tf.Session().run(needed)


def test_an_inner_tensor_is_the_first_replicas_outside_and_survives_saving():
    inner = []
    replicate(lambda x: inner.append(x * 2), [[5, 6]], 2)
    name, graph_def = (inner[0] + 1).name, tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        assert tf.Session().run(name) == 11


def test_groups_and_rows_must_fit_the_replicas():
    with pytest.raises(ValueError, match="each of the 2 replicas once"):
        replicate(lambda x: cross_replica_sum(x, [[0, 0]]), [[1, 2]], 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a row for each of 2 replicas"):
        tf.Session().run(replicate(tf.identity, [[1, 2, 3]], 2))
