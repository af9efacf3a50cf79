"""Factorizations, systems and norms."""

import numpy as np
import pytest
from numpy import linalg

import graphlift.v1 as tf
from tests.checking import check_op, floats, run

X = floats(2, 3, 3) + 2 * np.eye(3, dtype=np.float32)


def rebuilt_from_svd(x):
    s, u, v = tf.svd(x)
    return u * s[:, None] @ tf.linalg.adjoint(v)


CASES = {
    "cholesky_solve": (
        lambda x: tf.cholesky_solve(tf.cholesky(tf.matmul(x, x, adjoint_b=True)), x),
        linalg.inv(X).mT,
    ),
    "solve": (lambda x: tf.linalg.solve(x, x * x, adjoint=True), linalg.solve(X.mT, X * X)),
    "overdetermined": (lambda x: tf.linalg.lstsq(x[..., :2], x), linalg.pinv(X[..., :2]) @ X),
    "regularized": (
        lambda x: tf.linalg.lstsq(x[:, :2], x[:, 1:], 0.5),
        linalg.solve(X[:, :2].mT @ X[:, :2] + np.eye(3) / 2, X[:, :2].mT @ X[:, 1:]),
    ),
    "rank_deficient": (
        lambda x: tf.linalg.lstsq(tf.tile(x[..., :1], [1, 1, 2]), x, fast=False),
        linalg.pinv(X[..., [0, 0]], 1e-5) @ X,
    ),
    "inv": (tf.linalg.inv, linalg.inv),
    "det": (tf.linalg.det, linalg.det),
    "slogdet": (lambda x: tf.linalg.slogdet(x)[1], linalg.slogdet(X)[1]),
    "qr": (lambda x: tf.matmul(*tf.qr(x)), X),
    "svd": (rebuilt_from_svd, X),
    "eigvalsh": (lambda x: tf.linalg.eigvalsh(x + tf.linalg.adjoint(x)), linalg.eigvalsh(X + X.mT)),
    "norm": (tf.norm, linalg.norm),
    "matrix_norm": (lambda x: tf.norm(x, 1, (1, 2)), linalg.norm(X, 1, (1, 2))),
    "trace": (tf.trace, linalg.trace),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name):
    check_op(*CASES[name], X)


@pytest.mark.parametrize("function", [tf.cholesky, tf.linalg.inv, lambda x: tf.linalg.triangular_solve(x, x)])
def test_a_singular_matrix_fails(function):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"not (invertible|successful)"):
        run(function(tf.zeros([2, 2])))


def test_eigenvalues_depend_on_the_lower_triangle_only():
    check_op(tf.linalg.eigvalsh, linalg.eigvalsh, X)
