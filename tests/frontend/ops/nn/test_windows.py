"""Convolutions and pools, against loops over their windows."""

import numpy as np
import pytest

import graphlift.v1 as tf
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
