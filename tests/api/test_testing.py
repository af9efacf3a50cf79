import numpy as np
import pytest

import graphlift.v1 as tf


class UsersTest(tf.test.TestCase):
    def test_variables_last_through_a_test(self):
        v = tf.Variable([1.0, 2.0])
        self.evaluate(v.initializer)
        self.assertAllClose({"v": v}, {"v": [1, 2]})
        with self.test_session():
            self.assertAllEqual(v.eval(), [1, 2])

    def test_jacobians_agree(self):
        x = tf.constant([1.0, 2.0], tf.float64)
        with self.session():
            for jacobian in tf.test.compute_gradient(x, [2], x * x, [2], np.array([3.0, 4.0])):
                self.assertAllClose(jacobian, np.diag([6, 8]))

    def test_another_error_fails_the_test(self):
        with pytest.raises(AssertionError), self.assertRaisesOpError("other words"):
            self.evaluate(tf.placeholder(tf.float32))


@pytest.mark.parametrize(
    "name, holds, fails",
    [
        ("assertAllEqual", (["a"], [b"a"]), ([1], 1)),
        ("assertAllClose", ([[np.nan], [1, 2]], [[np.nan], [1, 2 + 1e-7]]), ([[1], [1, 2]], [[1], [1, 3]])),
        ("assertAllCloseAccordingToType", (np.float16(1), 1.001), (np.float32(1), 1.001)),
        ("assertNotAllClose", (1, 2), (1, 1)),
        ("assertAllGreater", ([2, 3], 1), ([1, 3], 1)),
        ("assertAllInRange", ([0, 1], 0, 1), ([0, 1], 0, 1, True)),
        ("assertArrayNear", ([1], [1.1], 0.2), ([1], [1.3], 0.2)),
        ("assertProtoEquals", ("step: 1", tf.Event(step=1)), ("step: 2", tf.Event(step=1))),
    ],
)
def test_assertion_tells_right_from_wrong(name, holds, fails):
    assertion = getattr(tf.test.TestCase(name), name)
    assertion(*holds)
    with pytest.raises(AssertionError):
        assertion(*fails)
