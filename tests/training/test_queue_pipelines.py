"""Producers, batching, and the threads that drive them."""

import subprocess
import sys
import threading

import pytest

import graphlift.v1 as tf


def drain(fetches):
    """All that a pipeline gives."""
    results, coordinator = [], tf.train.Coordinator()
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=60_000)) as session:
        session.run(tf.local_variables_initializer())
        tf.train.start_queue_runners(session, coordinator)
        with coordinator.stop_on_exception():
            while True:
                results.append(session.run(fetches))
        coordinator.join()
    return results


def counter(limit):
    return tf.train.range_input_producer(limit, num_epochs=1, shuffle=False).dequeue()


def test_files_are_read_once_per_epoch(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"{name}1\n{name}2\n")
    names = tf.train.string_input_producer(tf.train.match_filenames_once(str(tmp_path / "*")), num_epochs=2)
    _, line = tf.TextLineReader().read(names)
    batches = drain(tf.train.shuffle_batch([line], 3, 6, 2, num_threads=2, allow_smaller_final_batch=True))
    assert sorted(line for batch in batches for line in batch) == sorted([b"a1", b"a2", b"b1", b"b2"] * 2)
    assert tf.get_collection(tf.GraphKeys.SUMMARIES)[-1].op.name == "shuffle_batch/fraction_over_2_of_4_full"


def test_shuffled_slices_stay_paired():
    rows = drain(tf.train.slice_input_producer([[0, 1, 2], ["a", "b", "c"]], num_epochs=1))
    assert sorted(rows) == [[0, b"a"], [1, b"b"], [2, b"c"]]


def test_a_dictionary_is_padded_and_may_be_sparse():
    n = counter(3)
    sparse = tf.SparseTensor([[0]], [n], [2])
    batch = tf.train.batch({"row": tf.range(n + 1), "sparse": sparse}, 2, dynamic_pad=True)
    assert batch["row"].shape.as_list() == [2, None]
    (only,) = drain(batch)
    assert only["row"].tolist() == [[0, 0], [0, 1]]
    assert [part.tolist() for part in only["sparse"]] == [[[0, 0], [1, 0]], [0, 1], [2, 2]]


def test_keep_input_drops_examples_or_rows():
    n = counter(5)
    rows = tf.train.limit_epochs(tf.constant([1, 2, 3]), 1)
    sparse = tf.SparseTensor([[0, 0], [2, 1]], [8, 9], [3, 2])
    odd = tf.train.maybe_batch([n], tf.equal(n % 2, 1), 2)
    ends = tf.train.maybe_batch([rows, sparse], [True, False, True], 2, enqueue_many=True)
    ((odd, (rows, sparse)),) = drain([odd, ends])
    assert (odd.tolist(), rows.tolist(), sparse.indices.tolist()) == ([1, 3], [1, 3], [[0, 0], [1, 1]])


def test_a_join_ends_when_all_sources_have():
    batches = drain(tf.train.batch_join([[counter(1)], [counter(5) + 10]], 3))
    assert sorted(n for batch in batches for n in batch) == [0, 10, 11, 12, 13, 14]


def test_an_error_in_a_runner_reaches_the_coordinator(tmp_path):
    _, line = tf.TextLineReader().read(tf.train.string_input_producer([str(tmp_path / "absent")]))
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        drain(tf.train.batch([line], 2))


def test_a_runner_round_trips_through_its_proto():
    counter(1)
    (runner,) = tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
    copy = tf.train.QueueRunner.from_proto(runner.to_proto())
    assert (copy.name, copy.enqueue_ops, copy.cancel_op) == (
        runner.name,
        runner.enqueue_ops,
        runner.cancel_op,
    )


def test_join_raises_the_first_error_or_names_the_stragglers():
    coordinator, release = tf.train.Coordinator(), threading.Event()
    tf.train.LooperThread.loop(coordinator, 0.01, lambda x: 1 / x, [0])
    with pytest.raises(ZeroDivisionError):
        coordinator.join()
    coordinator.clear_stop()
    slow = threading.Thread(target=release.wait, name="slow", daemon=True)
    slow.start()
    coordinator.request_stop()
    with pytest.raises(RuntimeError, match="still running: slow"):
        coordinator.join([slow], stop_grace_period_secs=0.01)
    release.set()


def test_the_process_exits_while_runners_are_busy():
    script = """
import graphlift.v1 as tf
x = tf.random_normal([300, 300])
batch = tf.train.batch([tf.reduce_sum(x @ x)], 2, num_threads=2, capacity=10**6)
session = tf.Session()
tf.train.start_queue_runners(session)
print(session.run(batch).shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "(2,)\n")


def test_a_size_behind_limit_epochs_does_not_set_the_padding():
    rows = [[tf.ones(tf.train.limit_epochs([size], 1))] for size in (tf.placeholder_with_default(2, []), 5)]
    batches = drain(tf.train.batch_join(rows, 1, dynamic_pad=True))
    assert sorted(batch.shape for batch in batches) == [(1, 2), (1, 5)]
