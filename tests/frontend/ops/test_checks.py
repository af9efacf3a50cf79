"""Assertions fail while building if they can, and else in the run."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run


@pytest.mark.parametrize(
    ("build", "bad", "phrase"),
    [
        (lambda x: tf.assert_less(x, 2.0), 2, "x < y"),
        (tf.assert_positive, 0, "x > 0"),
        (lambda x: tf.assert_near(x, 1.0), 1.1, "tolerance"),
        (lambda x: tf.assert_rank_in(x, [0, 2]), [1], "rank in"),
        (lambda x: tf.debugging.assert_shapes([([0], "N"), (x, (..., "N"))]), [[1, 2]], "must have size"),
        (lambda x: tf.assert_rank(1, tf.cast(x, tf.int32) - 1), [1], "Rank must be a scalar"),
        (lambda x: tf.check_numerics(x, "{}"), [np.nan, np.inf], "{} : Tensor had Inf and NaN"),
    ],
)
def test_only_bad_values_fail(build, bad, phrase):
    x = tf.placeholder(tf.float32)
    check = build(x)
    run(check, {x: 1})
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        run(check, {x: bad})


def test_static_failures_raise_while_building():
    with pytest.raises(tf.errors.InvalidArgumentError, match="x == y"):
        tf.assert_equal([1, 2], [1, 3])
    with pytest.raises(ValueError, match="must have rank 2"):
        tf.assert_rank([1], 2)
    with pytest.raises(ValueError, match=r"dimension 0 must have size 3\.  Received size 2"):
        tf.debugging.assert_shapes({tf.ones([2, 3]): ("N", "M"), tf.ones([2, 5]): ("M", None)})


def test_order_is_judged_over_all_entries():
    x = [[1, 2], [2, 3]]
    assert run([tf.is_non_decreasing(x), tf.is_strictly_increasing(x)]) == [True, False]


def test_checking_every_tensor_covers_the_results_of_a_cond():
    tf.cond(tf.constant(True), lambda: tf.log(-1.0), lambda: tf.log(1.0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
        run(tf.add_check_numerics_ops())
