"""The private functions of `metrics_impl`, against values from TensorFlow 1.15."""

import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options

impl = tf.python.ops.metrics_impl


def test_the_totals_of_chosen_outcomes_and_the_precision_of_given_guesses():
    totals, updates = impl._confusion_matrix_at_thresholds(
        [1, 0, 1], [0.2, 0.6, 0.9], [0.1, 0.5], [1.0, 2, 4], ("tp", "fp")
    )
    _, precision = impl._streaming_sparse_average_precision_at_top_k(
        [[1, 3], [0, 7]], [[3, 2, 1], [4, 0, 2]], [1.0, 3.0]
    )
    session = tf.Session(graphlift_options=Options(interpret=True))
    session.run(tf.local_variables_initializer())
    assert {key: x.tolist() for key, x in session.run(updates).items()} == {"tp": [5, 4], "fp": [2, 2]}
    assert session.run(precision) == pytest.approx(0.3958333)
    assert [impl._aggregate_variable(totals["tp"], ["kept"])] == tf.get_collection("kept")
    assert session.run(impl._safe_scalar_div(1.0, 0.0, "share")) == 0


def test_spare_axes_are_removed():
    found = impl._remove_squeezable_dimensions(tf.zeros([3, 1]), tf.zeros([3]), tf.zeros([3, 1]))
    assert [x.shape for x in found] == [[3]] * 3
