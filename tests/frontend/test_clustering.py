"""KMeans, against centers that TensorFlow 1.15 reached."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options

KMeans = tf.contrib.factorization.KMeans
ROWS = np.float32([[1, 0], [2, 1], [0, 3], [1, 5], [4, 1]])


def started(init):
    session = tf.Session(graphlift_options=Options(interpret=True))
    session.run(tf.global_variables_initializer())
    session.run(init)
    return session


@pytest.mark.parametrize(
    ("metric", "mini_batch", "want"),
    [
        ("squared_euclidean", False, [3, 1, 0.5, 4, 1, 0]),
        ("squared_euclidean", True, [2.2, 0.4, 0.28571, 3.14286, -9, -9]),
        ("cosine", False, [0.97221, 0.2341, 0.09854, 0.99513, 0, 0]),
        ("cosine", True, [0.97291, 0.13795, 0.05603, 0.99445, -0.70711, -0.70711]),
    ],
)
def test_two_steps_move_the_centers_and_a_second_start_does_not(metric, mini_batch, want):
    *_, init, step = KMeans(ROWS, 3, [[2, 0], [0, 2], [-9, -9]], metric, mini_batch).training_graph()
    session = started(init)
    for op in step, init, step:
        session.run(op)
    np.testing.assert_allclose(session.run("clusters:0").ravel(), want, atol=1e-4)


def test_random_centers_are_rows_of_the_input():
    _, [nearest], [least], _, init, _ = KMeans(ROWS, 2).training_graph()
    session = started(init)
    centers = session.run("clusters:0")
    assert all(center in ROWS.tolist() for center in centers.tolist())
    np.testing.assert_allclose(session.run(least), ((ROWS - centers[session.run(nearest)]) ** 2).sum(1))


def test_other_ways_to_start_are_refused():
    with pytest.raises(NotImplementedError, match="kmeans_plus_plus"):
        KMeans(ROWS, 2, "kmeans_plus_plus")
