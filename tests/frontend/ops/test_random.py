"""Random ops follow their distributions, and a seed gives the same numbers compiled and interpreted."""

import numpy as np
import pytest
from scipy import stats

import graphlift.v1 as tf
from graphlift.frontend.ops.random import parameterized_truncated_normal
from tests.checking import check_op, floats, run


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("draw", "law"),
    [("uniform", stats.uniform), ("normal", stats.norm), ("truncated_normal", stats.truncnorm(-2, 2))],
)
def test_draws_are_independent_repeatable_and_follow_their_law(draw, law, dtype):
    pair = [getattr(tf.random, draw)([50_000], dtype=dtype, seed=seed) for seed in (1, 2)]
    a, b = run(pair)
    assert stats.kstest(a, law.cdf).pvalue > 1e-3
    for other in (b, np.roll(a, 1), np.roll(a, 256)):
        assert abs(np.corrcoef(a, other)[0, 1]) < 0.02
    np.testing.assert_allclose(run(pair[0], interpret=True), a, atol=1e-3)


def test_discrete_draws_cover_exactly_their_support():
    assert set(run(tf.random_uniform([500], -2, 2, tf.int32, seed=1))) == {-2, -1, 0, 1}
    assert set(run(tf.multinomial([[0.0, -np.inf, 1.0]], 500, seed=1))[0]) == {0, 2}
    assert sorted(run(tf.random_shuffle(["b", "a", "c"]))) == [b"a", b"b", b"c"]


def test_gamma_and_poisson_have_their_means():
    def means(x):
        gamma, poisson = tf.random_gamma([20_000], x, 2.0, seed=1), tf.random_poisson(x, [20_000], seed=1)
        mean = tf.reduce_mean(gamma, 0)
        return mean, tf.gradients(mean, x)[0], tf.reduce_mean(poisson, 0)

    x = np.float32([0.8, 4])
    check_op(means, (x / 2, np.full(2, 0.5), x), x, gradient=False, static="ranked", tolerance=0.015)


def test_draws_follow_the_batch_and_stay_in_their_support():
    def in_support(x):
        sizes = tf.shape(x)
        return (
            tf.random_uniform(sizes, 2, 3) >= 2,
            tf.is_finite(tf.random_normal(sizes)),
            abs(tf.truncated_normal(sizes)) <= 2,
            tf.random_uniform(sizes, 2, 5, tf.int32) < 5,
            tf.multinomial(x, 3) < 3,
        )

    check_op(in_support, (np.ones((2, 3), bool),) * 5, floats(2, 3), gradient=False)


def test_a_shuffle_keeps_the_rows_and_has_no_gradient():
    check_op(
        lambda x: tf.reduce_sum(tf.random_shuffle(x), 0), lambda x: x.sum(0), floats(4, 3), gradient=False
    )
    x = tf.ones(2)
    with pytest.raises(LookupError, match="RandomShuffle"):
        tf.gradients(tf.random_shuffle(x), x)


def test_gamma_draws_follow_their_law():
    alphas = [0.2, 1.0, 30.0]
    for alpha, draws in zip(alphas, run(tf.random_gamma([20_000], alphas, seed=1)).T):
        assert stats.kstest(draws, stats.gamma(alpha).cdf).pvalue > 1e-3


def test_each_row_of_a_truncated_normal_has_its_own_bounds_even_far_out():
    lows, highs = [-1.0, 8, -np.inf], [0.5, 9, -50]
    samples = run(parameterized_truncated_normal([3, 5000], 0, 1, lows, highs, tf.float64, seed=1))
    for row, low, high in zip(samples, lows, highs):
        assert stats.kstest(row, stats.truncnorm(low, high).cdf).pvalue > 1e-3


def test_a_truncated_normal_of_no_spread_is_its_mean():
    draw = lambda means: parameterized_truncated_normal(tf.shape(means), means, 1e-9, seed=1)
    check_op(draw, lambda means: means, floats(3), gradient=False)


def test_classes_too_rare_for_float32_to_tell_apart_are_each_drawn():
    logits = np.float32([[0] + [-18] * 400_000])
    drawn = run(tf.multinomial(logits, 500_000, seed=1))
    rare = drawn[drawn > 0]
    # About 3,030 draws, of which 11 repeat. Sums in float32 reach every eighth class, and 90 repeat.
    assert 2800 < len(rare) < 3300 and len(rare) - len(set(rare)) < 35
