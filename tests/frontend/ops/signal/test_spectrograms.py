"""Frames, windows, and the short-time Fourier transform both ways."""

import numpy as np
from scipy import signal

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run


def test_frames_that_overrun_are_dropped_or_padded():
    frames = [tf.signal.frame([1, 2, 3, 4], 3, 2, pad_end, 9) for pad_end in (False, True)]
    assert [x.tolist() for x in run(frames)] == [[[1, 2, 3]], [[1, 2, 3], [3, 4, 9]]]


def test_only_a_window_of_even_length_is_periodic():
    windows = tf.signal.hann_window(4), tf.signal.hamming_window(5), tf.signal.hann_window(1)
    assert_same(run(windows), (signal.get_window("hann", 4), np.hamming(5), np.ones(1)))


def test_stft_pads_frames_to_a_power_of_two():
    x = floats(2, 10)
    want = np.fft.rfft(np.stack([x[:, :6], x[:, 4:]], 1) * signal.get_window("hann", 6), 8)
    check_op(lambda x: tf.signal.stft(x, 6, 4), want, x)


def test_frames_add_where_they_overlap_and_leave_zeros_in_gaps():
    sums = [tf.signal.overlap_and_add([[[1, 2], [4, 8]]], step) for step in (1, 3)]
    assert [x.shape for x in sums] == [[1, 3], [1, 5]]
    assert [x.tolist() for x in run(sums)] == [[[1, 6, 8]], [[1, 2, 0, 4, 8]]]


def test_the_inverse_window_restores_all_but_the_ends():
    x, window = floats(2, 18), tf.signal.inverse_stft_window_fn(2)
    restored = tf.signal.inverse_stft(tf.signal.stft(x, 6, 2), 6, 2, window_fn=window)
    assert_same(run(restored)[:, 4:-4], x[:, 4:-4])
