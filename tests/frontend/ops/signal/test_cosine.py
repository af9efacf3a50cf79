"""Cosine transforms and the mel scale."""

import numpy as np
import pytest
from scipy import fft

import graphlift.v1 as tf
from tests.checking import assert_same, floats, run

X = floats(2, 5)


def test_transforms_agree_with_scipy():
    options = [(1, None, None), (2, None, None), (3, None, None), (2, 7, "ortho"), (3, 3, "ortho")]
    x = tf.placeholder(tf.float32)
    got = run([tf.signal.dct(x, kind, n, norm=norm) for kind, n, norm in options], {x: X})
    assert_same(got, tuple(fft.dct(X, kind, n, norm=norm) for kind, n, norm in options))


def test_the_orthonormal_inverse_undoes_the_transform():
    assert_same(run(tf.signal.idct(tf.signal.dct(X, norm="ortho"), norm="ortho")), X)


@pytest.mark.parametrize("options", [{"type": 4}, {"n": 0}, {"norm": "l2"}, {"type": 1, "norm": "ortho"}])
def test_an_unknown_variant_is_refused(options):
    with pytest.raises(ValueError, match=r"supported|positive|Unknown"):
        tf.signal.dct(X, **options)


def test_mel_filters_and_cepstra_are_tensorflows():
    filters = tf.signal.linear_to_mel_weight_matrix(2, 5, 8000, 100, 3900)
    want = [[0, 0], [0.7072286, 0.2927714], [0, 0.9137968], [0, 0.3734109], [0, 0]]
    cepstra = tf.signal.mfccs_from_log_mel_spectrograms([1.0, 2, 4])
    assert_same(run([filters, cepstra]), (np.array(want), np.array([5.715476, -2.12132, 0.4082483])))
    with pytest.raises(ValueError, match="Nyquist"):
        tf.signal.linear_to_mel_weight_matrix(sample_rate=4000)
