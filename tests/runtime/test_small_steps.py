import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options


@pytest.fixture
def session():
    with tf.Session(graphlift_options=Options()) as session:
        yield session


def test_small_arrays_are_not_compiled_for_and_large_ones_are(session):
    x = tf.placeholder(tf.float32, [None])
    y = tf.concat([x * 2, tf.log(x)], 0)
    for values in [1, 0], [1, 0], [0]:
        assert session.run(y, {x: values}).tolist() == [2 * v for v in values] + [
            0 if v else -np.inf for v in values
        ]
    assert "compiled 0 times" in session.describe_plan(y, [x])
    assert session.run(y, {x: np.ones(2000)}).sum() == 4000
    assert "compiled 1 times" in session.describe_plan(y, [x])


def test_a_small_step_follows_the_values_that_give_its_shapes(session):
    n = tf.placeholder(tf.int32, [])
    total = tf.reduce_sum(tf.range(n))
    assert [session.run(total, {n: count}) for count in (3, 4, 3, 3000)] == [3, 6, 3, 4498500]
    with pytest.raises(tf.errors.InvalidArgumentError, match="start <= limit"):
        session.run(total, {n: -1})


def test_a_small_step_still_checks_its_values(session):
    index = tf.placeholder(tf.int32, [])
    entry = tf.gather([5, 6], index)
    assert session.run(entry, {index: 1}) == 6
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)-1 is not in \[0, 2\).*entry = tf.gather"):
        session.run(entry, {index: -1})
