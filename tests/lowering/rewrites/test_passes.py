import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering.options import Options


def test_passes_are_chosen_by_platform_and_by_name(monkeypatch):
    monkeypatch.setenv("GRAPHLIFT_WITHOUT_PASSES", "chains,pieces")
    options = Options.from_environment()
    assert [options.applies(name, "cpu") for name in ("chains", "pieces", "depthwise")] == [
        False,
        False,
        True,
    ]
    assert [options.applies(name, "gpu") for name in ("depthwise", "growing-loops")] == [False, True]


def test_an_unknown_pass_is_refused():
    with pytest.raises(ValueError, match=r"some of chains, .* but has 'chain'"):
        Options(without_passes="chain")


@pytest.mark.parametrize("without", ["", "growing-loops"])
def test_a_loop_that_grows_is_padded_or_else_driven_from_the_host(without):
    def grow(i, x):
        return i + 1, tf.concat([x, tf.reduce_sum(x, keepdims=True)], 0)

    invariants = tf.TensorShape([]), tf.TensorShape([None])
    _, y = tf.while_loop(lambda i, _: i < 3, grow, (0, tf.ones([1])), shape_invariants=invariants)
    session = tf.Session(graphlift_options=Options(without_passes=without))
    np.testing.assert_array_equal(session.run(y), [1, 1, 2, 4])
    assert ("driven from the host" in session.describe_plan(y)) == bool(without)
