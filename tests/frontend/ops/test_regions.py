"""Conditionals, loops and TensorArrays, checked like any other op."""

import pytest

import graphlift.v1 as tf
from tests.checking import check_case, floats

X = floats(3, 2)
VAGUE = {"static": False}


def rows(x):
    return tf.TensorArray(x.dtype, tf.shape(x)[0])


def cubed(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * x), (0, x))[1]


CASES = {
    "cond": (lambda x: tf.cond(tf.reduce_sum(x) < 9, lambda: x * x, lambda: -x), X * X, [X]),
    "loop": (cubed, X**3, [X], {"static": "ranked"}),
    "slope of a loop": (lambda x: tf.gradients(cubed(x), x)[0], 3 * X**2, [X], {"static": "ranked"}),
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
