"""Statistics of images."""

import numpy as np
from scipy import ndimage

import graphlift.v1 as tf
from tests.checking import assert_refused, assert_same, check_op, floats, run

A, B = floats(2, 5, 6, 2, low=0), floats(2, 5, 6, 2, low=0, seed=1)
AXES = (1, 2, 3)


def test_standardization():
    want = (A - A.mean(AXES, keepdims=True)) / A.std(AXES, keepdims=True)
    check_op(tf.image.per_image_standardization, want, A, gradient=False)
    assert not run(tf.image.per_image_standardization(np.ones((2, 2, 1), np.float32))).any()


def test_differences_between_neighbours():
    down, across = np.diff(A, axis=1, append=A[:, -1:]), np.diff(A, axis=2, append=A[:, :, -1:])
    check_op(tf.image.image_gradients, (down, across), A)
    check_op(tf.image.total_variation, (abs(down) + abs(across)).sum(AXES), A, static="ranked")


def test_sobel_edges():
    kernel = np.outer([-1, 0, 1], [1, 2, 1])
    want = [ndimage.correlate(A, k[None, :, :, None], mode="mirror") for k in (kernel, kernel.T)]
    check_op(tf.image.sobel_edges, np.stack(want, -1), A)


def test_psnr_scales_integer_pixels():
    want = -10 * np.log10(((A - B) ** 2).mean(AXES))
    check_op(lambda a, b: tf.image.psnr(a, b, 1), want, A, B, gradient=False)
    black, gray = np.zeros((1, 1, 1), np.uint8), np.full((1, 1, 1), 51, np.uint8)
    assert_same(run(tf.image.psnr(black, gray, 255)), 20 * np.log10(5))


def test_ssim_follows_its_definition():
    def mean(x):
        return ndimage.gaussian_filter(x.astype(float), 1.5, radius=1, axes=(1, 2))[:, 1:-1, 1:-1]

    a, b = mean(A), mean(B)
    luminance = (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)
    structure = (2 * (mean(A * B) - a * b) + 9e-4) / (mean(A * A + B * B) - a * a - b * b + 9e-4)
    check_op(lambda x, y: tf.image.ssim(x, y, 1, 3), (luminance * structure).mean(AXES), A, B, gradient=False)


def test_images_that_cannot_be_compared_are_refused():
    assert_refused(lambda a, b: tf.image.psnr(a, b, 1), [A, B[:, :1]], "the same height, width and channels")
    assert_refused(lambda a, b: tf.image.ssim(a, b, 1), [A, B], "at least 11 pixels")


def test_multiscale_ssim_repeats_an_odd_edge():
    a, b = floats(3, 3, 1, low=0.5), floats(3, 3, 1, low=0.5, seed=1)
    halves = [np.pad(x, [(0, 1), (0, 1), (0, 0)], "edge").reshape(2, 2, 2, 2, 1).mean((1, 3)) for x in (a, b)]
    assert_same(*run([tf.image.ssim_multiscale(a, b, 1, [0, 1], 1), tf.image.ssim(*halves, 1, 1)]))
