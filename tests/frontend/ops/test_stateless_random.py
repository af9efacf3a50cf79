"""The stateless ops give the numbers that TensorFlow 1.15 gave."""

import numpy as np

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, run

SEED = [1, -2]


def drawn(logits):
    rows = tf.shape(logits)[:1]
    return (
        tf.random.stateless_uniform(rows, SEED),
        tf.random.stateless_uniform(rows, SEED, -5, 100, tf.int32),
        tf.random.stateless_normal(rows, SEED),
        tf.random.stateless_truncated_normal([rows[0], 3], SEED)[:, 2],
        tf.random.stateless_categorical(logits, 4, SEED),
    )


def test_a_seed_gives_tensorflows_numbers():
    want = (
        [0.7476804, 0.7566257, 0.8433104],
        [48, 40, 89],
        [-0.7619396, 0.0317381, 0.5835484],
        [0.5835484, -0.0206358, -1.2202249],
        [[2, 2, 2, 2], [0, 1, 2, 2], [2, 2, 2, 2]],
    )
    check_op(drawn, tuple(map(np.array, want)), np.float32([[0, 1, 2]] * 3), gradient=False)


def test_wide_dtypes_take_two_words():
    got = [tf.random.stateless_uniform([3], SEED, *x) for x in ((0, 1, tf.float64), (-5, 100, tf.int64))]
    assert_same(run(got), (np.array([0.981444, 0.7464831, 0.6701935]), np.array([18, 76, 69])))
