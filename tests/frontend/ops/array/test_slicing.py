import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, check_case, check_op, floats, run

X = floats(2, 3, 4)
s = np.s_


@pytest.mark.parametrize("key", [s[:, 1], s[..., ::-2], s[:, None, -1, 1:9], s[:, 2:1]], ids=str)
def test_subscripts_are_numpys(key):
    check_op(lambda x: x[key], lambda x: x[key], X)


@pytest.mark.parametrize(
    "case",
    [
        (lambda x, i: x[:, i, None, 1:3], X[:, -2, None, 1:3], [X, np.int64(-2)]),
        (lambda x, i: tf.slice(x, [0, i, 1], [-1, 2, 2]), X[:, 1:, 1:3], [X, np.int32(1)]),
        (lambda x: tf.split(x, 2, -1), tuple(np.split(X, 2, -1)), [X]),
        (lambda x: tf.split(x, [1, -1], 1), (X[:, :1], X[:, 1:]), [X]),
        (lambda x: tf.unstack(x, 3, 1), tuple(X.swapaxes(0, 1)), [X]),
    ],
)
def test_pieces(case):
    check_case(*case)


def test_a_tensor_index_is_no_constant_of_the_executable():
    x, i = tf.constant(X), tf.placeholder(tf.int32, [])
    for piece in x[i], x[:, i], x[i, 1:2].op.inputs[0], tf.slice(x, [0, i, 0], [-1, 1, -1]):
        assert 1 not in piece.op.constant_inputs()


def test_partly_known_shapes_pass_through():
    sizes = tf.shape(tf.placeholder(tf.float32, [None, 3, 4]))
    picked = [sizes[0], tf.unstack(sizes)[2], tf.gather(sizes, 1)]
    assert tf.zeros(tf.concat([picked, sizes[:0:-1]], 0)).shape.as_list() == [None, 4, 3, 4, 3]


def test_strings_and_masks():
    words = tf.constant(["a", "b", "c"])
    assert run(words[-1]) == b"c"
    assert run(words[tf.constant([True, False, True])]).tolist() == [b"a", b"c"]


@pytest.mark.parametrize(
    "case",
    [
        (lambda x, i: x[:, i], [X, -4], "slice index -4 of dimension 1 out of bounds"),
        (lambda x, i: tf.slice(x, [i, 0, 0], [2, 1, 1]), [X, 1], "Expected "),
        (tf.slice, [[1, 2], 0, [1]], "Expected begin and size arguments to be 1-D tensors"),
        (lambda x: tf.split(x, 2, 1), [X], "evenly divide"),
    ],
)
def test_bad_bounds_are_refused(case):
    assert_refused(*case)


@pytest.mark.parametrize("use_resource", [False, True])
def test_assignment_to_a_slice(use_resource):
    v, i = tf.Variable(np.zeros((2, 3)), use_resource=use_resource), tf.placeholder(tf.int32, [])
    assert run(v[i, 1:].assign([5, 6]), {i: -1}).tolist() == [[0, 0, 0], [0, 5, 6]]


def test_nothing_in_any_shape_may_be_assigned_to_an_empty_slice():
    assert run(tf.Variable([[1, 2]])[:, 2:].assign(np.zeros([0, 3], np.int32))).tolist() == [[1, 2]]
