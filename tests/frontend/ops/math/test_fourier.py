"""Fourier transforms."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, assert_same, check_op, floats, run

X = floats(2, 2, 3, 4)
Z = X + 1j * floats(2, 2, 3, 4, seed=1)


@pytest.mark.parametrize(("kind", "x"), [("fft", Z), ("ifft", Z), ("rfft", X), ("irfft", Z)])
def test_over_one_two_and_three_axes(kind, x):
    want = tuple(getattr(np.fft, f"{kind}n")(x, axes=range(-count, 0)) for count in (1, 2, 3))
    check_op(lambda x: [getattr(tf.signal, kind + end)(x) for end in ("", "2d", "3d")], want, x)


def test_a_length_cuts_or_pads():
    got = run([tf.signal.rfft2d(X, [2, 7]), tf.signal.irfft(Z, [3]), tf.signal.irfft(Z, [9])])
    assert_same(got, (np.fft.rfft2(X, (2, 7)), np.fft.irfft(Z, 3), np.fft.irfft(Z, 9)))
    assert_refused(tf.signal.rfft, [X, [2, 2]], "fft_length must have shape [1]")


def test_shifts():
    want = np.fft.fftshift(X), np.fft.ifftshift(X, -2)
    check_op(lambda x: (tf.signal.fftshift(x), tf.signal.ifftshift(x, -2)), want, X)


@pytest.mark.parametrize("name", ["fft", "ifft2d", "irfft"])
def test_a_transform_may_feed_a_solver(name):
    x = floats(3, 4, 4).astype(np.complex64)[..., : 3 if name == "irfft" else 4]
    want = np.linalg.det(getattr(np.fft, name.removesuffix("d"))(x))
    slot = tf.placeholder(tf.complex64, x.shape)
    assert_same(run(tf.linalg.det(getattr(tf.signal, name)(slot)), {slot: x}), want, 1e-3)
