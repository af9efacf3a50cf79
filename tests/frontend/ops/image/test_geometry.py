"""Cropping, padding, flipping and turning."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_refused, check_op, floats, run

CASES = {
    "flip_left_right": ((), lambda x: x[..., ::-1, :]),
    "flip_up_down": ((), lambda x: x[..., ::-1, :, :]),
    "transpose": ((), lambda x: x.swapaxes(-3, -2)),
    "rot90": ((-1,), lambda x: np.rot90(x, -1, (-3, -2))),
    "central_crop": ((0.5,), lambda x: x[..., 1:4, 2:6, :]),
    "crop_to_bounding_box": ((1, 2, 3, 4), lambda x: x[..., 1:4, 2:6, :]),
    "pad_to_bounding_box": ((1, 2, 6, 11), lambda x: np.insert(np.insert(x, 0, 0, -3), [0, 0, 8], 0, -2)),
    "resize_with_crop_or_pad": ((2, 11), lambda x: np.insert(x[..., 1:3, :, :], [0, 8, 8], 0, -2)),
}


@pytest.mark.parametrize("name", CASES)
def test_batches_and_single_images(name):
    arguments, reference = CASES[name]
    function = lambda x: getattr(tf.image, name)(x, *arguments)
    check_op(function, reference, floats(2, 5, 8, 3), static="ranked")
    image, slot = floats(5, 8, 3), tf.placeholder(tf.float32)
    np.testing.assert_array_equal(run(function(slot), {slot: image}), reference(image))


def test_turns_may_be_fed():
    image, turns = floats(2, 3, 1), tf.placeholder(tf.int32, [])
    for k in range(4):
        np.testing.assert_array_equal(run(tf.image.rot90(image, turns), {turns: k}), np.rot90(image, k))


@pytest.mark.parametrize("name", ["crop_to_bounding_box", "pad_to_bounding_box"])
def test_boxes_that_do_not_fit_are_refused_while_building_or_running(name):
    place = lambda x: getattr(tf.image, name)(x, 1, 0, 4, 4)
    with pytest.raises(ValueError, match="height must be"):
        place(floats(4, 4, 1))
    assert_refused(place, [floats(4, 4, 1)], "height must be")


def test_random_crops_reach_every_place():
    crop = tf.random_crop(np.arange(9).reshape(3, 3), [2, 2], seed=1)
    with tf.Session() as session:
        assert {session.run(crop)[0, 0] for _ in range(60)} == {0, 1, 3, 4}


def test_random_flips_decide_for_each_image():
    pair = np.arange(2).reshape(1, 2, 1)
    flipped = run(tf.image.random_flip_left_right(np.stack([pair] * 40), seed=1))
    assert {tuple(image.flat) for image in flipped} == {(0, 1), (1, 0)}
    one = tf.image.random_flip_up_down(pair.reshape(2, 1, 1), seed=1)
    with tf.Session() as session:
        assert {tuple(session.run(one).flat) for _ in range(30)} == {(0, 1), (1, 0)}


def test_a_glimpse_has_noise_only_past_the_edge():
    image = np.arange(10, 22, dtype=np.float32).reshape(1, 3, 4, 1)
    window = run(tf.image.extract_glimpse(image, [2, 2], [[1, 4]], False, False))[0, ..., 0]
    assert window[:, 0].tolist() == [13, 17]
    assert (window[:, 1] % 1 > 0).all() and window.min() >= 10 and window.max() <= 21


def test_a_negative_offset_in_a_tensor_is_named_by_the_run():
    padded = tf.image.pad_to_bounding_box(tf.ones([2, 2, 1]), tf.constant(-2), 0, 5, 5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="offset_height must be >= 0"):
        tf.Session().run(padded)
