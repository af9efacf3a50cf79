import re

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from graphlift.runtime import changing_shapes
from tests.checking import floats

AS_THEY_ARE = Options(compile_all=True, without_passes="changing-shapes")


@pytest.fixture
def early(monkeypatch):
    """The second shape is padded already."""
    monkeypatch.setattr(changing_shapes, "EXACT_SHAPES", 1)


def counts(session, fetches, feeds):
    """How often the steps were compiled, and how many runs were padded."""
    plan = session.describe_plan(fetches, feeds)
    return tuple(
        sum(map(int, re.findall(pattern, plan))) for pattern in (r"compiled (\d+)", r"padded in (\d+)")
    )


def scores(x):
    return tf.nn.softmax(tf.matmul(x, tf.ones([3, 2])), 0)


def test_training_on_padded_batches_changes_no_result(early):
    tf.set_random_seed(1)
    words, tags = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None, None])
    lengths = tf.placeholder(tf.int32, [None])
    h = tf.nn.dropout(tf.gather(tf.get_variable("words", [9, 4]), words[:, :-1]), rate=0.25)
    h, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(4), h, lengths, dtype=tf.float32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tags, logits=tf.layers.dense(h, 3))
    loss = tf.reduce_mean(losses * tf.sequence_mask(lengths, dtype=tf.float32))
    fetches = losses, tf.shape(h), tf.train.AdagradOptimizer(0.5).minimize(loss)

    def train(options):
        rng, session, results = np.random.default_rng(0), tf.Session(graphlift_options=options), []
        session.run(tf.global_variables_initializer())
        for n in 9, 11, 9, 11, 16:
            feeds = {
                words: rng.integers(9, size=(2, n + 1)),
                tags: rng.integers(3, size=(2, n)),
                lengths: [n, 4],
            }
            results += session.run(fetches, feeds)[:2]
        return results + session.run(tf.trainable_variables()), counts(session, fetches, feeds)

    (found, padded), (wanted, plain) = train(None), train(AS_THEY_ARE)
    assert (padded, plain) == ((2, 3), (3, 0))
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6, strict=True)


def test_a_stream_of_lengths_compiles_once_for_each_range():
    x = tf.placeholder(tf.float32, [None, 3])
    y, session = scores(x), tf.Session()
    for n in range(17, 65):
        weights = np.exp(floats(n, 3).sum(1, keepdims=True))
        np.testing.assert_allclose(
            session.run(y, {x: floats(n, 3)}), np.tile(weights / weights.sum(), 2), 1e-5
        )
    assert counts(session, y, {x: None}) == (3 + 2, 48 - 3)


def test_a_shape_that_recurs_gets_its_own_executable(early):
    x = tf.placeholder(tf.float32, [None, 3])
    y, session = scores(x), tf.Session()
    for n in [9] + [10] * 100:
        session.run(y, {x: floats(n, 3)})
    assert counts(session, y, {x: None}) == (3, changing_shapes.RUNS_BEFORE_EXACT)


def test_sizes_that_stop_changing_together_are_an_error_as_before(early):
    a, b = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 3])
    y, session = scores(a + b), tf.Session()
    for n in 9, 10:
        session.run(y, {a: floats(n, 3), b: floats(n, 3)})
    assert session.run(y, {a: floats(11, 3), b: floats(1, 3)}).shape == (11, 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"11.*12"):
        session.run(y, {a: floats(11, 3), b: floats(12, 3)})


def test_an_index_into_the_padding_is_out_of_range(early):
    x, row = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int32, [])
    y, session = tf.gather(scores(x), row), tf.Session()
    session.run(y, {x: floats(9, 3), row: 0})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"12 is not in \[0, 11\)"):
        session.run(y, {x: floats(11, 3), row: 12})
    assert counts(session, y, {x: None, row: None}) == (2, 1)


def test_a_length_of_one_is_not_taken_for_a_symbol(early):
    x = tf.placeholder(tf.float32, [None, 3])
    y, session = tf.squeeze(scores(x[2:])), tf.Session()
    assert [session.run(y, {x: floats(n, 3)}).shape for n in (9, 4, 3)] == [(7, 2), (2, 2), (2,)]


def test_a_table_of_positions_limits_the_range(early):
    x = tf.placeholder(tf.float32, [None, 3])
    y, session = scores(x + tf.constant(floats(13, 3))[: tf.shape(x)[0]]), tf.Session()
    found = [session.run(y, {x: floats(n, 3)}) for n in (9, 13, 10, 11, 12)]
    assert counts(session, y, {x: None}) == (2, 4)
    np.testing.assert_allclose(found[2], tf.Session().run(y, {x: floats(10, 3)}), 1e-5)


def test_a_step_that_cannot_be_padded_is_compiled_for_each_shape(early):
    x = tf.placeholder(tf.float32, [None, 3])
    y, session = tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True) + tf.eye(tf.shape(x)[0])), tf.Session()
    for n in 5, 6:
        rows = floats(n, 3)
        np.testing.assert_allclose(
            session.run(y, {x: rows}), np.linalg.cholesky(rows @ rows.T + np.eye(n)), 1e-4, 1e-6
        )
    assert counts(session, y, {x: None}) == (2, 0)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_the_gradients_of_a_strided_convolution_are_padded(early, padding):
    x, filter = tf.placeholder(tf.float32, [2, None, 3]), tf.constant(floats(3, 3, 2))
    gradients, session = (
        tf.gradients(tf.square(tf.nn.conv1d(x, filter, 2, padding)), [x, filter]),
        tf.Session(),
    )
    for n in 9, 12:
        found = session.run(gradients, {x: floats(2, n, 3)})
    assert counts(session, gradients, {x: None}) == (2, 1)
    for a, b in zip(found, tf.Session().run(gradients, {x: floats(2, 12, 3)})):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, strict=True)


def test_a_tensor_array_that_the_host_fills_has_its_true_size(early):
    x = tf.placeholder(tf.float32, [None, 3])
    h = scores(x)
    array = tf.TensorArray(tf.float32, tf.shape(h)[0])

    def write(i, array):
        return i + 1, array.write(i, tf.py_func(np.sum, [h[i]], tf.float32))

    y, session = tf.while_loop(lambda i, _: i < tf.shape(h)[0], write, (0, array))[1].stack(), tf.Session()
    assert [session.run(y, {x: floats(n, 3)}).shape for n in (5, 6, 7)] == [(5,), (6,), (7,)]
