"""The static shapes of the ops that write and read images, records and summaries, on fed values."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image

import graphlift.v1 as tf
from tests.checking import check_op

GREY = np.full((8, 8, 3), 128, np.uint8)
NUMBERS = tf.train.Feature(int64_list=tf.train.Int64List(value=[1, 2]))
EXAMPLE = tf.train.Example(features={"feature": {"n": NUMBERS}}).SerializeToString()
SEQUENCE = tf.train.SequenceExample(
    feature_lists={"feature_list": {"n": {"feature": [NUMBERS]}}}
).SerializeToString()
PAIR, PAIRS = {"n": tf.FixedLenFeature([2], tf.int64)}, {"n": tf.FixedLenSequenceFeature([2], tf.int64)}


def saved(kind):
    stream = io.BytesIO()
    Image.fromarray(GREY).save(stream, kind)
    return stream.getvalue()


CASES = {
    "png": (lambda x: tf.image.decode_png(tf.image.encode_png(x)), GREY, GREY),
    "jpeg": (lambda x: tf.image.decode_jpeg(tf.image.encode_jpeg(x)), GREY, GREY),
    "jpeg quality": (lambda x: tf.image.adjust_jpeg_quality(x, tf.size(x) // 2), GREY, GREY),
    "jpeg window": (lambda x: tf.image.decode_and_crop_jpeg(x, [1, 2, 3, 4]), saved("jpeg"), GREY[:3, :4]),
    "jpeg shape": (tf.image.extract_jpeg_shape, saved("jpeg"), [8, 8, 3]),
    "gif": (tf.image.decode_gif, saved("gif"), GREY[None]),
    "bmp": (tf.image.decode_bmp, saved("bmp"), GREY),
    "any image": (tf.image.decode_image, saved("png"), GREY),
    "csv": (lambda x: tf.decode_csv(x, [[0], [7]]), [b"1,", b"3,4"], (np.array([1, 3]), np.array([7, 4]))),
    "raw": (lambda x: tf.decode_raw(x, tf.int16), [b"\1\0\0\1"], [[1, 256]]),
    "zlib": (lambda x: tf.decode_compressed(x, "ZLIB"), [zlib.compress(b"a")], [b"a"]),
    "tensor": (lambda x: tf.parse_tensor(tf.serialize_tensor(x), x.dtype), GREY, GREY),
    "examples": (lambda x: tf.parse_example(x, PAIR)["n"], [EXAMPLE], [[1, 2]]),
    "example": (lambda x: tf.parse_single_example(x, PAIR)["n"], EXAMPLE, [1, 2]),
    "sequences": (lambda x: tf.io.parse_sequence_example(x, None, PAIRS)[1]["n"], [SEQUENCE], [[[1, 2]]]),
    "sequence": (lambda x: tf.parse_single_sequence_example(x, None, PAIRS)[1]["n"], SEQUENCE, [[1, 2]]),
}


@pytest.mark.parametrize("name", CASES)
def test_what_was_written_is_read(name):
    function, given, want = CASES[name]
    check_op(function, want, given, static=False)


def test_summaries_merge_into_one_string_with_all_their_tags():
    def tags(x):
        parts = [
            tf.summary.scalar("a", x[0, 0]),
            tf.summary.histogram("b", x),
            tf.summary.image("c", x[None, :, :, None], 1),
            tf.summary.audio("d", x, 8000, 1),
            tf.summary.tensor_summary("e", x),
        ]
        merged = tf.summary.merge(parts)
        assert merged.shape == ()
        return tf.py_func(read, [merged], tf.string)

    def read(summary):
        return " ".join(value.tag for value in tf.Summary.FromString(summary).value)

    check_op(tags, b"a b c/image d/audio e", np.eye(2, dtype=np.float32), gradient=False, static=False)
