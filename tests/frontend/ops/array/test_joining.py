import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import check_op, floats, run


def test_stack():
    check_op(
        lambda x, y: tf.stack([x, y], -1),
        lambda x, y: np.stack([x, y], -1),
        floats(2, 3),
        floats(2, 3, seed=1),
    )


def test_parallel_stack():
    check_op(lambda x: tf.parallel_stack([x, -x]), lambda x: np.stack([x, -x]), floats(2, 3))


def test_concat():
    check_op(lambda x, y: tf.concat([x, y], 1), lambda x, y: np.hstack([x, y]), floats(2, 3), floats(2, 1))


def test_a_nested_list_with_a_tensor_converts_to_its_dtype():
    packed = tf.convert_to_tensor([[1, 2], [tf.constant(3.0, tf.float64), 4]])
    assert packed.dtype == tf.float64
    assert run(packed).tolist() == [[1, 2], [3, 4]]


def test_concat_of_unequal_sizes_fails_while_building_or_else_at_run_time():
    with pytest.raises(ValueError, match="Dimensions must be equal, but are 3 and 2"):
        tf.concat([tf.ones([1, 3]), tf.ones([1, 2])], 0)
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Dimensions of inputs should match"):
        run(tf.concat([tf.ones([1, 3]), x], 0), {x: [[1, 2]]})


def test_known_sizes_survive_stacking_with_a_size_of_unknown_rank():
    batch = tf.placeholder(tf.int32)
    assert tf.reshape(tf.placeholder(tf.float32), [batch * 2, 3, 7]).shape.as_list() == [None, 3, 7]
