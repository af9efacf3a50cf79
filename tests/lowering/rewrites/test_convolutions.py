import jax
import numpy as np
import pytest
from jax import lax

import graphlift.v1 as tf
from graphlift.lowering.options import Options
from graphlift.lowering.rewrites import convolutions
from graphlift.lowering.rewrites.equations import rewritten
from tests.checking import floats


@pytest.mark.parametrize(
    ("rewrite", "filter", "stride", "dilation", "padding", "left"),
    [
        (convolutions.pointwise, (1, 1, 4, 3), 1, 1, "SAME", 0),
        (convolutions.pointwise, (1, 1, 4, 3), 2, 1, "VALID", 0),
        (convolutions.pointwise, (1, 1, 4, 3), 2, 1, [(1, 2), (0, 1)], 1),
        (convolutions.pointwise, (7, 6, 4, 3), 1, 1, "VALID", 2),
        (convolutions.depthwise, (3, 2, 1, 4), 1, 2, "SAME", 0),
        (convolutions.depthwise, (3, 3, 1, 4), 2, 1, "VALID", 0),
        (convolutions.depthwise, (3, 3, 1, 8), 1, 1, "SAME", 3),
    ],
)
def test_a_convolution_and_its_gradients_keep_their_values(rewrite, filter, stride, dilation, padding, left):
    def convolve(x, w):
        layout = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(
            x, w, [stride] * 2, padding, None, [dilation] * 2, layout, 4 // filter[2]
        )

    def with_gradients(x, w):
        y, pullback = jax.vjp(convolve, x, w)
        return y, *pullback(lax.sin(y))

    operands = floats(2, 7, 6, 4), floats(*filter)
    better = rewritten(jax.make_jaxpr(with_gradients)(*operands), [rewrite])
    assert str(better).count("conv_general_dilated") == left
    found = jax.jit(jax.extend.core.jaxpr_as_fun(better))(*operands)
    for a, b in zip(found, jax.jit(with_gradients)(*operands), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)


def test_a_plan_agrees_with_the_interpreter_with_every_pass_and_with_none():
    x, spatial, mixing, full = map(
        tf.constant, (floats(2, 5, 5, 2), floats(3, 3, 2, 1), floats(1, 1, 2, 2), floats(2, 2, 2, 2))
    )
    h = tf.nn.separable_conv2d(x, spatial, mixing, [1, 2, 2, 1], "SAME")
    h = tf.cond(tf.reduce_max(h) > 0, lambda: tf.nn.conv2d(h, full, [1] * 4, "SAME"), lambda: h)
    gradients = tf.gradients(tf.square(h), [x, spatial, mixing, full])
    wanted = tf.Session(graphlift_options=Options(interpret=True)).run(gradients)
    for without in "", "all":
        for a, b in zip(tf.Session(graphlift_options=Options(without_passes=without)).run(gradients), wanted):
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)
