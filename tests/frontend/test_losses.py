"""Losses are weighted and reduced."""

import graphlift.v1 as tf
from tests.checking import run


def test_examples_of_weight_zero_are_not_counted():
    assert run(tf.losses.mean_squared_error([0, 0, 0], [1, 2, 3], [2, 0, 2])) == 10
    assert run(tf.losses.mean_squared_error([0], [1], 0)) == 0
