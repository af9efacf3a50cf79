import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, floats, run


def test_each_source_gets_its_own_block():
    a, start = floats(4, 4), floats(2, 2)
    x, v = tf.placeholder(tf.float32, [None, 2]), tf.Variable(2.0)
    column = tf.reshape(x, [-1, 1])
    blocks = tf.hessians(tf.matmul(column, a @ column, transpose_a=True) + v**3, [x, v])
    assert blocks[0].shape.as_list() == [None, 2, None, 2]
    assert_same(run(blocks, {x: start}), ((a + a.T).reshape(2, 2, 2, 2), np.float32(12)))


def test_a_source_that_is_not_used_is_named():
    with pytest.raises(ValueError, match="no first derivative for unused"):
        tf.hessians(tf.constant(1.0), tf.constant(1.0, name="unused"))
