"""Tridiagonal products and systems."""

import numpy as np

import graphlift.v1 as tf
from tests.checking import assert_refused, assert_same, check_op, floats, run

ROWS, RHS = floats(2, 3, 4, low=0.5) * np.float32([[1], [0.1], [1]]), floats(2, 4, 2)
DENSE = np.stack([np.diag(up[:-1], 1) + np.diag(main) + np.diag(down[1:], -1) for up, main, down in ROWS])


def test_product_and_solution():
    both = lambda *x: (tf.linalg.tridiagonal_matmul(*x), tf.linalg.tridiagonal_solve(*x))
    check_op(both, (DENSE @ RHS, np.linalg.solve(DENSE, RHS)), ROWS, RHS)


def test_the_formats_agree():
    short = ROWS[:, 0, :-1], ROWS[:, 1], ROWS[:, 2, 1:]
    got = [
        tf.linalg.tridiagonal_solve(DENSE, RHS.mT, "matrix", transpose_rhs=True),
        tf.linalg.tridiagonal_solve(short, RHS[..., 0], "sequence"),
    ]
    want = np.linalg.solve(DENSE, RHS)
    assert_same(run(got), (want.mT, want[..., 0]))


def test_a_singular_matrix_fails():
    assert_refused(tf.linalg.tridiagonal_solve, [[[2.0, 0], [1, 2], [0, 1]], [[1.0], [3]]], "not invertible")
