import concurrent.futures
import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

import graphlift.v1 as tf

Dataset = tf.data.Dataset


def test_an_iterator_keeps_copies_of_its_feeds(session, drain):
    rows, offset = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [1])
    iterator = Dataset.from_tensor_slices(rows).map(lambda x: x + offset).make_initializable_iterator()
    element = iterator.get_next()
    assert drain(element, 1) == [tf.errors.FailedPreconditionError]
    fed = {rows: np.int32([1, 2]), offset: np.int32([10])}
    session.run(iterator.initializer, fed)
    for array in fed.values():
        array[:] = 0
    assert drain(element) == [[11], [12]]


def test_one_iterator_serves_several_datasets(session, drain):
    iterator = tf.data.Iterator.from_structure(tf.int64, [])
    for start in 0, 5:
        session.run(iterator.make_initializer(Dataset.range(start, start + 2)))
        assert drain(iterator.get_next()) == [start, start + 1]
    with pytest.raises(TypeError):
        iterator.make_initializer(Dataset.range(2).batch(2))


def test_string_handles_switch_between_positions(session):
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, tf.int64).get_next()
    datasets = Dataset.range(3), Dataset.range(7, 9), Dataset.from_tensors(1.0)
    a, b, floats = session.run([d.make_one_shot_iterator().string_handle() for d in datasets])
    assert [session.run(element, {handle: h}) for h in (a, b, a, b)] == [0, 7, 1, 8]
    for wrong in floats, b"other":
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(element, {handle: wrong})


def test_an_optional_is_empty_at_the_end(session):
    optional = tf.data.experimental.get_next_as_optional(Dataset.range(4, 5).make_one_shot_iterator())
    assert session.run([optional.has_value(), optional.get_value()]) == [True, 4]
    assert not session.run(optional.has_value())


def test_threads_share_the_elements(drain):
    element = Dataset.range(200).map(tf.negative).prefetch(3).make_one_shot_iterator().get_next()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(drain, [element] * 4, [999] * 4))
    assert sorted(itertools.chain(*parts)) == list(range(-199, 1))


@pytest.mark.parametrize("ending", ["initialize", "close"])
def test_prefetch_runs_ahead_until_it_is_stopped(ending, session):
    ahead, threads = threading.Event(), []

    def count():
        threads.append(threading.current_thread())
        yield from range(3)
        ahead.set()
        yield from itertools.count()

    iterator = Dataset.from_generator(count, tf.int32).prefetch(3).make_initializable_iterator()
    session.run(iterator.initializer)
    assert session.run(iterator.get_next()) == 0
    assert ahead.wait(60)
    session.run(iterator.initializer) if ending == "initialize" else session.close()
    threads[0].join(60)
    assert not threads[0].is_alive()


def test_an_interrupted_iterator_does_not_look_finished(session, drain):
    def interrupted():
        raise KeyboardInterrupt

    element = Dataset.from_generator(interrupted, tf.int32).make_one_shot_iterator().get_next()
    with pytest.raises(KeyboardInterrupt):
        session.run(element)
    assert drain(element, 1) == [tf.errors.AbortedError]


def test_the_process_exits_while_a_pipeline_is_busy():
    program = """
import graphlift.v1 as tf
data = tf.data.Dataset.from_tensors(tf.eye(9)).repeat().map(tf.matrix_inverse).prefetch(10**6)
print(tf.Session().run(data.make_one_shot_iterator().get_next()).sum())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120, check=True)
    assert done.stdout.split() == [b"9.0"]
