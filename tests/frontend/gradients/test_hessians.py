import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend.gradients.jacobians import hessian_vector_product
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


def test_the_vector_of_a_hessian_product_broadcasts_and_is_held_constant():
    x = tf.constant([1.0, 2.0])
    products = [hessian_vector_product(x * x * x, [x], [v])[0] for v in (2.0, x)]
    assert_same(run(products), (np.float32([12, 24]), np.float32([6, 24])))


def test_a_scalar_loss_may_be_seeded_with_a_vector_of_one():
    x, seed = tf.constant(3.0), tf.placeholder(tf.float32, [1])
    assert run(tf.gradients(x * x + 1, x, seed)[0], {seed: [2]}) == 12


def test_a_seed_that_is_larger_than_its_result_is_named():
    x, seed = tf.constant(3.0), tf.placeholder(tf.float32)
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"shape \[2\] is given for a result of shape \[\]"
    ):
        run(tf.gradients(tf.nn.l2_loss(x), x, seed)[0], {seed: [1, 2]})
