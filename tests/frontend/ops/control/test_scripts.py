"""Ops that call Python, and that print."""

import sys

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.training.saved_model.confinement import check_confined
from tests.checking import run


def test_py_func_gets_arrays_of_its_own_and_bytes():
    def spoil(array, text):
        array += 1
        return array, text.decode().upper()

    x = tf.constant([1.0])
    changed, text, same = run([*tf.py_func(spoil, [x, "é"], [tf.float32, tf.string]), x])
    assert (changed, text, same) == (2, "É".encode(), 1)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: 1.0, tf.errors.InvalidArgumentError, "is float64, but expects float32"),
        (lambda: None, tf.errors.InvalidArgumentError, "returns 0 values"),
        (lambda: {}["key"], tf.errors.UnknownError, "KeyError: 'key'"),
        (lambda: next(iter([])), tf.errors.OutOfRangeError, "StopIteration"),
    ],
)
def test_what_goes_wrong_in_py_func_is_an_op_error(function, error, message):
    with pytest.raises(error, match=message):
        run(tf.py_func(function, [], tf.float32))


def test_py_func_has_no_gradient_until_one_is_registered(graph):
    x = tf.constant(1.0)
    assert tf.gradients(tf.py_func(np.sin, [x], tf.float32), x) == [None]
    tf.RegisterGradient("TripledPyFunc")(lambda op, gradient: gradient * 3)
    with graph.gradient_override_map({"PyFunc": "TripledPyFunc"}):
        assert run(tf.gradients(tf.py_func(np.sin, [x], tf.float32), x)) == [3]


def test_py_function_reads_values_applies_ops_and_converts_results():
    x = tf.constant([1.0, 2.0])
    function = lambda x, text: (np.sum(x.numpy(), dtype=float), tf.reduce_max(x * 2), len(text.numpy()))
    results = tf.py_function(function, [x, "abc"], [tf.float32, tf.float32, tf.int32])
    assert run(results) == [3, 4, 3]


def test_print_passes_its_input_on_and_stops_after_first_n(capsys):
    y = tf.Print(tf.constant(7), [tf.range(5), "a"], "seen ", first_n=2)
    with tf.Session() as session:
        assert [session.run(y) for _ in range(3)] == [7] * 3
    assert capsys.readouterr().err == "seen [0 1 2...][a]\n" * 2


def test_a_body_prints_at_each_turn(capsys):
    def body(i):
        with tf.control_dependencies([tf.print("turn", i, tf.range(8), output_stream=sys.stdout)]):
            return i + 1

    run(tf.while_loop(lambda i: i < 2, body, [0]))
    assert capsys.readouterr().out == "turn 0 [0 1 2 ... 5 6 7]\nturn 1 [0 1 2 ... 5 6 7]\n"


def test_print_appends_to_a_file_with_the_fewest_digits(tmp_path):
    values = tf.range(3) * 10, {"b": tf.constant(0.1), "a": 1}, tf.SparseTensor([[0]], [True], [2])
    run(tf.print(*values, output_stream=f"file://{tmp_path}/out"))
    wanted = "[0 10 20] {'a': 1, 'b': 0.1} 'SparseTensor(indices=[[0]], values=[1], shape=[2])'\n"
    assert (tmp_path / "out").read_text() == wanted
    with pytest.raises(ValueError, match="writes files"):
        check_confined([tf.print("x", output_stream=f"file://{tmp_path}/out")], [])


def test_py_function_is_differentiated_unless_it_does_not_repeat_itself():
    x, factors = tf.constant([1.0, 2.0]), iter([2.0, 3.0])
    y = tf.py_function(lambda x, n: x * x * float(n), [x, 3], tf.float32)
    assert run(tf.gradients(y, x)[0]).tolist() == [6, 12]
    changing = tf.py_function(lambda x: x * next(factors), [x], tf.float32)
    with pytest.raises(tf.errors.UnimplementedError, match="other results"):
        run(tf.gradients(changing, x))
