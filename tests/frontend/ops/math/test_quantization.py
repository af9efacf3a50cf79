"""Fake quantization. The expected values are TensorFlow 1.15's."""

import numpy as np

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, run

X, LOW, HIGH = np.float32([[-2], [-0.31], [0.12], [0.58], [3]]), -0.4, 1.0


def quantized(x):
    return (
        tf.fake_quant_with_min_max_args(x, LOW, HIGH, 3),
        tf.fake_quant_with_min_max_vars(x, LOW, HIGH, 3),
        tf.fake_quant_with_min_max_vars_per_channel(x, [LOW], [HIGH], 3),
        tf.quantization.quantize_and_dequantize(x, -1, 1, num_bits=3, range_given=True),
        tf.quantization.quantize_and_dequantize(x, -1, 1, num_bits=3),
    )


def test_values_go_to_the_nearest_level():
    want = [[-0.4, -0.4, 0.2, 0.6, 1]] * 3 + [[-4 / 3, -1 / 3, 0, 2 / 3, 1], [-2, 0, 0, 1, 3]]
    check_op(quantized, tuple(np.float32(want)[..., None]), X, gradient=False)


def test_each_end_of_the_range_gets_the_gradients_beyond_it():
    incoming = np.float32([1, 2, 4, 8, 16])
    trained = tf.fake_quant_with_min_max_vars_gradient(incoming, X[:, 0], LOW, HIGH, 3)
    unset = tf.fake_quant_with_min_max_vars_gradient(incoming, X[:, 0], 0, 0)
    fixed = tf.fake_quant_with_min_max_args_gradient(incoming, X[:, 0], LOW, HIGH, 3)
    inside = np.float32([0, 2, 4, 8, 0])
    assert_same(run([*trained, *unset, fixed]), (inside, 1, 16, incoming, 0, 0, inside))


def test_floats_become_a_quantized_dtype_and_come_back():
    def both_ways(x):
        levels, low, high = tf.quantize(x, 1, 5.1, tf.qint8)
        return tf.bitcast(levels, tf.int8), tf.dequantize(levels, low, high)

    check_op(
        both_ways,
        (np.int8([-128, -78, 127]), np.float32([0, 1, 5.1])),
        np.float32([-1, 1, 9]),
        gradient=False,
    )


def test_a_quantized_constant_keeps_its_dtype_in_a_saved_graph():
    saved = tf.constant([0, 255], tf.quint8, name="levels").graph.as_graph_def()
    assert saved.node[0].attr["value"].tensor.dtype == tf.quint8.as_datatype_enum
    (levels,) = tf.import_graph_def(saved, return_elements=["levels:0"])
    assert_same(run(tf.dequantize(levels, -1, 1)), np.float32([-1, 1]))


def test_quantizing_and_back_keeps_the_nearest_of_256_levels():
    def there_and_back(x):
        return tf.dequantize(*tf.quantize(x, 0.0, 51.0, tf.quint8))

    check_op(
        there_and_back,
        np.float32([[0], [0.2], [7], [51]]),
        np.float32([[-1], [0.15], [7.05], [60]]),
        gradient=False,
    )
