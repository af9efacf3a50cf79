"""Attention, decoders, beam search and conditional random fields."""

import itertools

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import run
from tests.frontend.rnn import decoding_cases
from tests.frontend.rnn.models import wave
from tests.recorded import check_recorded

s2s = tf.contrib.seq2seq


@pytest.mark.parametrize("name", decoding_cases.cases(tf))
def test_model_agrees_with_tensorflow(name):
    check_recorded(tf, decoding_cases, name)


def test_a_length_beyond_the_inputs_fails():
    cell, helper = tf.nn.rnn_cell.BasicRNNCell(1), s2s.TrainingHelper(wave([1, 2, 1]), [3])
    outputs, _, _ = s2s.dynamic_decode(s2s.BasicDecoder(cell, helper, cell.zero_state(1, tf.float32)))
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(outputs.rnn_output)


def test_viterbi_decode_finds_the_best_of_all_paths():
    scores, transitions = wave([4, 3]), wave([3, 3], 1.0)

    def total(tags):
        return scores[range(4), tags].sum() + transitions[tags[:-1], tags[1:]].sum()

    best = max(map(list, itertools.product(range(3), repeat=4)), key=total)
    tags, score = tf.contrib.crf.viterbi_decode(scores, transitions)
    assert tags == best
    np.testing.assert_allclose(score, total(best), rtol=1e-6)
