"""Sampling, drawing and thinning bounding boxes."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.image.suppression import NonMaxSuppressionV2
from tests.checking import assert_same, check_op, run


def test_sampled_windows_keep_to_their_limits_and_repeat_with_a_seed():
    window = tf.image.sample_distorted_bounding_box(
        [60, 90, 3], [[[0, 0, 0.5, 0.5]]], seed=1, min_object_covered=0.5, area_range=[0.2, 0.6]
    )
    with tf.Session() as session:
        draws = [session.run(window) for _ in range(50)]
    assert_same(run(window), draws[0])
    assert len({tuple(draw.size) for draw in draws}) > 20
    for (top, left, _), (height, width, depth), box in draws:
        assert 0.2 <= height * width / 5400 <= 0.6 and 0.7 < width / height < 1.4 and depth == -1
        assert (min(top + height, 30) - top) * (min(left + width, 45) - left) >= 0.5 * 30 * 45
        assert_same(box, np.array([[[top, left, top + height, left + width]]]) / [60, 90, 60, 90])


def test_the_whole_image_is_the_last_resort():
    sample = lambda **options: tf.image.sample_distorted_bounding_box(
        [6, 90, 3], tf.zeros([1, 0, 4]), **options
    )
    assert run(sample(use_image_if_no_bounding_boxes=True).size).tolist() == [6, 90, -1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="No bounding boxes"):
        run(sample())


def test_outlines_are_drawn_only_inside_the_image():
    want = np.zeros((1, 5, 5, 3))
    want[0, [1, 3], 1:] = want[0, 2, 1] = [1, 1, 0]
    boxes = np.float32([[[0.25, 0.25, 0.75, 1.5], [-1, -1, -0.5, -0.5]]])
    check_op(tf.image.draw_bounding_boxes, want, np.zeros_like(want, np.float32), boxes, gradient=False)


@pytest.mark.parametrize(
    ("limits", "want"), [((9, 0.6), [1, 0, 2]), ((9, 0.5), [1, 2]), ((1, 0.6), [1]), ((9, 0.6, 0.25), [1, 0])]
)
def test_overlapping_boxes_are_suppressed(limits, want):
    boxes, scores = np.float32([[0, 0, 1, 1], [1, 2, 0, 0], [5, 5, 6, 6]]), np.float32([0.5, 0.75, 0.25])
    suppress = lambda b, s: tf.image.non_max_suppression(b, s, *limits)
    check_op(suppress, np.array(want), boxes, scores, gradient=False, static=False)


def test_the_older_suppression_has_no_threshold_for_scores():
    boxes, scores = np.float32([[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]]), np.float32([1, 2, -1])
    check_op(
        lambda *xs: NonMaxSuppressionV2(*xs, 3, 0.5), [1, 2], boxes, scores, gradient=False, static=False
    )


def test_boxes_take_the_colours_given():
    def draw(images, boxes):
        return tf.image.draw_bounding_boxes(images, boxes, colors=[[7.0, 0, 0, 1]])

    images = np.zeros((1, 2, 2, 1), np.float32)
    check_op(draw, images + 7, images, np.float32([[[0, 0, 1, 1]]]), gradient=False)


# The first two overlap by a half.
BOXES, SCORES = np.float32([[0, 0, 1, 1], [0, 0, 1, 2], [5, 5, 6, 6]]), np.float32([0.75, 0.5, 0.25])


@pytest.mark.parametrize(
    ("suppress", "want"),
    [
        (lambda b, s: tf.image.non_max_suppression_padded(b, s, 4, 0.5, 0, True), ([0, 2, 0, 0], 2)),
        (
            lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 4, 1, 0, 0.125),
            ([0, 2, 1], [0.75, 0.25, 0.5 / np.e]),
        ),
        (lambda _, s: tf.image.non_max_suppression_overlaps(np.eye(3)[::-1], s, 4), ([0, 1],)),
        (
            lambda b, s: tf.image.combined_non_max_suppression(
                b[None, :, None], tf.stack([s, 0.9 - s], 1)[None], 2, 5, 0.4, 0.3
            )[1:],
            ([[0.75, 0.65, 0.4, 0, 0]], [[0, 1, 1, 0, 0]], [3]),
        ),
    ],
)
def test_other_forms_of_suppression(suppress, want):
    check_op(suppress, tuple(map(np.array, want)), BOXES, SCORES, gradient=False, static=False)


@pytest.mark.parametrize("colors", [None, np.zeros((0, 4), np.float32)])
def test_every_box_on_a_gray_image_is_white_by_default(colors):
    drawn = tf.image.draw_bounding_boxes(tf.zeros([1, 1, 1, 1]), [[[0.0, 0, 1, 1]] * 2], colors=colors)
    assert tf.Session().run(drawn).item() == 1
