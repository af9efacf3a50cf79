"""The names and the orders of arguments of TensorFlow 0.12."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.v1 import mul
from tests.checking import run


def test_dropped_names_work_but_do_not_show_to_a_probe():
    assert mul is tf.mul is tf.multiply
    assert not hasattr(tf, "mul")
    assert getattr(tf.train, "SummaryWriter", None) is None
    assert "concat_v2" not in dir(tf)


def test_the_axis_may_come_first():
    x = tf.constant([[1, 2], [3, 4]])
    left, right = tf.split(1, 2, x)
    top, _ = tf.split(split_dim=0, num_split=2, value=x)
    got = run([tf.concat(1, [right, left]), tf.concat(concat_dim=0, values=[top, top])])
    assert [part.tolist() for part in got] == [[[2, 1], [4, 3]], [[1, 2], [1, 2]]]


def test_logits_may_come_first_where_they_can_be_told_from_labels():
    logits, labels, classes = 2 * tf.Variable([[1.0, -2.0]]), tf.constant([[0.0, 1.0]]), tf.constant([1])
    nn = tf.nn
    pairs = [
        (older(logits, y), older(labels=y, logits=logits))
        for older, y in [
            (nn.softmax_cross_entropy_with_logits, labels),
            (nn.sigmoid_cross_entropy_with_logits, tf.ones_like(logits)),
            (nn.sparse_softmax_cross_entropy_with_logits, classes),
        ]
    ]
    for got, want in run(pairs):
        np.testing.assert_array_equal(got, want)
    for unclear in [(labels, logits), (labels, labels), (logits, logits)]:
        with pytest.raises(ValueError, match="named arguments"):
            nn.softmax_cross_entropy_with_logits(*unclear)


def test_a_sampled_loss_takes_its_inputs_before_its_labels():
    weights, biases, x, y = tf.eye(3), tf.zeros([3]), tf.constant([[1.0, 2, 3]]), tf.constant([[1]], tf.int64)
    drawn = {"sampled_values": (tf.constant([2], tf.int64), [[0.5]], [0.5])}
    losses = [tf.nn.nce_loss(weights, biases, *pair, 1, 3, **drawn) for pair in [(x, y), (y, x)]]
    np.testing.assert_array_equal(*run(losses))


def test_old_summaries_keep_their_tags_and_join_the_collection():
    tf.scalar_summary(["a b", "c"], [1.0, 2.0])
    values = tf.Summary.FromString(run(tf.merge_all_summaries())).value
    assert [(value.tag, value.simple_value) for value in values] == [("a b", 1), ("c", 2)]


def test_the_old_seq2seq_passes_logits_first_to_a_loss():
    steps = [tf.constant([5.0])], [tf.constant([2.0])], [tf.constant([1.0])]
    loss = tf.nn.seq2seq.sequence_loss(*steps, softmax_loss_function=lambda inputs, labels: inputs - labels)
    assert run(loss) == 3
