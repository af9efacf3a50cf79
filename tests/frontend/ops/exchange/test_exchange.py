import threading

import numpy as np
import pytest

import graphlift.v1 as tf

flow = tf.python.ops.data_flow_ops
SOON = tf.RunOptions(timeout_in_ms=20)


@pytest.fixture
def run():
    with tf.Session() as session:
        yield session.run


@pytest.mark.parametrize(("reduction", "expected"), [("MEAN", [2, 4]), ("SUM", [4, 8])])
def test_an_accumulator_waits_for_its_gradients_and_drops_stale_ones(run, reduction, expected):
    accumulator = tf.ConditionalAccumulator(tf.float32, [2], reduction_type=reduction)
    early, taken = accumulator.apply_grad([1, 3]), accumulator.take_grad(2)
    run(early)
    with pytest.raises(tf.errors.DeadlineExceededError):
        run(taken, options=SOON)
    threading.Thread(target=run, args=[accumulator.apply_grad([3, 5])]).start()
    assert run(taken).tolist() == expected
    run(early)
    assert run(accumulator.num_accumulated()) == 0


def test_a_row_is_averaged_over_the_gradients_that_had_it(run):
    accumulator = tf.SparseConditionalAccumulator(tf.float32, [5, None])
    run([accumulator.apply_grad([0, 3], [[1.0, 2], [3, 4]]), accumulator.apply_grad([3], [[1.0, 1]])])
    with pytest.raises(tf.errors.InvalidArgumentError, match="exceeded limits"):
        run(accumulator.apply_grad([5], [[1.0, 1]]))
    assert [x.tolist() for x in run(accumulator.take_grad(2))] == [[0, 3], [[1, 2], [2, 2.5]], [5, 2]]


def test_a_barrier_gives_complete_elements_oldest_first_and_can_be_completed_after_closing(run):
    barrier = flow.Barrier([tf.int32, tf.string], [[], []])
    for index, keys, values in (0, ["x"], [1]), (0, ["y", "z"], [2, 3]), (1, ["y"], ["b"]):
        run(barrier.insert_many(index, keys, values))
    run(barrier.close())
    with pytest.raises(tf.errors.CancelledError, match="brand new key"):
        run(barrier.insert_many(1, ["w"], ["d"]))
    run(barrier.insert_many(1, ["x"], ["a"]))
    with pytest.raises(tf.errors.OutOfRangeError, match="requested 4, total size 3"):
        run(barrier.take_many(4))
    _, keys, (numbers, letters) = run(barrier.take_many(4, allow_small_batch=True))
    assert (keys.tolist(), numbers.tolist(), letters.tolist()) == ([b"x", b"y"], [1, 2], [b"a", b"b"])


def test_a_staging_area_keeps_order_and_its_limits(run):
    area, given = flow.StagingArea([tf.uint8], capacity=2, memory_limit=9), tf.placeholder(tf.uint8)
    put, fed = area.put([given]), np.array([1, 2], np.uint8)
    run(put, {given: fed})
    fed += 2
    run(put, {given: fed})
    with pytest.raises(tf.errors.DeadlineExceededError):
        run(put, {given: fed}, options=SOON)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        run(put, {given: np.zeros(10)})
    assert [run(x)[0].tolist() for x in (area.peek(1), area.get(), area.peek(0))] == [[3, 4], [1, 2], [3, 4]]


def test_an_element_is_staged_and_taken_by_key_in_parts(run):
    area = flow.MapStagingArea([tf.int32, tf.int32], names=["a", "b"])
    run([area.put(7, {"b": 2}), area.put(9, {"a": 3, "b": 4})])
    assert run([area.size(), area.incomplete_size()]) == [1, 1]
    run(area.put(7, {"a": 1}))
    assert run(area.get(indices=["b"])) == (7, {"b": 2})
    with pytest.raises(tf.errors.InvalidArgumentError, match="already been removed"):
        run(area.peek(7))
    assert run(area.get(7, ["a"])[1]) == {"a": 1}
    assert run(area.size()) == 1


def test_a_queue_is_picked_from_a_list_in_each_run(run):
    queues, index = [tf.FIFOQueue(2, tf.int32) for _ in range(2)], tf.placeholder(tf.int32)
    run(tf.QueueBase.from_list(index, queues).enqueue(5), {index: 1})
    assert run([queue.size() for queue in queues]) == [0, 1]
