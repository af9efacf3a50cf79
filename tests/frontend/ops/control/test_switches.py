"""`switch` and `merge`, and `vectorized_map`."""

import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.control.switches import merge, switch
from tests.checking import run


def test_a_merge_runs_only_the_ops_of_the_live_input():
    chosen, x, calls = tf.placeholder(tf.int32, []), tf.constant(3.0), []

    def scaled(value, case):
        with tf.control_dependencies([tf.py_func(lambda _: calls.append(case), [value], [])]):
            return value * (case + 2)

    y, index = merge([scaled(switch(x, tf.equal(chosen, case))[1], case) for case in range(3)])
    assert run([y, index, tf.gradients(y, x)], {chosen: 1}) == [9, 1, [3]]
    assert calls == [1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
        run(y, {chosen: 5})


def test_the_dead_output_of_a_switch_has_no_value():
    x = tf.constant(1.0)
    dead, live = switch(x, tf.constant(True))
    assert run([live + 1, tf.gradients(live, x), tf.gradients(dead, x)]) == [2, [1], [0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
        run(dead + 1)


def test_vectorized_map_gives_each_row_its_own_gradient():
    x, w = tf.placeholder(tf.float32, [None, 2]), tf.constant(2.0)
    results = tf.vectorized_map(lambda row: (row * w, tf.argmax(row), tf.gradients(row * row * w, w)[0]), x)
    assert results[0].shape.as_list() == [None, 2]
    found = run([*results, tf.gradients(results[0], w)[0]], {x: [[1, 2], [4, 3]]})
    assert [x.tolist() for x in found] == [[[2, 4], [8, 6]], [1, 0], [5, 25], 10]
