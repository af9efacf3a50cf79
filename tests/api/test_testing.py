import unittest

import numpy as np
import pytest
from absl.testing import parameterized

import graphlift.v1 as tf
from graphlift.testing import combinations, function_jacobians, layouts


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

    def test_jacobians_of_a_function_agree(self):
        with self.session():
            symbolic, numeric = function_jacobians.compute_gradient(
                tf.multiply, [np.array([2.0]), np.array([5.0])]
            )
        self.assertAllClose(symbolic, [[[5]], [[2]]])
        self.assertLess(function_jacobians.max_error(symbolic, numeric), 1e-9)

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

    def test_what_is_printed_can_be_captured(self):
        with (
            open(f"{self.get_temp_dir()}/stream", "w") as stream,
            self.captureWritesToStream(stream) as printed,
        ):
            print("seen", file=stream)
        assert printed.contents() == "seen\n"


def test_combinations_run_in_graph_mode_and_skip_the_rest():
    seen = []

    class Sizes(parameterized.TestCase):
        @combinations.generate(combinations.combine(mode=["graph", "eager"], size=[1, 2]))
        def test(self, size):
            seen.append(size)

    result = unittest.defaultTestLoader.loadTestsFromTestCase(Sizes).run(unittest.TestResult())
    assert (seen, len(result.skipped), result.wasSuccessful()) == ([1, 2], 2, True)


def test_layouts_move_the_channels():
    assert layouts.channels_first([2, 5, 6, 8]) == [2, 8, 5, 6]
    assert layouts.channels_last(tf.zeros([2, 8, 5, 6])).shape == [2, 5, 6, 8]
    assert layouts.channels_in_fours([2, 5, 6, 8]) == [2, 2, 5, 6, 4]
    assert layouts.channels_from_fours([2, 2, 5, 6, 4]) == [2, 5, 6, 8]


def test_a_benchmark_reports_the_runs_that_it_timed(capsys):
    v = tf.Variable(0)
    with tf.Session() as session:
        v.load(0)
        tf.test.Benchmark().run_op_benchmark(session, v.assign_add(1), burn_iters=1, min_iters=3)
        assert v.eval() == 4
    assert '"iters": 3' in capsys.readouterr().out


def test_graphs_that_differ_in_a_node_are_not_equal():
    def built(value):
        with tf.Graph().as_default() as graph:
            tf.constant(value, name="c")
        return graph.as_graph_def()

    tf.test.assert_equal_graph_def(built(1), built(1))
    with pytest.raises(AssertionError, match="Node 'c'"):
        tf.test.assert_equal_graph_def(built(1), built(2))
