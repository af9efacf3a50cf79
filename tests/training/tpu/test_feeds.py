"""The infeed and outfeed ops, and InfeedQueue."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlift.v1 as tf

tpu = tf.contrib.tpu
SOON = tf.RunOptions(timeout_in_ms=1)


@pytest.fixture
def session():
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=60_000)) as opened:
        yield opened


def test_a_running_loop_takes_what_the_host_feeds_and_answers_each_turn(session):
    def turn(total, x):
        return total + x, tpu.outfeed_enqueue_tuple([total + x, "sum"])

    queue, given = tpu.InfeedQueue(1), tf.placeholder(tf.int32, [])
    put = queue.generate_enqueue_ops([[given]])
    loop = tpu.rewrite(lambda: tpu.repeat(3, turn, [0], queue))
    answer = tpu.outfeed_dequeue_tuple([tf.int32, tf.string], [[], []], device_ordinal=0)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.run, loop)
        for x, total in (1, 1), (20, 21), (300, 321):
            session.run(put, {given: x})
            assert session.run(answer) == [total, b"sum"]
        assert running.result() == [321]


def test_each_shard_gets_its_part_after_its_own_inputs(session):
    queue = tpu.InfeedQueue(2, shard_dimensions=[0, 1])
    queue.set_number_of_shards(2)
    put = queue.split_inputs_and_generate_enqueue_ops(
        [[1, 2], [[10, 20]]], tpu_ordinal_function=lambda i: 1 - i
    )
    [joined] = tpu.shard(lambda own, x, y: own + x + y[0], [[100, 200]], 2, infeed_queue=queue)
    session.run(put)
    assert session.run(joined).tolist() == [122, 211]


def test_a_tuple_that_is_not_used_is_still_taken(session):
    queue = tpu.python.tpu.tpu_feed._PartitionedInfeedQueue(1, None, 0, [[2]])
    session.run(queue.generate_enqueue_ops([[[1, 2]]]))
    assert session.run(tpu.rewrite(lambda x: 7, infeed_queue=queue)) == [7]
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(queue.generate_dequeue_op(), options=SOON)


def test_a_tuple_is_a_copy_and_outlasts_a_dequeue_of_another_type(session):
    given, value = tf.placeholder(tf.float32, [2]), np.ones(2, np.float32)
    session.run(tpu.infeed_enqueue(given), {given: value})
    value[:] = 0
    for dtype, shape in (tf.int32, [2]), (tf.float32, [3]):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"next tuple is \(float32\[2\]\)"):
            session.run(tpu.infeed_dequeue(dtype, shape))
    session.run(tpu.outfeed_enqueue(tpu.infeed_dequeue(tf.float32, [2])))
    assert session.run(tpu.outfeed_dequeue(tf.float32, [2])).tolist() == [1, 1]


def test_a_queue_learns_the_whole_shapes_from_the_shards_and_then_keeps_them():
    queue = tpu.InfeedQueue(2)
    queue.generate_enqueue_ops([[tf.zeros([2, 3]), tf.zeros([2], tf.int32)]] * 4)
    assert (queue.number_of_shards, queue.tuple_shapes) == (4, [[8, 3], [8]])
    assert [x.shape for x in queue.generate_dequeue_op()] == [[2, 3], [2]]
    with pytest.raises(ValueError, match="frozen"):
        queue.set_tuple_types([tf.float32, tf.int64])


@pytest.mark.parametrize(
    ("call", "error", "phrase"),
    [
        (lambda: tpu.shard(lambda: tpu.outfeed_enqueue(1), [], 2), NotImplementedError, "of 2 shards"),
        (
            lambda: tpu.shard(lambda: tpu.infeed_dequeue("int32", []), [], 2),
            NotImplementedError,
            "of 2 shards",
        ),
        (lambda: tpu.infeed_enqueue([1, 2], [3]), ValueError, "must have the shapes"),
        (lambda: tpu.InfeedQueue(1).generate_dequeue_op(), ValueError, "without setting"),
        (lambda: tpu.InfeedQueue(1).generate_enqueue_ops([[1], [1.0]]), TypeError, "same types"),
        (
            lambda: tpu.InfeedQueue(1).generate_enqueue_ops([[1], [1]], lambda _: 0),
            NotImplementedError,
            "differ",
        ),
        (
            lambda: tpu.shard(abs, [], 2, infeed_queue=tpu.InfeedQueue(1, ["int32"], [[3]])),
            ValueError,
            "2 ways",
        ),
    ],
)
def test_misuse_is_refused(call, error, phrase):
    with pytest.raises(error, match=phrase):
        call()
