"""How loops compile, their higher derivatives, and what they refuse."""

import re

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, check_gradient, floats, run
from tests.frontend.ops.control.programs import repeat

SCALAR = tf.TensorShape([])


def compiles(session, fetches, feeds=None):
    return sum(map(int, re.findall(r"compiled (\d+) times", session.describe_plan(fetches, feeds))))


def scan_with_a_branch(x):
    return tf.scan(lambda a, b: tf.cond(b > 0, lambda: tf.sin(a * b), lambda: a * a * b), x)


def unbounded(x):
    return tf.while_loop(lambda a: a[0] < 1.5, lambda a: a * (1.5 + x * x), [1 + 0.1 * x])


def dynamic_array(x):
    start = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x)
    return repeat(tf, 2, lambda i, a: a.write(i + 1, a.read(i) * x), start).concat() ** 2


def scan_not_taken(x):
    return tf.cond(x[0] > 0, lambda: x[:2] ** 3, lambda: tf.scan(tf.multiply, x))


def gathered_rows(x):
    inner = lambda i, a: repeat(tf, i + 1, lambda j, b: tf.sin(b * tf.gather(x, j)), a)
    return tf.cond(
        x[0] < 0,
        lambda: tf.exp(x[:1] * x[tf.argmax(x) :][0]),
        lambda: repeat(tf, 2, inner, tf.gather(x, [0])),
    )


@pytest.mark.parametrize(
    "function", [scan_with_a_branch, unbounded, dynamic_array, gathered_rows, scan_not_taken]
)
def test_the_gradient_of_a_loop_has_a_gradient(function):
    check_gradient(
        lambda x: tf.convert_to_tensor(tf.gradients(function(x), x)[0]), [np.array([0.5, -0.3, 0.8])]
    )


def test_a_differentiated_loop_over_an_array_is_one_executable():
    x = tf.placeholder(tf.float32, [None])
    maybe = lambda i, a: tf.cond(x[i] > 0, lambda: a.write(i, x[i] ** 2), lambda: a)
    (slope,) = tf.gradients(repeat(tf, tf.size(x), maybe, tf.TensorArray(tf.float32, tf.size(x))).stack(), x)
    with tf.Session() as session:
        assert_same(session.run(slope, {x: [-1, 2, 3]}), [0.0, 4.0, 6.0])
        assert "host" not in session.describe_plan(slope, {x: None})
        assert compiles(session, slope, {x: None}) == 1


def attend(past):
    weights = tf.nn.softmax(tf.matmul(past[-1:], past, transpose_b=True))
    return tf.concat([past, tf.tanh(tf.einsum("qk,kd->qd", weights, past) + 0.1)], 0)


def attend_in_numpy(past, rows):
    while len(past) < rows:
        weights = np.exp(past[-1:] @ past.T)
        past = np.concatenate([past, np.tanh(weights / weights.sum() @ past + 0.1)])
    return past


def test_a_growing_cache_compiles_once_if_the_turns_are_counted():
    start, loose = tf.placeholder(tf.float32, [None, 3]), (SCALAR, tf.TensorShape([None, 3]))
    _, past = tf.while_loop(lambda i, _: i < 30, lambda i, p: (i + 1, attend(p)), (0, start), loose)
    feeds = {start: floats(2, 3)}
    with tf.Session() as session:
        assert_same(session.run(past, feeds), attend_in_numpy(floats(2, 3), 32))
        assert compiles(session, past, feeds) == 1


def test_a_growing_cache_compiles_a_few_times_if_data_may_stop_it():
    start, loose = tf.placeholder(tf.float32, [None, 3]), [tf.TensorShape([None, 3])]
    past = tf.while_loop(lambda p: tf.reduce_max(p) < 5, attend, [start], loose, maximum_iterations=30)
    feeds = {start: floats(2, 3)}
    with tf.Session() as session:
        assert_same(session.run(past, feeds), attend_in_numpy(floats(2, 3), 32))
        assert compiles(session, past, feeds) < 12


