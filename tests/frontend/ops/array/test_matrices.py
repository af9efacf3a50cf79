import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import check_case, floats

X = floats(2, 3, 3)


@pytest.mark.parametrize(
    "case",
    [
        (tf.diag, np.diag(X[0, 0]), [X[0, 0]]),
        (lambda x: tf.diag_part(tf.matmul(x, x, transpose_b=True)), (X[0] ** 2).sum(1), [X[0]]),
        (lambda x: tf.matrix_diag(tf.matrix_diag_part(x)), X * np.eye(3), [X]),
        (tf.matrix_set_diag, np.where(np.eye(3), X[:, 0, :, None], X), [X, X[:, 0]]),
        (lambda x: tf.matrix_band_part(x, -1, 1), np.tril(X, 1), [X]),
        (lambda x: tf.eye(2, 3, tf.shape(x)[:1]), np.stack([np.eye(2, 3)] * 2), [X], {"gradient": False}),
    ],
)
def test_diagonals_and_bands(case):
    check_case(*case)
