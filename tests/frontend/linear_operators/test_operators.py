"""Each operator acts as the dense matrix that it stands for."""

import numpy as np
import pytest
import scipy.linalg

import graphlift.v1 as tf
from tests.checking import run

L = tf.linalg
_random = np.random.default_rng(0)
A, B, X, U = (_random.normal(size=(*s, 2)) @ [1, 1j] for s in [(2, 2), (2, 2), (3, 4, 2), (4, 2)])
V, W = U.T


def _full(matrix):
    return L.LinearOperatorFullMatrix(matrix)


OPERATORS = {
    "reflection": (
        lambda: L.LinearOperatorHouseholder(V),
        np.eye(4) - 2 * np.outer(V, V.conj()) / np.vdot(V, V),
    ),
    "circulant": (lambda: L.LinearOperatorCirculant(np.fft.fft(V), tf.complex128), scipy.linalg.circulant(V)),
    "toeplitz": (lambda: L.LinearOperatorToeplitz(V, W), scipy.linalg.toeplitz(V, W)),
    "kronecker": (lambda: L.LinearOperatorKronecker([_full(A), _full(B).H]), np.kron(A, B.conj().T)),
    "blocks": (
        lambda: L.LinearOperatorBlockDiag([L.LinearOperatorLowerTriangular(A), L.inv(_full(B))]),
        scipy.linalg.block_diag(np.tril(A), np.linalg.inv(B)),
    ),
    "update": (
        lambda: L.LinearOperatorLowRankUpdate(L.LinearOperatorDiag(V), U, A[0], X[0]).matmul(
            L.LinearOperatorScaledIdentity(4, V[0])
        ),
        (np.diag(V) + U * A[0] @ X[0].conj().T) * V[0],
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_is_its_matrix(name):
    make, matrix = OPERATORS[name]
    operator = make()
    assert operator.shape.as_list() == [4, 4]
    pairs = [
        (operator.to_dense(), matrix),
        (tf.matmul(operator, X, adjoint_a=True), matrix.conj().T @ X),
        (operator.solve(X, adjoint=True), np.linalg.solve(matrix.conj().T, X)),
        (operator.determinant(), np.linalg.det(matrix)),
        (operator.diag_part(), np.diag(matrix)),
    ]
    for got, (_, want) in zip(tf.Session().run([tensor for tensor, _ in pairs]), pairs):
        np.testing.assert_allclose(got, want, atol=1e-9)


def test_algebra_keeps_structure_and_batches():
    diagonal = L.LinearOperatorDiag([4.0, 9.0], is_positive_definite=True)
    root = diagonal.solve(diagonal.cholesky())
    assert isinstance(root, L.LinearOperatorDiag) and root.is_positive_definite
    np.testing.assert_allclose(tf.Session().run(root.diag_part()), [1 / 2, 1 / 3], rtol=1e-6)
    assert L.LinearOperatorIdentity(2, [3]).matmul(diagonal).shape.as_list() == [3, 2, 2]


def test_false_hints_and_singular_matrices_are_reported():
    with pytest.raises(ValueError, match="always self-adjoint"):
        L.LinearOperatorDiag([1.0], is_self_adjoint=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Singular operator"):
        tf.Session().run(L.LinearOperatorLowerTriangular([[1.0, 5.0], [2.0, 0.0]]).assert_non_singular())


def test_a_positive_update_of_a_complex_positive_operator_has_a_cholesky_factor():
    base = L.LinearOperatorDiag(np.complex64([1, 2]), is_self_adjoint=True, is_positive_definite=True)
    u = np.complex64([[1j], [1]])
    factor = run(L.LinearOperatorLowRankUpdate(base, u).cholesky().to_dense())
    np.testing.assert_allclose(factor, np.linalg.cholesky(np.diag([1, 2]) + u @ u.conj().T), atol=1e-6)
