"""WAV files, spectrograms and cepstral coefficients."""

import io

import numpy as np
import pytest
from scipy.io import wavfile

import graphlift.v1 as tf
from tests.checking import assert_same, check_op, floats, run

audio = tf.contrib.framework.python.ops.audio_ops
SAMPLES = np.array([[0, 1], [-32768, 32767], [100, -7]], np.int16)


def as_file(samples):
    wavfile.write(file := io.BytesIO(), 8000, samples)
    return file.getvalue()


def test_wav_files_are_written_and_read():
    clip = SAMPLES / np.float32(32768)
    check_op(lambda x: audio.encode_wav(x, 8000), as_file(SAMPLES), clip, gradient=False)
    padded = np.pad(clip[:, [0, 1, 1]], [(0, 1), (0, 0)])
    check_op(lambda x: tuple(audio.decode_wav(x, 3, 4)), (padded, 8000), np.array(as_file(SAMPLES), object))
    assert_same(run(audio.decode_wav(audio.encode_wav([[2.0], [-2.0]], 1)).audio), [[32767 / 32768], [-1]])


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "Bad WAV data: it is cut short"),
        (b"ID3 and so on, an MP3 file", "RIFF"),
        (as_file(SAMPLES)[:-1], "Data too short"),
        (as_file(SAMPLES.astype(np.uint8)), "16-bit WAV files, but received 8"),
    ],
    ids=range(4),
)
def test_a_bad_wav_file_is_refused_with_the_cause(data, problem):
    with pytest.raises(tf.errors.InvalidArgumentError, match=problem):
        run(audio.decode_wav(data))


def test_a_spectrogram_is_that_of_a_short_time_transform():
    clip = floats(20, 2)
    frames = np.stack([clip.T[:, start : start + 6] for start in range(0, 15, 4)], 1)
    want = abs(np.fft.rfft(frames * np.hanning(7)[:6], 8)) ** 2
    check_op(lambda x: audio.audio_spectrogram(x, 6, 4, True), want, clip, gradient=False)


def test_mfcc_gives_what_tensorflow_does():
    power = np.arange(17, dtype=np.float32).reshape(1, 1, 17)
    check_op(
        lambda x: audio.mfcc(x, 8000, 3500, 300, 4, 3),
        [[[4.775788, -1.151371, -0.049515]]],
        power,
        gradient=False,
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not reach 4000"):
        run(audio.mfcc(power, 6000))
