"""Functions of matrices."""

import numpy as np
import pytest
from scipy import linalg

import graphlift.v1 as tf
from tests.checking import assert_refused, check_op, floats, run

X = floats(2, 2, 2) + 3 * np.eye(2, dtype=np.float32)


@pytest.mark.parametrize(("name", "x"), [("expm", X), ("sqrtm", X), ("logm", X * np.complex64(1 + 1j))])
def test_agrees_with_scipy(name, x):
    check_op(getattr(tf.linalg, name), np.stack([getattr(linalg, name)(matrix) for matrix in x]), x)


def test_a_real_matrix_with_no_real_root_gives_nan():
    assert np.isnan(run(tf.linalg.sqrtm([[-1.0, 0], [0, 1]]))).all()


def test_the_exponential_of_a_huge_matrix_is_refused():
    assert_refused(tf.linalg.expm, [[[-1e12]]], "needs a 1-norm of at most")


def test_each_negative_eigenvalue_of_a_real_matrix_has_the_principal_logarithm():
    matrices = np.random.default_rng(0).normal(size=(6, 12, 12)).astype(np.complex128)
    angles = np.linalg.eigvals(run(tf.linalg.logm(matrices))).imag
    assert np.isclose(angles, np.pi).any() and not np.isclose(angles, -np.pi).any()
