"""A run that fails says where and why, and loses nothing."""

import os
import signal
import sys
import threading
import traceback

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from tests.checking import assert_same, run

Invalid = tf.errors.InvalidArgumentError


def test_a_wrong_shape_or_dtype_is_refused_while_building():
    with pytest.raises(ValueError, match=r"'MatMul'.*\[2,3\], \[2,3\]"):
        tf.matmul(tf.ones([2, 3]), tf.ones([2, 3]))
    with pytest.raises(TypeError, match=r"int32.*float32"):
        tf.ones(2) + tf.ones(2, tf.int32)


FAILURES = {
    "missing feed": (lambda x: x + tf.placeholder(tf.float32, [3], "y"), Invalid, "must feed.*'y'"),
    "uninitialized": (lambda x: x + tf.Variable(1.0, name="v"), tf.errors.FailedPreconditionError, "value v"),
    "shapes": (lambda x: tf.matmul(x, x), Invalid, r"(?s)MatMul.*\[1,2\], \[1,2\]"),
    "index": (lambda x: tf.gather(x[0], tf.to_int32(x)), Invalid, r"= 2 is not in \[0, 2\)"),
    "negative index": (lambda x: tf.gather(x[0], -tf.to_int32(x)), Invalid, r"= -1 is not in \[0, 2\)"),
    "assertion": (lambda x: tf.Assert(x[0, 0] > 5, ["small", x]), Invalid, r"failed: \[small\] \[1 2\]"),
    "in a loop": (lambda x: tf.map_fn(lambda i: x[0][tf.to_int32(i)], x[0]), Invalid, "index 2"),
}


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize("kind", FAILURES)
def test_an_error_names_the_op_and_the_line_that_built_it(kind, interpret):
    (build, error, message), x = FAILURES[kind], tf.placeholder(tf.float32)
    fetch = build(x)
    with pytest.raises(error, match=message) as caught:
        tf.Session(graphlift_options=Options(interpret=interpret)).run(fetch, {x: [[1, 2]]})
    assert f"[[node {caught.value.op.name}]]" in caught.value.message
    assert f'File "{__file__}", line {build.__code__.co_firstlineno}' in caught.value.message
    printed = traceback.format_exception(caught.value)
    assert not any("jax" in part or "lowering" in part for part in printed)


def test_zeros_for_a_gather_out_of_range_are_an_option_that_the_error_names():
    index = tf.placeholder(tf.int32)
    picked = tf.gather([1.0, 2.0], index)
    with pytest.raises(Invalid, match="--gather-zeros"):
        run(picked, {index: [1, 2]})
    assert_same(run(picked, {index: [1, 2]}, gather_zeros=True), [2.0, 0.0])


def test_64_bit_values_are_not_narrowed():
    whole, real = tf.Variable(2**40, dtype=tf.int64), tf.placeholder(tf.float64)
    assert run([tf.assign_add(whole, 1), real + 1], {real: 2.0**-40}) == [2**40 + 1, 1 + 2.0**-40]


def test_an_index_beyond_32_bits_does_not_wrap_into_range():
    index = tf.placeholder(tf.int64)
    with pytest.raises(Invalid, match=str(2**32)):
        run(tf.gather([1.0, 2.0], index), {index: [2**32]})


def test_a_failed_check_stops_the_writes_after_it_and_keeps_those_before():
    before, after, table = tf.Variable(0), tf.Variable(0), tf.Variable([0, 0])
    row = tf.placeholder(tf.int32)
    with tf.control_dependencies([tf.assign_add(before, 1)]):
        scattered = tf.scatter_add(table, [0, row], [5, 5])
    with tf.control_dependencies([scattered]):
        step = tf.assign_add(after, 1)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        with pytest.raises(Invalid, match="not in"):
            session.run(step, {row: 2})
        assert_same(session.run((before, table, after)), (1, np.zeros(2), 0))
        assert session.run(step, {row: 1}) == 1


def test_ctrl_c_leaves_every_variable_readable_and_in_step():
    variables = [tf.Variable(np.zeros(500)) for _ in range(8)]
    step = tf.group([tf.assign_add(v, np.ones(500)) for v in variables])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            session.run(step)
            for delay in np.random.default_rng(0).uniform(0.001, 0.004, 30):
                key_press = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
                with pytest.raises(KeyboardInterrupt):
                    key_press.start()
                    for _ in range(200_000):
                        session.run(step)
                assert len(np.unique(session.run(variables))) == 1
    finally:
        signal.signal(signal.SIGINT, previous)


def test_threads_train_and_evaluate_on_one_session():
    up, down = tf.Variable(np.zeros(100)), tf.Variable(np.zeros(100))
    step, balance = tf.group(up.assign_add(np.ones(100)), down.assign_sub(np.ones(100))), up + down
    seen = []
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        train = lambda: [session.run(step) for _ in range(200)]
        evaluate = lambda: seen.extend(session.run([balance, up])[0].any() for _ in range(200))
        threads = [threading.Thread(target=work) for work in (train, train, evaluate, evaluate)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert session.run(up)[0] == 400
    assert seen == [False] * 400


def test_a_deep_graph_needs_no_deep_recursion():
    y = x = tf.placeholder(tf.float32, [])
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(traceback.extract_stack()) + 400)
    try:
        for _ in range(1200):
            y = -y
        start = tf.Variable(y)
        with tf.Session() as session:
            assert session.run([start.initializer, y, tf.gradients(y, x)], {x: 2}) == [None, 2, [1]]
            assert session.run([y, tf.gradients(y, x)], {x: 3}) == [3, [1]]
    finally:
        sys.setrecursionlimit(limit)