def test_each_turn_draws_anew_and_the_gradient_sees_the_same_draw():
    tf.set_random_seed(0)
    x = tf.ones([3, 2, 16])
    dropped = tf.map_fn(lambda rows: tf.map_fn(lambda row: tf.nn.dropout(row, rate=0.5), rows), x)
    values, (slopes,) = run([dropped, tf.gradients(dropped, x)])
    assert len({row.tobytes() for row in values.reshape(6, 16)}) == 6
    assert_same(slopes, values)


def test_an_update_that_no_result_needs_does_not_run():
    count = tf.Variable(0)
    done = tf.while_loop(lambda i: i < 3, lambda i: (tf.assign_add(count, 1), i + 1)[1], [0])
    with tf.control_dependencies([done]):
        after = count.read_value() + 0
    assert run(after) == 0


def test_a_variable_made_in_a_body_belongs_to_the_graph():
    y = tf.map_fn(lambda x: x * tf.get_variable("w", [], initializer=tf.ones_initializer()), tf.ones(3))
    assert [v.name for v in tf.global_variables()] == ["w:0"]
    assert run(tf.gradients(y, tf.global_variables())) == [3]


def test_without_back_prop_there_is_no_gradient():
    x = tf.ones(2)
    assert tf.gradients(tf.map_fn(tf.square, x, back_prop=False), x) == [None]


@pytest.mark.parametrize(
    ("condition", "body", "error", "message"),
    [
        (lambda x: True, lambda x: tf.concat([x, x], 0), ValueError, "shape_invariants"),
        (lambda x: True, tf.to_int32, TypeError, "int32 after one iteration"),
        (lambda x: x[0], tf.identity, TypeError, "must be a bool"),
        (lambda x: x > 0, tf.identity, ValueError, "condition of a loop"),
    ],
)
def test_a_loop_that_does_not_fit_is_refused(condition, body, error, message):
    with pytest.raises(error, match=message):
        tf.while_loop(condition, body, [tf.ones(2)])


def test_an_array_that_a_body_changes_in_place_is_refused():
    array = tf.TensorArray(tf.float32, 2, element_shape=[])
    done = repeat(tf, 2, lambda i, x: tf.tuple([x, array.write(i, 5.0).flow])[0], 0)
    with tf.control_dependencies([done]), pytest.raises(NotImplementedError, match="the write returned"):
        array.stack()


def test_a_tensor_of_a_body_cannot_be_used_after_the_loop():
    inside = []
    tf.while_loop(lambda i: i < 1, lambda i: inside.append(i + 1) or inside[0], [0])
    with pytest.raises(ValueError, match="in a while loop"):
        inside[0] + 1


@pytest.mark.parametrize("interpret", [False, True])
def test_a_branch_reads_what_earlier_turns_wrote_to_an_array(interpret):
    x = tf.constant(1.5)

    def body(i, powers):
        return i + 1, powers.write(i, tf.cond(i > 0, lambda: powers.read(i - 1) * x, lambda: x))

    _, powers = tf.while_loop(lambda i, _: i < 3, body, [0, tf.TensorArray(tf.float32, 3)])
    assert run(tf.gradients(powers.stack(), x), interpret=interpret) == [1 + 3 + 6.75]


def test_a_lone_tensor_beside_empty_loop_variables_is_returned_bare():
    loop = (lambda n, _: n < 4, lambda n, _: (n + 2, ()), (1, ()))
    assert run(tf.while_loop(*loop)) == 5
    assert tf.while_loop(*loop, maximum_iterations=9)[1] == ()


@pytest.mark.parametrize("step", [1, -1])
def test_elements_of_different_ranks_get_gradients_of_their_own_shapes(step):
    values = [np.float32(2), np.float32([1, 3, 5]), np.float32([[4], [6]])][::step]
    sources = [tf.constant(value) for value in values]
    array = tf.TensorArray(tf.float32, 3, infer_shape=False)
    for index, source in enumerate(sources):
        array = array.write(index, source)
    found = run(tf.gradients([array.read(index) ** 2 for index in range(3)], sources))
    assert [gradient.tolist() for gradient in found] == [(2 * value).tolist() for value in values]
