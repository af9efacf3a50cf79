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
