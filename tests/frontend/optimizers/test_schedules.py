"""Learning-rate schedules."""

import math

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run


@pytest.mark.parametrize(
    ("name", "arguments", "rates"),
    [
        ("exponential_decay", (10, 0.25), {0: 1, 5: 0.5}),
        ("exponential_decay", (10, 0.5, True), {9: 1, 10: 0.5, 20: 0.25}),
        # TensorFlow too multiplies by a constant's reciprocal, and 41 * (1 / 41) is just under 1.
        ("exponential_decay", (41, 0.5, True), {41: 1, 42: 0.5}),
        ("natural_exp_decay", (10, 2.0), {5: 1 / math.e}),
        ("inverse_time_decay", (10, 3.0, True), {9: 1, 10: 0.25}),
        ("polynomial_decay", (10, 0.0, 0.5), {10: 0, 11: 0}),
        ("polynomial_decay", (10, 0.2, 2.0), {5: 0.4, 99: 0.2}),
        ("polynomial_decay", (10, 0.0, 1.0, True), {0: 1, 10: 0, 15: 0.25}),
        ("cosine_decay", (10, 0.2), {0: 1, 5: 0.6, 99: 0.2}),
        ("cosine_decay_restarts", (10, 2.0, 0.5), {5: 0.5, 10: 0.5, 20: 0.25, 30: 0.25, 70: 0.125}),
        ("cosine_decay_restarts", (10, 1.0), {10: 1, 15: 0.5}),
        ("linear_cosine_decay", (10,), {5: 0.251, 99: 0.001}),
        ("noisy_linear_cosine_decay", (10, 0.0), {5: 0.251}),
    ],
)
def test_rates(name, arguments, rates):
    step = tf.placeholder(tf.int64, [])
    rate = getattr(tf.train, name)(1.0, step, *arguments)
    with tf.Session() as session:
        assert {at: session.run(rate, {step: at}) for at in rates} == pytest.approx(rates, abs=1e-6)


def test_noise_fades_with_the_step():
    tf.set_random_seed(0)
    rate = tf.train.noisy_linear_cosine_decay(1.0, 3, 10**6, initial_variance=4.0, variance_decay=2.0)
    with tf.Session() as session:
        assert np.std([session.run(rate) for _ in range(500)]) == pytest.approx(0.5, rel=0.2)


def test_a_boundary_belongs_to_the_piece_before_it():
    steps = [tf.constant(step, tf.int64) for step in (10, 11, 20, 21)]
    assert run([tf.train.piecewise_constant(s, [10, 20], [4.0, 2.0, 1.0]) for s in steps]) == [4, 2, 2, 1]


@pytest.mark.parametrize(
    ("boundaries", "values", "message"),
    [([1], [1.0], "1 less"), ([1.0], [1.0, 2.0], "Boundaries"), ([1], [1.0, 2], "Values")],
)
def test_pieces_must_fit(boundaries, values, message):
    with pytest.raises(ValueError, match=message):
        tf.train.piecewise_constant(0, boundaries, values)
