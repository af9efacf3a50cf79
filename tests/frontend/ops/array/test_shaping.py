import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.array.broadcast_axes import BroadcastGradientArgs
from graphlift.frontend.ops.array.shaping import Rank
from tests.checking import assert_refused, check_case, floats

X = floats(2, 3)


@pytest.mark.parametrize(
    "case",
    [
        (lambda x: tf.reshape(x, [-1]), X.ravel(), [X]),
        (lambda x: tf.squeeze(tf.expand_dims(x, -1), 2), X, [X]),
        (lambda x: tf.broadcast_to(x, [2, 3]), X[[0, 0]], [X[0]], {"batch": []}),
        (lambda x: tf.fill([2], x), X[0, [0, 0]], [X[0, 0]]),
        (
            lambda x: (tf.shape(x), tf.size(x), tf.rank(x), tf.ones_like(x)),
            (np.array([2, 3]), 6, 2, np.ones((2, 3))),
            [X],
            {"gradient": False},
        ),
        (lambda x: tf.cast(x * 9, tf.int8), (X * 9).astype(np.int8), [X]),
        (lambda x: tf.cast(x, tf.bool), [False, True], [np.complex64([1j, 1])]),
        (lambda x: BroadcastGradientArgs(tf.shape(x), [3])[1], [0], [X], {"static": False}),
        (Rank, 2, [X]),
        (lambda x: tf.bitcast(x, tf.uint8), X.view(np.uint8).reshape(2, 3, 4), [X]),
        (lambda x: tf.broadcast_dynamic_shape(tf.shape(x), [4, 1, 1]), [4, 2, 3], [X]),
    ],
)
def test_shapes_and_casts(case):
    check_case(*case)


def test_shapes_are_checked_at_run_time():
    assert_refused(lambda x: tf.ensure_shape(x, [None, 2]), [X], "not compatible with expected shape [?,2]")
    assert_refused(lambda x: tf.reshape(x, [4]), [X], "tensor with 6 values")


def test_small_zeros_and_ones_leave_no_unused_op(graph):
    tf.zeros([2, 3]), tf.ones(tf.TensorShape([4])), tf.zeros(5)
    assert [op.name for op in graph.get_operations()] == ["zeros", "ones", "zeros_1"]


def test_sizes_may_be_floats_that_a_division_gave():
    assert tf.zeros([4 / 2, 3000 / 2]).shape == [2, 1500]
    assert tf.reshape([1, 2, 3, 4], np.array([4, 4]) / 2).shape == [2, 2]
    with pytest.raises(TypeError, match="float64 not in list"):
        tf.reshape([1, 2, 3], np.array([3, 4]) / 2)


def test_one_unknown_size_of_a_reshape_follows_from_the_others():
    assert tf.reshape(tf.zeros(6), [tf.placeholder(tf.int32, []), 2]).shape.as_list() == [3, 2]


def test_a_size_beyond_32_bits_is_kept():
    made = tf.zeros([2**33, 1]), tf.ones([2**33, 1]), tf.zeros_like(tf.placeholder(tf.bool, [2**33, 1]))
    assert [x.shape.as_list() for x in made] == [[2**33, 1]] * 3


def test_the_gradient_of_reshape_takes_a_seed_of_any_shape_with_that_size():
    x, seed = tf.zeros([4]), tf.placeholder(tf.float32, [2, 2])
    (slope,) = tf.gradients(tf.reshape(x, [1, 4]), x, seed)
    assert tf.Session().run(slope, {seed: [[1, 2], [3, 4]]}).tolist() == [1, 2, 3, 4]


def test_a_list_of_sizes_of_unknown_rank_tells_the_rank():
    n, x = tf.placeholder(tf.int32), tf.placeholder(tf.float32)
    made = tf.fill([n], 1), tf.reshape(x, [n, n]), tf.random_normal([n]), tf.zeros(tf.concat([[n], [3]], 0))
    assert [y.shape.ndims for y in made] == [1, 2, 1, 2]
    assert tf.stack([n, n]).shape.ndims is None
