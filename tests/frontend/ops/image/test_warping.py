"""Projective transforms, dense warps and the resampler."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import graphlift.v1 as tf
from tests.checking import assert_same, check_gradient, floats, run

image = tf.contrib.image
IMAGES = floats(2, 4, 4, 3)


def sampled(images, y, x, mode):
    planes = lambda i: [
        map_coordinates(p, [y[i], x[i]], order=1, mode=mode) for p in images[i].transpose(2, 0, 1)
    ]
    return np.stack([np.stack(planes(i), -1) for i in range(len(images))])


def test_a_quarter_turn_is_counterclockwise_at_every_rank():
    turned = [image.rotate(x, np.pi / 2) for x in (IMAGES, IMAGES[0], IMAGES[0, ..., 0])]
    want = np.rot90(IMAGES, axes=(1, 2))
    assert [x.shape for x in turned] == [(2, 4, 4, 3), (4, 4, 3), (4, 4)]
    assert_same(run(tuple(turned)), (want, want[0], want[0, ..., 0]))


def test_translation_fills_with_zeros_rounds_halves_away_from_zero_and_cuts_integers():
    row = np.array([[10, 21, 30]], np.uint8)
    moved = image.translate(row, [0.5, 0]), image.translate(row, [0.5, 0], "BILINEAR")
    assert_same(run(moved), (np.array([[0, 21, 30]]), np.array([[5, 15, 25]])))


def test_the_gradient_of_a_transform_is_the_inverse_transform_and_not_the_derivative():
    x, doubling = tf.constant([[1.0, 2.0]]), [0.5, 0, 0, 0, 1, 0, 0, 0]
    y = image.transform(x, doubling, "BILINEAR", output_shape=[1, 4])
    (gradient,) = tf.gradients(y, x, tf.constant([[1.0, 2.0, 3.0, 4.0]]))
    assert_same(run((y, gradient)), (np.array([[1, 1.5, 2, 1]]), np.array([[1, 3]])))


def test_transforms_compose():
    turn, move = image.angles_to_projective_transforms(0.3, 4.0, 4.0), [[1, 0, -2, 0, 1, 1, 0, 0.0]]
    back = image.matrices_to_flat_transforms(tf.matrix_inverse(image.flat_transforms_to_matrices(turn)))
    assert_same(run(image.compose_transforms(turn, back, move)), np.array(move))


def test_a_dense_warp_repeats_the_edge_and_the_resampler_has_zeros_around_it():
    flow = floats(2, 4, 4, 2, low=-2.5, high=2.5)
    y, x = np.mgrid[:4, :4][:, None] - np.moveaxis(flow, -1, 0)
    found = (
        image.dense_image_warp(IMAGES, flow),
        tf.contrib.resampler.resampler(IMAGES, np.stack([x, y], -1).astype("f")),
    )
    assert_same(run(found), (sampled(IMAGES, y, x, "nearest"), sampled(IMAGES, y, x, "grid-constant")))
    check_gradient(
        lambda a, b: (image.dense_image_warp(a, b), tf.contrib.resampler.resampler(a, b)), [IMAGES, flow]
    )


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Invalid interpolation CUBIC"):
        image.rotate(IMAGES, 1.0, "cubic")
    with pytest.raises(TypeError, match="rank between 2 and 4"):
        image.translate(IMAGES[None], [1, 1])
