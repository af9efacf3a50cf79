"""Ragged tensors give TensorFlow's results, pass in and out of a run, and refuse what does not fit."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.frontend.ragged import cases
from tests.recorded import check_recorded


@pytest.mark.parametrize("name", cases.cases(tf))
def test_results_are_tensorflows(name):
    check_recorded(tf, cases, name)


def test_rows_are_fed_and_gradients_reach_an_embedding():
    ids, table = tf.ragged.placeholder(tf.int32, 1, []), tf.constant([[1.0], [10.0], [100.0]])
    pooled = tf.reduce_sum(tf.gather(table, ids), 1)
    slope = tf.convert_to_tensor(tf.gradients(pooled, table)[0])
    with tf.Session() as session:
        got = session.run([pooled, slope, ids + 1], {ids: tf.ragged.constant_value([[2, 0, 2], []])})
        assert [got[0].tolist(), got[1].tolist()] == [[[201], [0]], [[1], [0], [2]]]
        assert got[2].to_list() == [[3, 1, 3], []]
        with pytest.raises(TypeError, match="ragged_rank 1"):
            session.run(pooled, {ids: tf.ragged.constant_value([[[1]]])})


def test_rows_are_reversed_and_padded_where_tensorflow_gave_garbage():
    words = tf.ragged.constant([["a", "b"], []])
    got = tf.Session().run([words[:, ::-1], tf.strings.ngrams(words, 2, "", ("<", ">"))])
    assert [x.to_list() for x in got] == [[[b"b", b"a"], []], [[b"<a", b"ab", b"b>"], [b"<>"]]]


def test_a_dense_tensor_may_stand_left_of_a_comparison():
    assert tf.Session().run(tf.constant(1) < tf.ragged.constant([[1, 2], []])).to_list() == [
        [False, True],
        [],
    ]


def test_rows_may_grow_in_a_loop():
    grow = lambda i, x: (i + 1, tf.concat([x, x[:, -1:]], 1))
    _, x = tf.while_loop(lambda i, _: i < 2, grow, (0, tf.ragged.constant([[1, 2], []])))
    assert tf.Session().run(x).to_list() == [[1, 2, 2, 2], []]


@pytest.mark.parametrize(
    ("build", "phrase"),
    [
        (lambda x: x + tf.ragged.constant([[1], [2, 3]]), "Unable to broadcast"),
        (lambda x: tf.add_n([x, tf.ragged.constant([[1], [2, 3]])]), "identical ragged splits"),
        (lambda x: tf.gather_nd(x, [[0, 2]]), "not in the range of its row"),
        (lambda x: tf.squeeze(x[None, None], [2]), "Can not squeeze"),
        (lambda x: tf.squeeze(x[None, None, None], [0])[0, 0, 1, 1], "out of bounds"),
        (lambda x: x.from_value_rowids([1], [0], tf.placeholder_with_default([1], None)), "must have rank"),
        (lambda x: tf.RaggedTensor.from_row_lengths(x.values, [1, 1]), "valid RaggedTensor"),
        (lambda x: tf.RaggedTensor.from_value_rowids(x.values, [0, 1, 0]), "valid RaggedTensor"),
    ],
)
def test_rows_that_do_not_fit_fail(build, phrase):
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        tf.Session().run(build(tf.ragged.constant([[1, 2], [3]])))


def test_an_op_with_no_ragged_form_says_so():
    with pytest.raises(TypeError, match="takes no RaggedTensor"):
        tf.nn.softmax(tf.ragged.constant([[1.0], []]))


def test_an_overloaded_function_is_one_object_under_all_its_names():
    assert tf.add is tf.math.add
    assert tf.Session().run(tf.concat(values=[np.ones(1), np.zeros(1)], axis=0)).tolist() == [1, 0]


def test_the_axis_of_one_hot_counts_in_the_flat_values():
    ids = tf.ragged.constant([[[0, 1]]], ragged_rank=1)
    found = [tf.one_hot(ids, 3, axis=axis).flat_values.shape.as_list() for axis in (1, -2, 2, -1)]
    assert found == [[1, 3, 2]] * 2 + [[1, 2, 3]] * 2
