"""Distributions have TensorFlow's densities, draw from them, and check their arguments on request."""

import numpy as np
import pytest
import scipy.special

import graphlift.v1 as tf
from tests.frontend.distributions import cases
from tests.recorded import check_recorded

D = tf.contrib.distributions


@pytest.mark.parametrize("name", cases.cases(tf))
def test_results_are_tensorflows(name):
    check_recorded(tf, cases, name)


def test_the_normal_quantile_is_exact_far_into_the_tails():
    p = tf.constant([0, 1e-300, 1e-9, 0.3, 0.5, 0.999, 1], tf.float64)
    x = D.Normal(np.float64(0), np.float64(1)).quantile(p)
    given, got, slope = tf.Session().run([p, x, tf.gradients(x, p)[0]])
    np.testing.assert_allclose(got, scipy.special.ndtri(given), rtol=1e-12, atol=1e-20)
    np.testing.assert_allclose(slope[2:-1], np.sqrt(2 * np.pi) * np.exp(got[2:-1] ** 2 / 2), rtol=1e-9)


def test_the_beta_cdf_keeps_single_precision():
    a, b, x = np.float32(np.random.default_rng(0).random((3, 2000)) * [[10], [0.1], [1]])
    np.testing.assert_allclose(
        tf.Session().run(D.Beta(a, b).cdf(x)), scipy.special.betainc(a, b, np.float64(x)), 1e-5, 1e-30
    )


def test_gradients_pass_through_draws():
    scale = tf.constant([0.5, 2.0])
    squares = tf.reduce_mean(D.MultivariateNormalDiag([1.0, -1.0], scale).sample(20000, seed=1) ** 2, 0)
    got = tf.Session().run([squares, tf.gradients(squares, scale)[0]])
    np.testing.assert_allclose(got, [[1.25, 5], [1, 4]], rtol=0.05)


def test_each_member_of_a_batch_has_its_own_number_of_trials():
    draws = tf.Session().run(D.Multinomial([2.0, 9.0], probs=[0.25, 0.75]).sample(2000, seed=1))
    assert (draws.sum(-1) == [2, 9]).all()
    np.testing.assert_allclose(draws.mean(0), [[0.5, 1.5], [2.25, 6.75]], atol=0.1)


def test_a_saturated_draw_keeps_a_finite_density():
    squashed = D.TransformedDistribution(D.Normal(50.0, 1.0), D.bijectors.Sigmoid())
    draw = squashed.sample(seed=1)
    value, density = tf.Session().run([draw, squashed.log_prob(draw)])
    assert value == 1 and 40 < density < 60


def test_a_percentile_is_one_of_the_samples():
    x = np.random.default_rng(0).normal(size=(3, 2, 4))
    got = tf.Session().run(D.percentile(x, 30, [0, -1], "higher", keep_dims=True))
    np.testing.assert_array_equal(got, np.percentile(x, 30, (0, 2), method="higher", keepdims=True))


def test_arguments_are_checked_only_on_request():
    scale = tf.placeholder(tf.float32, [])
    with tf.Session() as session:
        assert np.isnan(session.run(D.Normal(0.0, scale).entropy(), {scale: -1}))
        with pytest.raises(tf.errors.InvalidArgumentError, match="x > 0"):
            session.run(D.Normal(0.0, scale, validate_args=True).entropy(), {scale: -1})
        with pytest.raises(tf.errors.InvalidArgumentError, match="not defined"):
            session.run(D.Gamma(scale, 1.0, allow_nan_stats=False).mode(), {scale: 0.5})


def test_ops_go_into_the_graph_of_the_parameters(graph):
    law = D.Normal(0.0, 1.0)
    with tf.Graph().as_default():
        assert law.sample(2).graph is graph


def test_the_nearest_registered_divergence_is_used():
    class Special(D.Normal):
        pass

    D.RegisterKL(Special, D.Normal)(lambda a, b, name: "special")
    special = Special(0.0, 1.0)
    assert special.copy(loc=2.0).kl_divergence(special) == "special"
    with pytest.raises(NotImplementedError, match="No KL"):
        D.kl_divergence(special, D.Uniform())
