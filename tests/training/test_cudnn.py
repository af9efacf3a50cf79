"""The cuDNN layers compute what the compatible cells do with their checkpoints."""

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.frontend.rnn.models import wave

cudnn, INPUTS, LENGTHS = tf.contrib.cudnn_rnn, wave([3, 2, 4]), [3, 2]


def stacked_lstm(x):
    cell = tf.nn.rnn_cell.MultiRNNCell([cudnn.CudnnCompatibleLSTMCell(2) for _ in range(2)])
    return tf.nn.dynamic_rnn(cell, x, LENGTHS, dtype=tf.float32, time_major=True)[0]


def gru_both_ways(x):
    cells = [[cudnn.CudnnCompatibleGRUCell(2)] for _ in range(2)]
    options = {"dtype": tf.float32, "sequence_length": LENGTHS, "time_major": True}
    return tf.contrib.rnn.stack_bidirectional_dynamic_rnn(*cells, x, **options)[0]


@pytest.mark.parametrize(
    ("kind", "layers", "direction", "cells"),
    [
        (cudnn.CudnnLSTM, 2, "unidirectional", stacked_lstm),
        (cudnn.CudnnGRU, 1, "bidirectional", gru_both_ways),
    ],
)
def test_a_checkpoint_moves_between_a_layer_and_its_cells(tmp_path, kind, layers, direction, cells):
    layer = kind(
        layers, 2, direction=direction, bias_initializer=tf.random_normal_initializer(seed=1), name="net"
    )
    outputs, _ = layer(tf.constant(INPUTS), sequence_lengths=LENGTHS)
    with tf.Session() as session:
        session.run(layer.kernel.initializer)
        want, path = session.run(outputs), tf.train.Saver().save(session, str(tmp_path / "model"))
        session.run(layer.kernel.assign(tf.zeros_like(layer.kernel)))
        tf.train.Saver([layer.saveable]).restore(session, path)
        np.testing.assert_allclose(session.run(outputs), want, atol=1e-6)
    with tf.Graph().as_default(), tf.Session() as session:
        with tf.variable_scope("net"):
            outputs = cells(tf.constant(INPUTS))
        tf.train.Saver().restore(session, path)
        np.testing.assert_allclose(session.run(outputs), want, atol=1e-6)
