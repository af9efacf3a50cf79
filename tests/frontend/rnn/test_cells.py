"""Dropout masks, sharing and copying of cells, unknown shapes, and refusals."""

import copy

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.pure import pure_function
from tests.checking import assert_same, floats, run

rnn = tf.contrib.rnn


class Echo(rnn.RNNCell):
    """Gives its input back, and a state of ones."""

    state_size, output_size = rnn.LSTMStateTuple(64, 64), 64

    def call(self, inputs, state):
        return inputs, rnn.LSTMStateTuple(tf.ones_like(inputs), tf.ones_like(inputs))


@pytest.mark.parametrize("variational", [False, True])
def test_only_variational_dropout_keeps_its_mask_over_time(variational):
    cell = rnn.DropoutWrapper(Echo(), 0.5, 0.5, 0.5, variational, 64, tf.float32, seed=1)
    outputs, state = run(tf.nn.dynamic_rnn(cell, tf.ones([2, 3, 64]), dtype=tf.float32))
    assert set(outputs.flat) == {0, 4}
    assert np.mean(outputs > 0) == pytest.approx(0.25, abs=0.12)
    assert (outputs == outputs[0, 0]).all() == variational
    assert (outputs[:, 0] == outputs[:, 1]).all() == variational
    assert (set(state.c.flat), set(state.h.flat)) == ({1}, {0, 2})


def test_a_copy_of_a_used_cell_gets_variables_of_its_own():
    keep = tf.placeholder_with_default(1.0, [])
    cell = rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.BasicRNNCell(2), keep)])
    tf.nn.static_rnn(cell, [tf.ones([1, 2])], dtype=tf.float32, scope="first")
    twin = copy.deepcopy(cell)
    tf.nn.static_rnn(twin, [tf.ones([1, 2])], dtype=tf.float32, scope="second")
    assert [v.name.partition("/")[0] for v in tf.global_variables()] == ["first"] * 2 + ["second"] * 2
    assert cell.weights + twin.weights == tf.global_variables()


def test_a_second_cell_shares_only_when_asked():
    def drive(**options):
        return tf.nn.static_rnn(rnn.GRUCell(2, **options), [floats(1, 2)], dtype=tf.float32)[1]

    first = drive()
    with pytest.raises(ValueError, match="rnn/gru_cell/gates/kernel already exists"):
        drive()
    assert_same(*run([first, drive(reuse=True)]))


def test_dynamic_rnn_needs_neither_batch_size_nor_length():
    cell, values = rnn.LSTMCell(2), floats(2, 3, 4)
    lengths = tf.placeholder_with_default([1, 5], [None])
    x = tf.placeholder(tf.float32, [None, None, 4])
    looped, state = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    assert (looped.shape.as_list(), state.h.shape.as_list()) == ([None, None, 2], [None, 2])
    steps, end = tf.nn.static_rnn(cell, tf.unstack(values, axis=1), dtype=tf.float32, sequence_length=lengths)
    assert_same(*run([(looped, state), (tf.stack(steps, 1), end)], {x: values}))


def test_padding_after_the_longest_row_does_not_reach_the_gradients():
    cell, values = rnn.GRUCell(2), floats(2, 2, 3)
    padded = np.concatenate([values, np.full([2, 1, 3], np.nan, np.float32)], 1)
    states = [tf.nn.dynamic_rnn(cell, x, [1, 2], dtype=tf.float32)[1] for x in (padded, values)]
    assert_same(*run([tuple(tf.gradients(state, cell.weights)) for state in states]))


def test_dynamic_rnn_with_fed_lengths_is_one_scan():
    slots = [tf.placeholder(tf.float32, [None, None, 64]), tf.placeholder(tf.int32, [None])]
    pure = pure_function([tf.nn.dynamic_rnn(Echo(), *slots, dtype=tf.float32)[0]], slots)
    with jax.enable_x64():
        program = str(jax.make_jaxpr(lambda *xs: pure(xs).results)(floats(2, 5, 64), np.int32([1, 2])))
    assert (program.count("scan["), program.count("while["), program.count("cond[")) == (1, 0, 0)


