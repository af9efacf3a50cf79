"""Changing rows of a copy."""

import graphlift.v1 as tf
from graphlift.frontend.ops.array import rows
from tests.checking import run


def test_one_row_several_or_all_change_and_the_original_stays():
    x = tf.constant([[1], [2], [3]])
    changed = (
        rows.inplace_update(x, -1, [9]),
        rows.inplace_add(x, [0, 4], [[5], [7]]),
        rows.inplace_sub(x, None, x),
    )
    assert [y[:, 0].tolist() for y in run([*changed, x])] == [[1, 2, 9], [6, 9, 3], [0, 0, 0], [1, 2, 3]]
