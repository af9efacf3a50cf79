import jax
import numpy as np
import pytest

import graphlift
import graphlift.v1 as tf
from graphlift.lowering.options import Options
from graphlift.training.export.loading import Model

FINE = 1 + 2**-10
"""bfloat16 rounds it to 1."""


def product():
    x, w = tf.placeholder(tf.float32, [None, 1]), tf.Variable([[FINE]])
    return x, w, x @ w


def started(**options):
    session = tf.Session(graphlift_options=Options(**options))
    session.run(tf.global_variables_initializer())
    return session


@pytest.mark.parametrize("interpret", [False, True])
def test_mixed_precision_rounds_products_and_their_gradients_and_nothing_else(interpret):
    x, w, y = product()
    convolved = tf.nn.conv2d(x[None, None], w[None, None], [1, 1, 1, 1], "SAME")
    wide = tf.cast(x, tf.float64)
    fetches = [y, convolved, tf.einsum("ij,jk->ik", x, w), *tf.gradients(y, x), x * w, wide @ wide]
    got = started(mixed_precision=True, interpret=interpret).run(fetches, {x: [[FINE]]})
    assert [value.item() for value in got] == [1, 1, 1, 1, FINE**2, FINE**2]
    assert got[0].dtype == np.float32


@pytest.mark.parametrize(("options", "text"), [({}, "HIGHEST"), ({"matmul_precision": "high"}, "HIGH")])
def test_the_matmul_precision_is_in_the_program_and_so_in_its_cache_key(options, text):
    x, _, y = product()
    function, variables = graphlift.to_jax(y, x, started(**options))
    assert f"precision = [{text}, {text}]" in jax.jit(function).lower(variables, np.ones((1, 1))).as_text()


def test_an_export_keeps_its_options_for_its_source_graph_too(tmp_path):
    x, _, y = product()
    session = started(mixed_precision=True)
    graphlift.export(str(tmp_path / "model"), {"x": x}, {"y": y}, session)
    with Model(str(tmp_path / "model")) as model:
        assert model(x=[[FINE]])["y"].item() == 1
        assert model._source.run("serving_default", {"x": [[FINE]]})["y"].item() == 1


def test_options_are_read_from_the_environment_and_checked(monkeypatch):
    monkeypatch.setenv("GRAPHLIFT_MATMUL_PRECISION", "high")
    monkeypatch.setenv("GRAPHLIFT_MIXED_PRECISION", "0")
    assert (Options.from_environment().matmul_precision, Options.from_environment().mixed_precision) == (
        "high",
        False,
    )
    monkeypatch.setenv("GRAPHLIFT_MATMUL_PRECISION", "fast")
    with pytest.raises(ValueError, match=r"GRAPHLIFT_MATMUL_PRECISION.*highest, high, default"):
        Options.from_environment()


def test_bfloat16_scope_keeps_variables_wide_under_tensorflows_names():
    with tf.variable_scope("o"), tf.tpu.bfloat16_scope():
        narrow, wide = tf.get_variable("v", [2], tf.bfloat16), tf.get_variable("w", [2])
        y = tf.layers.dense(tf.ones([1, 2, 2, 2], tf.bfloat16), 1)
        y = tf.layers.batch_normalization(y, training=True, name="norm")
    assert (narrow.dtype, wide.dtype.base_dtype, y.dtype) == (tf.bfloat16, tf.float32, tf.bfloat16)
    variables = tf.trainable_variables()
    assert [v.op.name for v in variables[:4]] == ["o//v", "o//w", "o//dense/kernel", "o//dense/bias"]
    assert {v.dtype.base_dtype for v in tf.global_variables()} == {tf.float32}
    assert {g.dtype for g in tf.gradients(y, variables[2:])} == {tf.float32}


def test_channels_first_gives_what_channels_last_does():
    def network(x, layout):
        axis, layers = (1 if layout == "channels_first" else 3), tf.layers
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            x = layers.conv2d(x, 4, 3, 2, "same", layout, name="a")
            x = layers.batch_normalization(x, axis, training=True, fused=True, name="b")
            x = layers.max_pooling2d(x, 2, 1, data_format=layout)
            x = layers.conv2d_transpose(x, 2, 2, 2, data_format=layout, name="c")
            x = layers.separable_conv2d(x, 3, 2, data_format=layout, name="d")
            return layers.average_pooling2d(x, 2, 1, "same", layout)

    tf.set_random_seed(0)
    x = tf.constant(np.random.default_rng(0).random((2, 6, 8, 3), np.float32))
    last = network(x, "channels_last")
    first = tf.transpose(network(tf.transpose(x, [0, 3, 1, 2]), "channels_first"), [0, 2, 3, 1])
    np.testing.assert_allclose(*started().run([first, last]), rtol=1e-4, atol=1e-5)