def test_a_tensor_array_in_the_state_ends_with_the_longest_row():
    class Recorder(rnn.RNNCell):
        state_size, output_size = (), 1

        def call(self, inputs, state):
            return inputs, (state[0] + 1, state[1].write(state[0], inputs))

    x, start = floats(2, 4, 1), (0, tf.TensorArray(tf.float32, 0, dynamic_size=True))
    outputs, (_, history) = tf.nn.dynamic_rnn(Recorder(), x, [2, 1], start, tf.float32)
    want = x * np.float32([[1, 1, 0, 0], [1, 0, 0, 0]])[..., None], x.transpose(1, 0, 2)[:2]
    assert_same(run((outputs, history.stack())), want)


def test_the_state_saver_carries_the_state_between_runs():
    kept = tf.Variable(tf.zeros([1, 2]))

    class Saver:
        def state(self, name):
            return tf.identity(kept)

        def save_state(self, name, value):
            return kept.assign(value)

    cell, x = rnn.BasicRNNCell(2), tf.ones([1, 2])
    outputs, _ = tf.nn.static_state_saving_rnn(cell, [x], Saver(), "h")
    _, want = tf.nn.static_rnn(cell, [x, x], dtype=tf.float32)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(outputs)
        assert_same(session.run(outputs[0]), session.run(want))


def _loop(shape, **options):
    return tf.nn.dynamic_rnn(rnn.GRUCell(2), tf.placeholder(tf.float32, shape), **options)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: _loop([1, 2, 3]), ValueError, "must give a dtype"),
        (lambda: _loop([1, 2, None], dtype=tf.float32), ValueError, "depth of inputs"),
        (lambda: _loop([1, 2], dtype=tf.float32), ValueError, "rank at least 3"),
        (lambda: _loop([1, 2, 3], sequence_length=2, dtype=tf.float32), ValueError, "must be a vector"),
        (lambda: tf.nn.static_rnn(rnn.GRUCell(2), tf.ones([1, 2])), TypeError, "must be a sequence"),
        (lambda: tf.nn.static_rnn(object(), []), TypeError, "is not an RNNCell"),
        (lambda: rnn.MultiRNNCell([rnn.LSTMCell(2)], False), ValueError, "state_is_tuple is not set"),
        (lambda: rnn.DropoutWrapper(Echo(), 1.5), ValueError, "input_keep_prob must be between 0 and 1"),
        (lambda: rnn.GRUCell(2, "tahn"), ValueError, "Unknown activation function: tahn"),
    ],
)
def test_misuse_is_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_a_stack_of_cells_is_made_again_from_its_config():
    cells = tf.nn.rnn_cell
    stack = cells.MultiRNNCell([cells.DropoutWrapper(cells.LSTMCell(3, num_proj=2), 0.5), cells.GRUCell(4)])
    again = cells.MultiRNNCell.from_config(stack.get_config())
    assert again.state_size == ((3, 2), 4)
    assert again.get_config() == stack.get_config()


@pytest.mark.parametrize("kind", ["GRUCell", "LSTMCell"])
def test_a_cell_refuses_integer_inputs(kind):
    with pytest.raises(ValueError, match="only supports floating"):
        tf.nn.dynamic_rnn(getattr(tf.nn.rnn_cell, kind)(2), tf.ones([1, 2, 3], tf.int32), dtype=tf.int32)


def test_the_private_helpers_that_custom_cells_import():
    impl, cell = tf.python.ops.rnn_cell_impl, rnn.GRUCell(2)
    assert (impl._like_rnncell(cell), impl._like_rnncell(len)) == (True, False)
    assert run(impl._concat(tf.constant(3), tf.TensorShape([4, 5]))).tolist() == [3, 4, 5]
    assert impl._concat(tf.placeholder(tf.int32, []), 4, static=True) == [None, 4]
