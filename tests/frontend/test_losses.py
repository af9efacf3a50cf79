"""Losses are weighted and reduced."""

import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, run


def test_examples_of_weight_zero_are_not_counted():
    assert run(tf.losses.mean_squared_error([0, 0, 0], [1, 2, 3], [2, 0, 2])) == 10
    assert run(tf.losses.mean_squared_error([0], [1], 0)) == 0


def test_weights_of_another_size_are_refused_by_name():
    with pytest.raises(ValueError, match="weights can not be broadcast"):
        tf.losses.compute_weighted_loss([1.0, 2, 3], [1.0, 2])
    assert_refused(tf.losses.compute_weighted_loss, [[1.0, 2, 3], [1.0, 2]], "weights can not be broadcast")


def test_the_average_loss_is_over_the_global_batch():
    means = [tf.nn.compute_average_loss([1.0, 3], [2.0, 0], size) for size in (None, 8)]
    assert run(means) == [1, 0.25]
