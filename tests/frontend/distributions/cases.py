"""Distributions whose densities, statistics and gradients were recorded from TensorFlow 1.15."""

import numpy as np

ROWS = [[0.1, 2.0, -1.0], [1.0, 0.5, 0.0]]
SCALE, POINT, SIMPLEX = [0.5, 1.0, 2.5], [0.2, 0.5, 0.9], [0.2, 0.3, 0.5]
TRIL = [[1.0, 9.0, 9.0], [0.5, 2.0, 9.0], [-1.0, 0.3, 1.5]]


def cases(tf):
    """For each, a function of a parameter `p`, a point, and the methods to ask."""
    d, b = tf.contrib.distributions, tf.contrib.distributions.bijectors
    flow = lambda: b.Chain([b.Softplus(), b.Affine(POINT, 2.0, scale_tril=TRIL), b.Permute([2, 0, 1])])
    return {
        "normal": (lambda p: d.Normal(p, SCALE), [-20.0, 0.5, 3.0], "log_cdf entropy kl_divergence"),
        "student": (lambda p: d.StudentT([0.5, 1.5, 4.0], p, SCALE), POINT, "mean variance"),
        "beta": (lambda p: d.Beta(p + 1.5, SCALE), POINT, "mode entropy kl_divergence"),
        "bernoulli": (d.Bernoulli, [0, 1, 1], "mode entropy kl_divergence"),
        "categorical": (d.Categorical, [[1], [2]], "cdf entropy kl_divergence"),
        "counts": (lambda p: d.DirichletMultinomial(4.0, p + 2), [1.0, 3.0, 0.0], "covariance"),
        "relaxed": (lambda p: d.RelaxedOneHotCategorical(0.5, p), SIMPLEX, ""),
        "multivariate": (lambda p: d.MultivariateNormalTriL(p, TRIL), POINT, "stddev entropy kl_divergence"),
        "flow": (lambda p: d.TransformedDistribution(d.Independent(d.Laplace(p, SCALE)), flow()), POINT, ""),
        "mixture": (
            lambda p: d.MixtureSameFamily(d.Categorical([0.1, 1.0]), d.MultivariateNormalDiag(p, SCALE)),
            POINT,
            "mean covariance",
        ),
    }


def observe(tf, case):
    make, point, methods = case
    p = tf.constant(ROWS)
    law = make(p)
    given = {"cdf": [point], "log_cdf": [point], "log_prob": [point], "kl_divergence": [make(0.5 * p)]}
    found = {name: getattr(law, name)(*given.get(name, ())) for name in ["log_prob", *methods.split()]}
    found["gradient"] = tf.gradients(found["log_prob"], p)[0]
    with tf.Session() as session:
        values = {name: np.asarray(value, float) for name, value in session.run(found).items()}
    return dict(values, shapes=[x.as_list() for x in (law.batch_shape, law.event_shape, law.sample(5).shape)])
