"""Conditionals, loops and TensorArrays, checked like any other op."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.control import tensor_array_ops as arrays
from graphlift.frontend.ops.control.replicas import cross_replica_sum, replicate
from tests.checking import check_case, floats

X = floats(3, 2)
VAGUE = {"static": False}


def rows(x):
    return tf.TensorArray(x.dtype, tf.shape(x)[0])


def cubed(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * x), (0, x))[1]


def sparse_slopes(x):
    """The first gradient is sparse, and is joined from the loop's turns; the second splits it again."""
    total = tf.while_loop(
        lambda i, _: i < 2,
        lambda i, y: (i + 1, y + tf.reduce_sum(tf.gather(x, [i]) ** 2)),
        (0, tf.zeros([], x.dtype)),
    )[1]
    first = tf.gradients(total, x)[0].values
    return tf.convert_to_tensor(tf.gradients(first**2, x)[0])


CASES = {
    "cond": (lambda x: tf.cond(tf.reduce_sum(x) < 9, lambda: x * x, lambda: -x), X * X, [X]),
    "loop": (cubed, X**3, [X], {"static": "ranked"}),
    "slope of a loop": (lambda x: tf.gradients(cubed(x), x)[0], 3 * X**2, [X], {"static": "ranked"}),
    "sparse slopes": (sparse_slopes, X * [[8], [8], [0]], [X], {"static": "ranked", "gradient": False}),
    "write": (lambda x: tf.TensorArray(x.dtype, 2).write(tf.minimum(tf.size(x), 1), x).read(1), X, [X]),
    "gather": (lambda x: arrays.Gather(rows(x).unstack(x).flow, [2, 0], element_shape=[2]), X[[2, 0]], [X]),
    "extent": (lambda x: arrays.Extent(rows(x).unstack(x).flow), [3, 2], [X], VAGUE),
    "fit": (lambda x: arrays.Fit(x, [2, 3]), np.pad(X[:2], [(0, 0), (0, 1)]), [X], VAGUE),
    "join": (lambda x: arrays.Join(x, [2, 0, 1]), X.ravel()[[0, 1, 4]], [X], VAGUE),
    "one replica": (cross_replica_sum, X, [X]),
    "replicas": (
        lambda x: replicate(cross_replica_sum, [tf.stack([x, 2 * x])], 2),
        np.stack([3 * X] * 2),
        [X],
        {"gradient": False},
    ),
    "map": (lambda x: tf.map_fn(tf.square, x), X * X, [X]),
    "scatter": (lambda x: rows(x).scatter(tf.range(tf.shape(x)[0])[::-1], x).stack(), X[::-1], [X], VAGUE),
    "size": (lambda x: rows(x).unstack(x).size(), 3, [X]),
    "split": (
        lambda x: tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [1, 2]).concat(),
        X,
        [X],
        VAGUE,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name):
    check_case(*CASES[name])
