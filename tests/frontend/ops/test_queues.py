"""Queues and readers: their order, their ends, and what wakes a thread that waits."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlift.v1 as tf

BRIEFLY = tf.RunOptions(timeout_in_ms=30)


@pytest.fixture
def session():
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20_000)) as session:
        yield session


def test_a_closed_queue_gives_what_it_has_and_takes_no_more(session):
    queue = tf.FIFOQueue(5, [tf.int32, tf.string], [[], []], names=["n", "s"])
    session.run(queue.enqueue_many({"n": [1, 2, 3], "s": ["a", "b\0", "c"]}))
    session.run(queue.close())
    assert session.run(queue.dequeue()) == {"n": 1, "s": b"a"}
    with pytest.raises(tf.errors.OutOfRangeError, match=r"requested 3, current size 2"):
        session.run(queue.dequeue_many(3))
    assert session.run(queue.dequeue_up_to(3))["s"].tolist() == [b"b\0", b"c"]
    assert session.run([queue.size(), queue.is_closed()]) == [0, True]
    with pytest.raises(tf.errors.CancelledError):
        session.run(queue.enqueue({"n": 1, "s": ""}))


def test_feeds_are_copied_and_checked(session):
    queue, x, fed = tf.FIFOQueue(2, tf.float64, [2]), tf.placeholder(tf.float64), np.zeros(2)
    session.run(queue.enqueue(x), {x: fed})
    fed += 1
    assert session.run(queue.dequeue()).tolist() == [0, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Shape mismatch"):
        session.run(queue.enqueue(x), {x: [1]})


def test_padding_and_priority(session):
    padded, ranked = tf.PaddingFIFOQueue(2, tf.string, [[None]]), tf.PriorityQueue(3, [tf.string], [[]])
    for row in (["a"], ["b", "c"]):
        session.run(padded.enqueue([row]))
    session.run(ranked.enqueue_many([[5, -1, 2], ["x", "y", "z"]]))
    assert session.run(padded.dequeue_many(2)).tolist() == [[b"a", b""], [b"b", b"c"]]
    assert session.run(ranked.dequeue_many(3))[1].tolist() == [b"y", b"z", b"x"]


def test_a_shuffled_queue_keeps_its_reserve_until_closed(session):
    queue = tf.RandomShuffleQueue(30, 10, tf.int32, [[]], seed=1)
    session.run(queue.enqueue_many([list(range(30))]))
    first = session.run(queue.dequeue_many(20)).tolist()
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(queue.dequeue(), options=BRIEFLY)
    session.run(queue.close())
    assert first != sorted(first)
    assert sorted(first + session.run(queue.dequeue_many(10)).tolist()) == list(range(30))


def test_batches_larger_than_the_capacity_flow_through_even_after_a_close(session):
    queue = tf.FIFOQueue(2, tf.int32, [[]])
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(session.run, queue.enqueue_many([list(range(9))]))
        assert session.run(queue.dequeue()) == 0
        closer = pool.submit(session.run, queue.close())
        assert session.run(queue.dequeue_many(8)).tolist() == list(range(1, 9))
        assert writer.result() is closer.result() is None


def test_a_timeout_or_ctrl_c_loses_no_element():
    queue = tf.FIFOQueue(2, tf.int32, [[]])
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=30)) as session:
        session.run(queue.enqueue(7))
        both = queue.dequeue_many(2)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(both)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, _thread.interrupt_main).start()
            session.run(both, options=tf.RunOptions(timeout_in_ms=20_000))
        assert session.run(queue.dequeue()) == 7


@pytest.mark.parametrize("whole_session", [False, True])
def test_closing_wakes_a_waiting_writer(session, whole_session):
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(session.run, queue.enqueue_many([[1, 2, 3, 4]]))
        session.run(queue.dequeue())
        session.close() if whole_session else session.run(queue.close(cancel_pending_enqueues=True))
        assert isinstance(writer.exception(), tf.errors.CancelledError)


def test_a_shared_name_is_one_queue(session):
    first, second, other = (tf.FIFOQueue(size, tf.int32, shared_name="q") for size in (2, 2, 3))
    session.run(first.enqueue(4))
    assert session.run(second.dequeue()) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="capacity"):
        session.run(other.size())


def write_records(path):
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(b"ab")
        writer.write(b"c")


@pytest.mark.parametrize(
    ("make", "content", "want"),
    [
        (lambda: tf.TextLineReader(1), b"h\na\r\n\nb\rc", {b"f:2": b"a", b"f:3": b"", b"f:4": b"b\rc"}),
        (lambda: tf.FixedLengthRecordReader(3, 1, 1), b"habcdefghf", {b"f:0": b"abc", b"f:1": b"def"}),
        (lambda: tf.FixedLengthRecordReader(3, 1, 1, 2), b"habcdeff", {b"f:0": b"abc", b"f:1": b"cde"}),
        (tf.TFRecordReader, None, {b"f:0": b"ab", b"f:18": b"c"}),
        (tf.WholeFileReader, b"a\n\0", {b"f": b"a\n\0"}),
        (tf.IdentityReader, b"", {b"f": b"f"}),
    ],
)
def test_readers_go_through_their_files(session, tmp_path, monkeypatch, make, content, want):
    monkeypatch.chdir(tmp_path)
    write_records("f") if content is None else (tmp_path / "f").write_bytes(content)
    reader, names = make(), tf.FIFOQueue(2, tf.string)
    session.run(names.enqueue_many([["f", "f"]]))
    session.run(names.close())
    assert dict(zip(*session.run(reader.read_up_to(names, 9)))) == want
    assert dict(session.run(reader.read(names)) for _ in want) == want
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(reader.read(names))
    assert session.run([reader.num_records_produced(), reader.num_work_units_completed()]) == [
        2 * len(want),
        2,
    ]
    session.run(reader.reset())
    assert session.run(reader.num_records_produced()) == 0


def test_an_unseeded_declaration_shares_a_seeded_queue():
    seeded, other = (tf.RandomShuffleQueue(2, 0, tf.int32, seed=seed, shared_name="q") for seed in (5, None))
    with tf.Session() as session:
        session.run(seeded.enqueue(3))
        assert session.run(other.dequeue()) == 3
