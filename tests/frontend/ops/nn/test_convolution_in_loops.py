"""In a loop, a convolution's gradients take another way through XLA."""

import pytest

import graphlift.v1 as tf
from tests.checking import assert_same, floats


@pytest.mark.parametrize(
    "convolve",
    [
        lambda x, w: tf.nn.conv2d(x, w, [1, 1, 2, 1], "SAME"),
        lambda x, w: tf.nn.conv2d_transpose(x[..., :2], w, [2, 7, 7, 3], [1, 1, 1, 1], "VALID"),
    ],
)
def test_gradients_of_two_orders_are_those_outside_a_loop(convolve):
    operands = [tf.placeholder_with_default(floats(*shape), shape) for shape in [(2, 5, 6, 3), (3, 2, 3, 2)]]

    def gradients(*given):
        first = tf.gradients(tf.square(convolve(*given)), given)
        return [a + b for a, b in zip(first, tf.gradients(list(map(tf.sin, first)), given))]

    inside = tf.while_loop(lambda *_: True, gradients, operands, maximum_iterations=1)
    for got, want in zip(*tf.Session().run([inside, gradients(*operands)])):
        assert_same(got, want, 1e-3)
