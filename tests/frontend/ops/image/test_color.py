"""Pixel types, colour spaces and adjustments."""

import colorsys

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run

IMAGES = floats(2, 2, 3, 3, low=0.05)


def per_pixel(function):
    return lambda x: np.apply_along_axis(lambda pixel: function(*pixel), -1, x)


def through_hsv(change):
    return per_pixel(lambda *rgb: colorsys.hsv_to_rgb(*change(*colorsys.rgb_to_hsv(*rgb))))


@pytest.mark.parametrize(
    ("name", "arguments", "reference", "gradient"),
    [
        ("rgb_to_hsv", (), per_pixel(colorsys.rgb_to_hsv), False),
        ("hsv_to_rgb", (), per_pixel(colorsys.hsv_to_rgb), False),
        ("adjust_hue", (-0.3,), through_hsv(lambda h, s, v: ((h - 0.3) % 1, s, v)), True),
        ("adjust_saturation", (1.5,), through_hsv(lambda h, s, v: (h, min(1.5 * s, 1), v)), True),
        ("adjust_contrast", (2.0,), lambda x: 2 * x - x.mean((1, 2), keepdims=True), True),
        ("adjust_brightness", (0.5,), lambda x: x + 0.5, True),
        ("adjust_gamma", (2, 3), lambda x: 3 * x**2, True),
        ("rgb_to_grayscale", (), lambda x: x @ [[0.2989], [0.587], [0.114]], True),
    ],
)
def test_adjustments(name, arguments, reference, gradient):
    # The product refuses float64, so the finite differences suit the float32 that these functions work in.
    function = lambda x: getattr(tf.image, name)(x * tf.ones([], tf.float32), *arguments)
    check_op(function, reference, IMAGES, gradient=gradient)


@pytest.mark.parametrize("space", ["yiq", "yuv"])
def test_linear_spaces_start_with_luma_and_invert(space):
    there = getattr(tf.image, f"rgb_to_{space}")(IMAGES)
    back = getattr(tf.image, f"{space}_to_rgb")(there)
    assert_same(run((there[..., 0], back)), (IMAGES @ [0.299, 0.587, 0.114], IMAGES), 1e-4)


def test_gray_pixels_have_no_hue_to_change():
    gray = tf.image.grayscale_to_rgb([[[0.0], [0.5]]])
    assert_same(run(tf.image.adjust_hue(tf.image.adjust_saturation(gray, 2), 0.2)), [[[0] * 3, [0.5] * 3]])


@pytest.mark.parametrize(
    ("pixels", "dtype", "want"),
    [
        (np.uint8([0, 51, 255]), tf.float32, [0, 0.2, 1]),
        (np.uint8([1, 255]), tf.int16, [128, 32640]),
        (np.uint16([255, 65535]), tf.uint8, [0, 255]),
        (np.float32([-1, 0.5, 1, 2]), tf.uint8, [0, 127, 255, 255]),
    ],
)
def test_pixel_types_are_rescaled(pixels, dtype, want):
    assert_same(run(tf.image.convert_image_dtype(pixels, dtype, saturate=True)), want)


def test_integer_pixels_saturate():
    assert run(tf.image.adjust_brightness(np.uint8([0, 200]), 0.5)).tolist() == [127, 255]


@pytest.mark.parametrize(
    ("name", "limits", "low", "high"),
    [
        ("brightness", (0.2,), -0.2, 0.2),
        ("hue", (0.1,), -0.1, 0.1),
        ("contrast", (2, 3), 2, 3),
        ("saturation", (0, 1), 0, 1),
    ],
)
def test_random_adjustments_use_one_uniform_draw(name, limits, low, high):
    drawn = getattr(tf.image, f"random_{name}")(IMAGES, *limits, seed=4)
    given = getattr(tf.image, f"adjust_{name}")(IMAGES, tf.random_uniform([], low, high, seed=4))
    assert_same(*run([drawn, given], interpret=True))
    with pytest.raises(ValueError, match="must be"):
        getattr(tf.image, f"random_{name}")(IMAGES, *(-x for x in limits))


def test_the_first_of_the_brightest_channels_gets_the_gradient_of_the_value():
    pixels = tf.constant([[0.25, 0.5, 0.5], [0.75, 0.75, 0.25]])
    [gradient] = tf.gradients(tf.image.rgb_to_hsv(pixels)[:, 2], pixels)
    assert tf.Session().run(gradient).tolist() == [[0, 1, 0], [1, 0, 0]]
