import pytest

import graphlift.v1 as tf


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max"])
def test_with_no_segments_every_row_has_a_zero_gradient(kind):
    x = tf.placeholder(tf.float32, [2])
    reduced = getattr(tf, f"unsorted_segment_{kind}")(x, [-1, -1], 0)
    assert tf.Session().run(tf.gradients(reduced, x)[0], {x: [1, 2]}).tolist() == [0, 0]
