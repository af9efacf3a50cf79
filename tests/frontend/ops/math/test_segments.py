import pytest

import graphlift.v1 as tf
from graphlift.frontend.serialization.foreign.wrappers import sparse_segment_mean_grad
from tests.checking import assert_refused


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max"])
def test_with_no_segments_every_row_has_a_zero_gradient(kind):
    x = tf.placeholder(tf.float32, [2])
    reduced = getattr(tf, f"unsorted_segment_{kind}")(x, [-1, -1], 0)
    assert tf.Session().run(tf.gradients(reduced, x)[0], {x: [1, 2]}).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("ids", "phrase"),
    [([0, 2, 0], "Segment id 2 out of range [0, 1)"), ([1, 0, 1], "not increasing"), ([0, 0, -1], "be >= 0")],
)
def test_unsorted_ids_are_refused(ids, phrase):
    assert_refused(tf.segment_sum, [[1.0, 2, 3], ids], phrase)


def test_the_gradient_op_of_a_sparse_mean_shares_each_row_out():
    from_rows = sparse_segment_mean_grad([[2.0], [3.0]], [2, 0, 1], [0, 0, 1], 4)
    assert tf.Session().run(from_rows).tolist() == [[1], [3], [1], [0]]
