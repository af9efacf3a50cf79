import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, check_case, floats

X = floats(2, 3, 4)
IMAGE = np.arange(16, dtype=np.float32).reshape(1, 2, 4, 2)
DEEP = np.float32([[[[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]]])
LINE, DEALT = np.float32([[1, 2, 3]]), np.float32([[0, 2], [1, 3]])


@pytest.mark.parametrize(
    "case",
    [
        (tf.transpose, X.T, [X]),
        (lambda x: tf.transpose(x, conjugate=True), -1j * X.T, [1j * X]),
        (tf.matrix_transpose, X.swapaxes(1, 2), [X]),
        (lambda x: tf.reverse(x, [0, -1]), X[::-1, :, ::-1], [X]),
        (
            lambda x, n: tf.reverse_sequence(x, n, 1, 0),
            np.stack([X[0, [1, 0, 2]], X[1, ::-1]]),
            [X, np.int32([2, 3])],
        ),
        (lambda x, n: tf.roll(x, n, -1), np.roll(X, -5, -1), [X, np.int32(-5)]),
        (tf.invert_permutation, [1, 2, 0], [np.int32([2, 0, 1])]),
        (lambda x: tf.space_to_depth(x, 2), DEEP, [IMAGE]),
        (lambda x: tf.depth_to_space(x, 2), IMAGE, [DEEP]),
        (lambda x: tf.space_to_batch_nd(x, [2], [[1, 0]]), DEALT, [LINE]),
        (lambda x: tf.batch_to_space_nd(x, [2], [[1, 0]]), LINE, [DEALT]),
    ],
)
def test_reordering(case):
    check_case(*case)


def test_bad_lengths_and_permutations_are_refused():
    assert_refused(lambda n: tf.reverse_sequence(X, n, 1), [[1, 4]], "seq_lengths[1] = 4 is not in [0, 3]")
    assert_refused(tf.invert_permutation, [[0, 0]], "duplicated")
