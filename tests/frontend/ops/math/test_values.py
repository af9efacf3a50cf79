"""Values, shapes and gradients of the math ops."""

import numpy as np
import pytest
from scipy import special

import graphlift.v1 as tf
from graphlift.frontend.ops.math import bitwise
from graphlift.frontend.ops.math.matmul import BatchMatMul
from tests.checking import assert_same, check_gradient, check_op, floats, run

X, Y = floats(4, 3, low=0.1, high=0.9), floats(4, 3, low=0.2, seed=1)

CASES = {
    "sum": (tf.reduce_sum, np.sum),
    "mean": (lambda x: tf.reduce_mean(x, 0, keep_dims=True), lambda x: x.mean(0, keepdims=True)),
    "prod": (lambda x: tf.reduce_prod(x, -1), lambda x: x.prod(-1)),
    "max": (lambda x: tf.reduce_max(x, [1]), lambda x: x.max(1)),
    "logsumexp": (lambda x: tf.reduce_logsumexp(x, 1), lambda x: special.logsumexp(x, 1)),
    "std": (tf.math.reduce_std, np.std),
    "argmin": (lambda x: tf.argmin(x, 1), lambda x: x.argmin(1)),
    "cumsum": (lambda x: tf.cumsum(x, 0, True, True), lambda x: x.sum(0) - x.cumsum(0)),
    "matmul": (lambda x: tf.matmul(x, Y, transpose_b=True), lambda x: x @ Y.T),
    "batch_matmul": (lambda x: x @ np.stack([Y.T, Y.T]), lambda x: x @ np.stack([Y.T, Y.T])),
    "equal_batches": (
        lambda x: BatchMatMul(x[:, None], x[:, None], adj_y=True),
        (X * X).sum(1).reshape(4, 1, 1),
    ),
    "tensordot": (lambda x: tf.tensordot(x, Y, [1, 1]), lambda x: x @ Y.T),
    "einsum": (lambda x: tf.einsum("...j,kj", x, Y), lambda x: x @ Y.T),
    "einsum of labels that read the same backwards": (
        lambda x: tf.einsum("ijji", tf.reshape(x[:, 0], [-1, 1, 1, 1]) * np.float32([[1, 2], [3, 4]])),
        lambda x: 5 * x[:, :1],
    ),
    "range": (lambda x: tf.range(tf.shape(x)[0]), np.arange(4)),
    "clip": (lambda x: tf.clip_by_global_norm([x, None], 1)[0][0], lambda x: x / np.linalg.norm(x)),
    "arithmetic": (lambda x: tf.rsqrt(x) ** x - tf.tanh(x), lambda x: x ** (-x / 2) - np.tanh(x)),
    "trigonometry": (
        lambda x: tf.atan2(tf.sin(x), tf.acos(x)),
        lambda x: np.arctan2(np.sin(x), np.arccos(x)),
    ),
    "log_sigmoid": (tf.log_sigmoid, special.log_expit),
    "zeta": (lambda x: tf.zeta(tf.constant(2, x.dtype), x), lambda x: special.zeta(2, x)),
    "angle": (lambda x: tf.angle(tf.complex(x, x * x)), np.arctan),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name):
    check_op(*CASES[name], X)


def test_negative_segments_are_dropped_and_large_ones_fail():
    ids = tf.placeholder(tf.int32, [2])
    sums = tf.unsorted_segment_sum([1.0, 2.0], ids, 2)
    assert_same(run(sums, {ids: [-1, 0]}), [2, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"segment_ids\[1\] = 2"):
        run(sums, {ids: [0, 2]})


def test_integer_mean_is_cut_towards_zero():
    assert run(tf.reduce_mean([-3, -4])) == -3


def test_counts():
    assert_same(run(tf.bincount([1, 5, 1], maxlength=3)), [0, 2, 0])
    assert_same(run(tf.confusion_matrix([0, 1, 1], [1, 1, 1])), [[0, 1], [0, 2]])
    assert_same(run(tf.histogram_fixed_width([-1.0, 0.5, 1, 9], [0, 3], 3)), [2, 1, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_multiple_of_a_scalar_divides_exactly(dtype):
    x, y = tf.placeholder(dtype), tf.placeholder(dtype)
    divisor = 41 if dtype is np.float32 else 49  # Its product with its own reciprocal is below 1.
    quotients = run(
        [x / y, x // y, x // divisor, tf.div_no_nan(dtype([1, 2]) * divisor, y)],
        {x: [divisor, 2 * divisor], y: divisor},
    )
    assert [quotient.tolist() for quotient in quotients] == [[1, 2]] * 4


def test_complex_acosh_has_its_gradient_in_the_left_half_plane():
    check_gradient(tf.acosh, [np.complex128([-2 + 1j, -0.5 - 1j, 2 + 1j])])


def test_bits_are_counted_and_packed():
    x = np.int8([[-1, 5, 0, 0, 0, 0, 0, 2]])
    both = lambda x: (bitwise.population_count(x), bitwise.compare_and_bitpack(x, 0))
    check_op(both, (np.uint8([[8, 2, 0, 0, 0, 0, 0, 1]]), np.uint8([[0b01000001]])), x)


def test_values_outside_a_histogram_fall_in_its_end_bins():
    assert run(tf.histogram_fixed_width_bins([[-1.0, 0.5, 2, 5]], [0.0, 5], 5)).tolist() == [[0, 0, 2, 4]]


def test_complex_numbers_are_bitcast_to_their_parts_and_back():
    parts = tf.bitcast(np.complex64([1 + 2j]), tf.float32)
    assert [x.tolist() for x in run([parts, tf.bitcast(parts, tf.complex64)])] == [[[1, 2]], [1 + 2j]]


def test_edges_of_domains_are_tensorflows():
    lowest = np.finfo(np.float32).min
    got = [
        tf.math.cumulative_logsumexp([-np.inf, 1, 2], exclusive=True),
        tf.clip_by_global_norm([[0.0]], 0.0)[0][0],
        tf.betainc([0.0, 1], [1.0, 0], 0.5),
        tf.divide(1, 2),
    ]
    assert_same(run(got), (np.array([lowest, lowest, 1]), np.zeros(1), np.full(2, np.nan), 0.5))


def test_a_histogram_of_any_shape_has_a_known_length():
    assert tf.histogram_fixed_width(tf.placeholder(tf.float32), [0.0, 1.0], 3).shape.as_list() == [3]


def test_integers_saturate_to_half_precision():
    halves = tf.saturate_cast([70_000, -70_000, 3], tf.float16)
    assert tf.Session().run(halves).tolist() == [65504, -65504, 3]


def test_the_mean_of_no_complex_numbers_is_zero():
    assert tf.Session().run(tf.reduce_mean(np.zeros((0, 2), "complex64"), 0)).tolist() == [0, 0]


def test_counts_are_a_vector_whatever_is_counted():
    assert tf.bincount(tf.placeholder(tf.int32)).shape.as_list() == [None]


def test_no_integers_may_be_divided_by_zero():
    assert tf.Session().run(tf.floormod(np.zeros(0, "int32"), 0)).shape == (0,)


def test_a_complex_zero_to_a_power_with_a_positive_real_part_is_zero():
    y = tf.placeholder(tf.complex64, [2])
    assert run(tf.pow(tf.zeros_like(y), y), {y: [2 + 1j, 0.5 - 1j]}).tolist() == [0, 0]
