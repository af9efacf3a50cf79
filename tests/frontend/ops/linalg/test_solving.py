"""Factorizations, systems and norms."""

import numpy as np
import pytest
from numpy import linalg

import graphlift.v1 as tf
from tests.checking import assert_same, check_gradient, check_op, floats, run

X = floats(2, 3, 3) + 2 * np.eye(3, dtype=np.float32)


def rebuilt_from_svd(x):
    s, u, v = tf.svd(x)
    return u * s[:, None] @ tf.linalg.adjoint(v)


def rebuilt_from_lu(x):
    factors, order = tf.linalg.lu(x)
    upper = tf.linalg.band_part(factors, 0, -1)
    return tf.matmul(tf.one_hot(order, 3, dtype=x.dtype), (factors - upper + np.eye(3)) @ upper, True)


CASES = {
    "lu": (lambda x: rebuilt_from_lu(x[:, ::-1]), X[:, ::-1]),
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


def test_measures_from_singular_values():
    x, low_rank = tf.placeholder(tf.float32), np.outer([1, 2, 3], [1, -1]).astype(np.float32)
    got = [tf.norm(x, 2, (-1, 0)), tf.linalg.normalize(x, 1, 1)[0], tf.linalg.pinv(low_rank)]
    want = linalg.norm(X, 2, (-1, 0)), X / abs(X).sum(1, keepdims=True), linalg.pinv(low_rank, 1e-5)
    assert_same(run([*got, tf.linalg.matrix_rank(low_rank)], {x: X}), (*want, 1))


def test_full_singular_vectors_of_a_wide_matrix_have_a_gradient():
    check_gradient(lambda x: tf.square(tf.svd(x, full_matrices=True)[2]), [X[0, :2]])


@pytest.mark.parametrize("function", [tf.linalg.inv, tf.linalg.eigvalsh])
def test_nan_fails(function):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"not (invertible|successful)"):
        run(function([[np.nan, 0], [0, 1]]))
