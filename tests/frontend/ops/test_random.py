"""Random ops follow their distributions, and a seed gives the same numbers compiled and interpreted."""

import numpy as np
import pytest
from scipy import stats

import graphlift.v1 as tf
from tests.checking import run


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
    draws = run([tf.random_gamma([20_000], 3.0, 2.0, seed=1), tf.random_poisson(4.0, [20_000], seed=1)])
    np.testing.assert_allclose(np.mean(draws, axis=1), [1.5, 4], rtol=0.03)
