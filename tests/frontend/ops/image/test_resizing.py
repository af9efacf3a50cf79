"""Resampling reads the pixels that TensorFlow 1.15 reads."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.image import filtering
from tests.checking import assert_refused, check_op, floats, ints, run

LINE = np.array([0, 10, 40], np.float32)
CORNERS, CENTERS = {"align_corners": True}, {"half_pixel_centers": True}


@pytest.mark.parametrize(
    ("method", "options", "want"),
    [
        ("bilinear", {}, [0, 6, 16, 34, 40]),
        ("bilinear", CORNERS, [0, 6.666667, 20, 40]),
        ("bilinear", CENTERS, [0, 4, 10, 28, 40]),
        ("bilinear", {}, [0]),
        ("nearest_neighbor", {}, [0, 0, 10, 10, 40]),
        ("nearest_neighbor", CORNERS, [0, 10, 10, 40, 40]),
        ("nearest_neighbor", CENTERS, [0, 40]),
        ("bicubic", {}, [0, 2.876721, 16.24627, 34.95461, 43.23894]),
        ("bicubic", CENTERS, [-0.7552557, 2.166924, 10, 29.9124, 42.26576]),
        ("area", {}, [3.333333, 30]),
        ("area", CORNERS, [0, 5, 9.999999, 40]),
    ],
)
def test_each_axis_is_sampled_as_in_tensorflow(method, options, want):
    def plane(line):
        return np.outer(line, line)[None, :, :, None] / 1600

    resize = getattr(tf.image, f"resize_{method}")
    # The product refuses float64, so the finite differences suit the float32 result.
    check_op(lambda x: resize(x * tf.ones([]), [len(want)] * 2, **options), plane(want), plane(LINE))


def test_flat_images_stay_exactly_flat():
    resized = tf.image.resize_images(np.full((7, 9, 3), 255, np.uint8), [23, 4])
    assert (run(tf.cast(resized, tf.uint8)) == 255).all()


def test_images_of_the_right_size_keep_their_dtype():
    image = ints(256, 4, 6, 3, dtype=np.uint8)
    assert tf.image.resize_images(image, [4, 6]).dtype == tf.uint8
    assert tf.image.resize_image_with_pad(image, 4, 8).dtype == tf.float32


def test_proportions_can_be_kept():
    ones = np.ones((4, 8, 1), np.float32)
    fit = lambda x: tf.image.resize_images(x, [6, 6], preserve_aspect_ratio=True)
    check_op(fit, np.ones((3, 6, 1)), ones, gradient=False, static="ranked", batch=[])
    padded = np.pad(np.ones((3, 6, 1)), [(1, 2), (0, 0), (0, 0)])
    check_op(
        lambda x: tf.image.resize_image_with_pad(x, 6, 6),
        padded,
        ones,
        gradient=False,
        static="ranked",
        batch=[],
    )


def test_crops_interpolate_inside_and_extrapolate_outside():
    ramp = np.add.outer(10 * np.arange(5), np.arange(5)).astype(np.float32)[None, :, :, None]
    boxes = np.array([[0.1, 0.2, 0.6, 0.9], [0.3, 0.9, 1.5, 0.2]], np.float32)
    for method, want in [
        ("bilinear", [4.8, 7.6, 24.8, 27.6, 15.6, 12.8, -1, -1]),
        ("nearest", [1, 4, 21, 24, 14, 11, -1, -1]),
    ]:
        crop = lambda x, b, method=method: tf.image.crop_and_resize(x, b, [0, 0], [2, 2], method, -1)
        check_op(
            crop, np.reshape(want, (2, 2, 2, 1)), ramp, boxes, batch=[0], gradient=method == "bilinear" or [0]
        )


def test_compiled_crops_round_at_the_edge_as_interpreted_ones_do():
    corners = np.hstack([floats(200, 2, low=0), np.ones((200, 2), np.float32)])
    boxes = tf.placeholder(tf.float32, corners.shape)
    crops = tf.image.crop_and_resize(np.ones((1, 13, 17, 1)), boxes, [0] * 200, [8, 12])
    np.testing.assert_array_equal(run(crops, {boxes: corners}), run(crops, {boxes: corners}, interpret=True))


def test_bad_sizes_and_indices_are_refused():
    images = floats(1, 2, 2, 1)
    assert_refused(tf.image.resize_bilinear, [images, [0, 2]], "output dimensions must be positive")
    with pytest.raises(ValueError, match="align_corners must be False"):
        tf.image.resize_bicubic(images, [3, 3], **CORNERS, **CENTERS)
    with pytest.raises(tf.errors.OutOfRangeError, match="box_index"):
        run(tf.image.crop_and_resize(images, [[0.0, 0, 1, 1]], [1], [2, 2]))


def test_antialiasing_widens_the_kernel():
    weights = np.float32([[3, 3, 1, 0], [0, 1, 3, 3]]) / 7
    shrink = lambda x: filtering.resize(tf.convert_to_tensor(x, tf.float32), [2, 1], antialias=True)
    check_op(shrink, lambda x: np.einsum("ij,njwc->niwc", weights, x), floats(3, 4, 1, 2), static="ranked")


def test_the_boxes_of_a_nearest_crop_get_a_bilinear_gradient():
    ramp, boxes = np.float32([0, 4]).reshape(1, 1, 2, 1), tf.constant([[0, 0.1, 0, 0.3]])
    [gradient] = tf.gradients(tf.image.crop_and_resize(ramp, boxes, [0], [1, 2], "nearest"), boxes)
    assert run(gradient).tolist() == [[0, 4, 0, 4]]
