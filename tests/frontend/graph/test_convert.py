"""Python and NumPy values become tensors of TensorFlow 1.15.5's dtypes."""

import numpy as np
import pytest
from PIL import Image

import graphlift.v1 as tf
from tests.checking import assert_refused, run


@pytest.mark.parametrize(
    ("build", "dtype", "value"),
    [
        (lambda: tf.constant(2**31), tf.int64, 2**31),
        (lambda: tf.constant([1, 2.5]), tf.float32, [1, 2.5]),
        (lambda: tf.constant(np.float64(1.5)), tf.float64, 1.5),
        (lambda: tf.constant(np.array([1.5]), tf.int32), tf.int32, [1]),
        (lambda: tf.constant(1j), tf.complex128, 1j),
        (lambda: tf.constant(["é"]), tf.string, ["é".encode()]),
        (lambda: tf.constant([], shape=[2]), tf.float32, [0, 0]),
        (lambda: tf.constant([1, 2], shape=[2, 2]), tf.int32, [[1, 2], [2, 2]]),
        (lambda: tf.convert_to_tensor([[tf.constant(1.0), 2], [3, 4]]), tf.float32, [[1, 2], [3, 4]]),
        (lambda: tf.convert_to_tensor(tf.TensorShape([2, 3])), tf.int32, [2, 3]),
        (lambda: tf.convert_to_tensor(1.5, preferred_dtype=tf.int32), tf.float32, 1.5),
        (lambda: np.ones(2) * tf.constant(2.0), tf.float32, [2, 2]),
        (lambda: tf.constant(1) / 2, tf.float64, 0.5),
        (lambda: tf.cast([-1.7, 2.9], tf.int32), tf.int32, [-1, 2]),
        (lambda: tf.cast([0.1, 0, np.nan], tf.bool), tf.bool, [True, False, True]),
    ],
)
def test_conversion(build, dtype, value):
    tensor = build()
    assert (tensor.dtype, run(tensor, interpret=True).tolist()) == (dtype, value)


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: tf.constant(1.0, tf.int32), TypeError),
        (lambda: tf.constant(1) + 1.5, TypeError),
        (lambda: tf.constant(["a", 1]), TypeError),
        (lambda: tf.constant([[1], [2, 3]]), ValueError),
        (lambda: tf.constant([1, 2, 3], shape=[2]), ValueError),
        (lambda: tf.constant(None), ValueError),
        (lambda: tf.convert_to_tensor(tf.constant(1), tf.float32), ValueError),
        (lambda: tf.as_dtype("int"), TypeError),
    ],
)
def test_a_value_that_does_not_fit_is_refused(build, error):
    with pytest.raises(error):
        build()


def test_a_constant_keeps_a_copy():
    array = np.zeros(2)
    tensor = tf.constant(array)
    array += 1
    assert not run(tensor).any()


def test_a_dtype_equals_its_other_spellings_but_not_its_reference():
    assert tf.float32 == np.float32 and tf.float32 == "float32"
    reference = tf.Variable(1.0).dtype
    assert reference != tf.float32 and reference.base_dtype is tf.float32 and reference._is_ref_dtype
    assert (tf.float16.max, tf.int8.min) == (65504, -128)


@pytest.mark.parametrize(
    ("function", "inputs", "phrase"),
    [
        (lambda x, y: tf.concat([x, y], 0), [[1], 4], "Ranks of all input tensors should match"),
        (tf.pad, [5, [[2, 1]]], "The first dimension of paddings must be the rank of inputs"),
        (tf.random_uniform, [4], "shape must be a vector"),
        (tf.unsorted_segment_sum, [5, 2, [3]], "num_segments should be a scalar"),
        (tf.slice, [[1, 2, 3], 1, [1]], "Expected begin and size arguments to be 1-D tensors"),
        (tf.sparse_to_dense, [2, 3, 5], "output_shape must be rank 1"),
        (tf.tile, [[5], 3], "Expected multiples to be 1-D"),
    ],
)
def test_a_fed_scalar_is_not_a_vector_of_one(function, inputs, phrase):
    assert_refused(function, inputs, phrase)


@pytest.mark.parametrize(
    ("function", "inputs", "expected"),
    [(tf.fill, [2, [8]], [8, 8]), (tf.reshape, [5, 1], [5]), (tf.range, [[1], 8, [3]], [1, 4, 7])],
)
def test_three_ops_take_either(function, inputs, expected):
    slots = [tf.placeholder(tf.int32) for _ in inputs]
    assert run(function(*slots), dict(zip(slots, inputs))).tolist() == expected


def test_a_quantized_number_may_be_written_as_a_record():
    assert tf.constant([[(5,), (-3,)]], tf.qint8).shape.as_list() == [1, 2]
    assert tf.constant([[5], [-3]], tf.qint8).shape.as_list() == [2, 1]


def test_an_image_of_pillow_is_an_array():
    pixels = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    tensor = tf.convert_to_tensor(Image.fromarray(pixels))
    assert (tensor.dtype, run(tensor).tolist()) == (tf.uint8, pixels.tolist())
