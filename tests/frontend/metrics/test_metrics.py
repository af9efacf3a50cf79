"""Metrics have TensorFlow's variables and values."""

import pytest

import graphlift.v1 as tf
from tests.checking import run
from tests.frontend.metrics import cases
from tests.recorded import check_recorded


@pytest.mark.parametrize("name", cases.cases(tf))
def test_metrics_agree_with_tensorflow(name):
    check_recorded(tf, cases, name)


def test_the_value_and_the_update_join_their_collections():
    value, update = tf.metrics.accuracy([1], [1], None, ["values"], ["updates"])
    assert (tf.get_collection("values"), tf.get_collection("updates")) == ([value], [update])
    assert (value.name, update.name) == ("accuracy/value:0", "accuracy/update_op:0")
    assert tf.contrib.metrics.aggregate_metric_map({"a": (value, update)}) == ({"a": value}, {"a": update})


def test_a_refused_batch_changes_no_sum():
    _, update = tf.metrics.auc([1, 0], tf.placeholder_with_default([0.5, 1.5], [2]), num_thresholds=3)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"predictions must be in \[0, 1\]"):
            session.run(update)
        assert not any(total.any() for total in session.run(tf.local_variables()))


@pytest.mark.parametrize("metric", [tf.metrics.mean_iou, tf.metrics.mean_per_class_accuracy])
@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_outside_the_classes_is_refused(metric, label):
    with pytest.raises(tf.errors.InvalidArgumentError, match="labels"):
        run(metric(tf.placeholder_with_default([label], [1]), [0], 2)[1])


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match="incompatible"):
        tf.metrics.accuracy([[1, 2]], [[1], [2]])
    with pytest.raises(ValueError):
        tf.metrics.mean(tf.ones([2, 2, 2]), [1.0, 2.0])


def test_strings_can_be_joined_over_batches():
    value, update = tf.contrib.metrics.streaming_concat(["a", "b"], max_size=3)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        assert [session.run(update) for _ in range(3)] == [2, 3, 3]
        assert session.run(value).tolist() == [b"a", b"b", b"a"]
