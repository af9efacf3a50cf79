"""Morphology, fractional pooling, patches of volumes, and holes in any window."""

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.ops.nn.fractional import RegionPool
from graphlift.frontend.serialization.foreign import wrappers
from tests.checking import assert_same, check_op, floats, run
from tests.frontend.ops.nn.test_windows import windows


def test_dilation_passes_over_the_padding():
    check_op(
        lambda x, f: tf.nn.dilation2d(x, f, [1, 2, 2, 1], [1] * 4, "SAME"),
        lambda x, f: (windows(x, 3, 2, (0, 1), -np.inf) + np.moveaxis(f, 2, 0)).max((4, 5)),
        floats(2, 4, 4, 2, high=0),
        floats(3, 3, 2),
    )


def test_erosion_reflects_its_kernel():
    x, kernel = np.float32([[5, 1]])[None, ..., None], np.float32([[3, 0]])[..., None]
    assert run(tf.nn.erosion2d(x, kernel, [1] * 4, [1] * 4, "VALID")).item() == -2


def test_overlapping_regions_share_their_edges():
    def pooled(x):
        return [RegionPool(x, [0, 2], [0, 1, 3, 5], kind=kind, overlapping=True) for kind in ("Max", "Avg")]

    x = floats(3, 2, 5, 1)
    regions = x[:, :, :2], x[:, :, 1:4], x[:, :, 3:]
    want = [np.dstack([f(part, (1, 2), keepdims=True) for part in regions]) for f in (np.max, np.mean)]
    check_op(pooled, tuple(want), x)


def test_fractional_pooling_by_a_whole_number_is_plain_pooling():
    pool = lambda x: tf.nn.fractional_max_pool(x, [1, 2, 2, 1], deterministic=True).output
    check_op(pool, lambda x: windows(x, 2, 2).max((4, 5)), floats(1, 4, 4, 1), gradient=False)


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_regions_have_two_sizes_and_change_with_each_run(pseudo_random):
    tf.set_random_seed(1)
    bounds = tf.nn.fractional_avg_pool(tf.zeros([1, 97, 1, 1]), [1, 2.4, 1, 1], pseudo_random)[1]
    with tf.Session() as session:
        draws = np.array([session.run(bounds) for _ in range(4)])
    assert draws.shape == (4, 41) and (draws[:, [0, -1]] == [0, 97]).all()
    assert set(np.diff(draws).flat) == {2, 3} and len(np.unique(draws, axis=0)) > 1


def test_volume_patches():
    check_op(
        lambda x: tf.extract_volume_patches(x, [1, 2, 2, 2, 1], [1] * 5, "VALID"),
        lambda x: np.moveaxis(windows(x, 2, 1), 4, -1).reshape(2, 1, 1, 2, 16),
        floats(2, 2, 2, 3, 2),
        gradient=False,
    )


def test_space_to_batch_gives_a_pool_holes():
    x, pool = floats(1, 5, 5, 1), lambda x, _, padding: tf.nn.avg_pool(x, 3, 1, padding)
    got = run(tf.nn.with_space_to_batch(x, [2, 2], "SAME", pool, [3, 3]))
    assert_same(got, windows(x, 3, 1, (2, 2), rate=2).mean((4, 5)))


def test_the_gradient_op_of_a_pool_follows_the_argmax_that_it_is_given():
    x, window = np.zeros((2, 1, 2, 1), np.float32), [1, 1, 2, 1]
    argmax, grad = np.int64([1, 0]).reshape(2, 1, 1, 1), np.float32([3, 4]).reshape(2, 1, 1, 1)
    spread = wrappers.max_pool_grad_with_argmax(x, grad, argmax, window, window, padding="VALID")
    assert run(spread).ravel().tolist() == [0, 3, 4, 0]
