"""Convolutions and pools, against loops over their windows."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.nn.convolution_ops import CONV_2D, CONV_3D, DEPTHWISE
from graphlift.frontend.ops.nn.pooling import MaxPoolV2
from tests.checking import assert_same, check_op, floats, run


def windows(x, size, stride, pad=(0, 0), fill=0.0, rate=1):
    """Shaped [batch, positions..., channels, cells...]."""
    count = x.ndim - 2
    x = np.pad(x, [(0, 0), *[pad] * count, (0, 0)], constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(x, [(size - 1) * rate + 1] * count, range(1, count + 1))
    return view[:, *[np.s_[::stride]] * count, :, *[np.s_[::rate]] * count]


@pytest.mark.parametrize(
    ("count", "stride", "rate", "padding", "pad"),
    [(1, 1, 2, "SAME", (2, 2)), (2, 2, 1, "SAME", (0, 1)), (3, 1, 1, "VALID", (0, 0))],
)
def test_convolution(count, stride, rate, padding, pad):
    check_op(
        lambda x, f: tf.nn.convolution(x, f, padding, [stride] * count, [rate] * count),
        lambda x, f: np.tensordot(windows(x, 3, stride, pad, rate=rate), np.moveaxis(f, -2, 0), count + 1),
        floats(2, *[4] * count, 2),
        floats(*[3] * count, 2, 3),
        static="ranked",
    )


def test_channels_first_with_explicit_padding():
    check_op(
        lambda x, f: tf.nn.conv2d(x, f, 1, [[0, 0], [0, 0], [2, 0], [2, 0]], data_format="NCHW"),
        lambda x, f: np.einsum("nhwcij,ijco->nohw", windows(np.moveaxis(x, 1, -1), 3, 1, (2, 0)), f),
        floats(2, 2, 4, 4),
        floats(3, 3, 2, 3),
    )


def test_depthwise():
    check_op(
        lambda x, f: tf.nn.depthwise_conv2d(x, f, [1, 2, 2, 1], "SAME"),
        lambda x, f: np.einsum("nhwcij,ijcm->nhwcm", windows(x, 3, 2, (0, 1)), f).reshape(2, 2, 2, 6),
        floats(2, 4, 4, 2),
        floats(3, 3, 2, 3),
    )


def test_transposed_convolution_spreads_each_input():
    check_op(
        lambda x, f: tf.nn.conv1d_transpose(x, f, [tf.shape(x)[0], 6, 1], 2, "VALID"),
        lambda x, f: np.einsum("nwc,koc->nwko", x, f).reshape(4, 6, 1),
        floats(4, 3, 2),
        floats(2, 1, 2),
    )


@pytest.mark.parametrize(("family", "rank"), [(CONV_2D, 4), (CONV_3D, 5), (DEPTHWISE, 4)])
def test_the_backward_ops_are_the_transposes_of_a_convolution(family, rank):
    def inner_products(x, f):
        window = {"strides": [1] * rank, "padding": "SAME"}
        y = family.forward(x, f, **window)
        back = family.to_input(tf.shape(x), f, y, **window), family.to_filter(x, tf.shape(f), y, **window)
        return [tf.reduce_sum(a * b) / tf.reduce_sum(y * y) for a, b in zip(back, (x, f))]

    check_op(inner_products, (1.0, 1.0), floats(3, *[2] * (rank - 1)), floats(*[2] * rank), gradient=False)


def test_patches():
    check_op(
        lambda x: tf.extract_image_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "VALID"),
        lambda x: np.moveaxis(windows(x, 2, 2), 3, -1).reshape(2, 2, 2, 12),
        floats(2, 5, 5, 3),
    )


@pytest.mark.parametrize(("kind", "reduce"), [("MAX", np.nanmax), ("AVG", np.nanmean)])
@pytest.mark.parametrize(
    ("count", "size", "stride", "rate", "padding", "pad"),
    [(1, 2, 1, 2, "VALID", (0, 0)), (2, 3, 2, 1, "SAME", (1, 1)), (3, 2, 2, 1, "SAME", (0, 1))],
)
def test_pools_leave_out_padding(kind, reduce, count, size, stride, rate, padding, pad):
    check_op(
        lambda x: tf.nn.pool(x, [size] * count, kind, padding, [rate] * count, [stride] * count),
        lambda x: reduce(windows(x, size, stride, pad, np.nan, rate), tuple(range(-count, 0))),
        floats(2, *[5] * count, 2),
    )


@pytest.mark.parametrize("stride", [1, 2])
def test_the_first_maximum_gets_the_first_and_second_gradient(stride):
    x = tf.reshape([1.0, 3.0, 3.0, 3.0], [1, 2, 2, 1])
    y, argmax = tf.nn.max_pool_with_argmax(x, [1, 2, 2, 1], [1, stride, stride, 1], "VALID")
    (first,) = tf.gradients(y * y, x)
    got = run([argmax, first, tf.gradients(first, x)[0]])
    assert_same([value.ravel() for value in got], (np.array([1]), np.eye(4)[1] * 6, np.eye(4)[1] * 2))


def test_a_window_larger_than_the_input_is_refused():
    with pytest.raises(ValueError, match="Negative dimension size"):
        tf.nn.max_pool(tf.ones([1, 1, 2, 1]), 2, 1, "VALID")


def test_pools_with_operands_for_a_window_and_with_positions():
    x, size = np.float32([[1, 4, 3, 2], [5, 0, 6, 7]]).reshape(2, 1, 4, 1), [1, 1, 2, 1]
    largest, places = np.reshape([4.0, 3, 5, 7], (2, 1, 2, 1)), np.reshape([1, 2, 0, 3], (2, 1, 2, 1))
    check_op(
        lambda x: (
            MaxPoolV2(x, size, size, padding="SAME"),
            *tf.nn.max_pool_with_argmax(x, size, size, "SAME"),
        ),
        (largest, largest, places),
        x,
    )


def test_max_pools_pass_over_nan_and_the_plain_one_stays_finite():
    x = tf.reshape([np.nan, 1, -np.inf, -np.inf], [1, 1, 4, 1])
    assert run(tf.nn.max_pool(x, [1, 2], [1, 2], "VALID")).ravel().tolist() == [1, tf.float32.min]
    assert run(tf.nn.max_pool3d(x[None], [1, 1, 2], [1, 1, 2], "VALID")).ravel().tolist() == [1, -np.inf]


@pytest.mark.parametrize(("stride", "want"), [(2, [1, 1, 0, 1]), (1, [1, 2, 0, 2])])
def test_over_three_axes_every_maximum_gets_the_gradient(stride, want):
    x = tf.constant([3.0, 3, 1, 2])
    y = tf.nn.max_pool3d(tf.reshape(x, [1, 1, 4, 1, 1]), [1, 1, 2, 1, 1], [1, 1, stride, 1, 1], "SAME")
    assert run(tf.gradients(y, x)[0]).tolist() == want
