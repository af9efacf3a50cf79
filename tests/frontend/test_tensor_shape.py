"""Shapes that are known only in part."""

import pickle

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.data.bounded import BoundedTensorSpec
from graphlift.frontend.tensor_shape import Dimension, TensorShape, unknown_shape


def test_a_dimension_computes_like_an_integer_or_stays_unknown():
    two, unknown = TensorShape([2, None])
    assert [x.value for x in (two + 1, 5 // two, two * two, unknown * 2)] == [3, 2, 4, None]
    assert [two == 2, two < 1, unknown == 2, unknown < 2] == [True, False, None, None]
    assert np.zeros(TensorShape([2, 3])).shape == (2, 3)
    with pytest.raises(TypeError):
        int(unknown)
    with pytest.raises(ValueError, match=">= 0"):
        Dimension(1) - 2


def test_unknown_ranks_are_equal_and_unknown_sizes_are_not():
    assert tf.placeholder(tf.float32).shape == unknown_shape()
    assert TensorShape([1, 3]) == [1, 3]
    assert TensorShape([None]) != TensorShape([None])


def test_merging_gives_a_new_shape():
    loose = unknown_shape(ndims=2)
    assert (loose.merge_with([4, None]).as_list(), loose.as_list()) == ([4, None], [None, None])
    with pytest.raises(ValueError, match="not compatible"):
        TensorShape([1]).merge_with([2])


def test_a_shape_is_sliced_joined_printed_and_pickled():
    shape = pickle.loads(pickle.dumps(TensorShape([1, None, 3])))
    assert str(shape[::-1].concatenate([2])) == "(3, ?, 1, 2)"
    assert [str(x) for x in (shape[:1], unknown_shape()[1:3], unknown_shape()[1:])] == [
        "(1,)",
        "(?, ?)",
        "<unknown>",
    ]


def test_set_shape_only_refines():
    image = tf.placeholder(tf.uint8)
    image.set_shape([None, 32, 3])
    image.set_shape(unknown_shape(ndims=3))
    assert image.shape.as_list() == [None, 32, 3]
    with pytest.raises(ValueError, match="not compatible"):
        image.set_shape([None, 16, 3])


def test_known_sizes_flow_through_shape_arithmetic():
    x = tf.placeholder(tf.float32, [None, 4, 6])
    sizes = tf.shape(x)
    assert tf.reshape(x, tf.concat([sizes[:2], [2, sizes[2] // 2]], 0)).shape.as_list() == [None, 4, 2, 3]


def test_a_dtype_is_no_size():
    with pytest.raises(TypeError, match="to Dimension"):
        tf.TensorShape([2, tf.int32])


def test_bounds_are_compared_after_broadcasting():
    spec = BoundedTensorSpec([2], tf.float32, -1, [4, 4])
    assert spec == BoundedTensorSpec([2], tf.float32, [-1, -1], 4)
    assert spec != BoundedTensorSpec([2], tf.float32, -1, [4, 5])
