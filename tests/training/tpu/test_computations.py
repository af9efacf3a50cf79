"""`tf.tpu`'s functions for running a computation on shards."""

import pytest

import graphlift.v1 as tf

tpu = tf.contrib.tpu
tpu_function = tpu.python.tpu.tpu_function


def test_shards_split_their_inputs_and_join_their_results(use_devices):
    def each(x):
        assert tpu_function.get_tpu_context().number_of_shards == 2
        return x * 2, tf.reduce_sum(x), tpu.cross_replica_sum(x)

    use_devices(2)
    x = [[1, 2], [3, 4]]
    by_columns = tpu.shard(each, [x], 2, [1], [True, True, False], [1, 0, 0])
    by_rows = tpu.batch_parallel(each, [x], 2)
    nested = tpu.replicate(lambda given: {"y": given["x"] + 1}, [[{"x": 1}], [{"x": 5}]])
    with tf.Session() as session:
        session.run([tpu.initialize_system(), tpu.shutdown_system()])
        by_columns, by_rows, nested = session.run([by_columns, by_rows, nested])
    assert [y.tolist() for y in by_columns] == [[[2, 4], [6, 8]], [4, 6], [[3], [7]]]
    assert by_rows[1].tolist() == [3, 7] and nested == [{"y": 2}, {"y": 6}]
    assert tpu_function.get_tpu_context().number_of_shards is None


def test_one_shard_may_use_the_host_and_runs_the_ops_that_it_returns():
    def once(x):
        with tf.device(tpu.core(0)):
            calls = tf.get_variable("calls", initializer=0)
        return tpu.outside_compilation(lambda x: tf.strings.length(tf.as_string(x)), x), calls.assign_add(
            1
        ).op

    result = tpu.rewrite(once, [1234])
    with tf.train.MonitoredSession() as session:
        assert session.run(result) == [4] and session.run(tf.global_variables()) == [1]


@pytest.mark.parametrize(
    ("groups", "reduction", "want"),
    [(None, "weighted_mean", 2.5), ([[0, 2], [1, 3]], "weighted_mean", 2), (None, "weighted_sum", 10)],
)
def test_repeated_steps_apply_the_gradients_of_a_group_of_shards(groups, reduction, want):
    def step(x):
        table = tf.get_variable("table", initializer=tf.zeros([2]))
        optimizer = tpu.CrossShardOptimizer(
            tf.train.GradientDescentOptimizer(1.0), reduction, group_assignment=groups
        )
        return optimizer.minimize(-tf.gather(table, 1) * x[0])

    [train] = tpu.shard(lambda x: tpu.repeat(3, lambda: step(x)), [[1.0, 2.0, 3.0, 4.0]], 4)
    with tf.train.MonitoredSession() as session:
        session.run(train)
        assert session.run(tf.global_variables()[0]).tolist() == [0, 3 * want]


def test_loops_give_their_values():
    doubled = tpu.while_loop(lambda x: x < 20, lambda x: x * 2, [3])
    assert tf.Session().run([doubled, tpu.repeat(2, lambda x: x + 5, [1])]) == [24, [11]]


@pytest.mark.parametrize(
    ("call", "error", "phrase"),
    [
        (lambda: tpu.rewrite(lambda: (tf.no_op(), 1)), ValueError, "followed by zero or more Operations"),
        (lambda: tpu.shard(tf.identity, [[1, 2, 3]], 2), ValueError, "divisible"),
        (lambda: tpu.replicate(tf.identity, [1, 2]), TypeError, "list of lists"),
        (lambda: tpu.rewrite(tf.no_op, device_assignment=object()), NotImplementedError, "device_assignment"),
        (lambda: tpu.repeat(1, tf.to_float, [1]), TypeError, "Mismatch between input types"),
    ],
)
def test_misuse_is_refused(call, error, phrase):
    with pytest.raises(error, match=phrase):
        call()
