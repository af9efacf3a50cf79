"""A data provider reads records and decodes their items."""

import io

import numpy as np
import PIL.Image
import pytest

import graphlift.v1 as tf

slim = tf.contrib.slim
PIXELS = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)


def record(data, kind, sides):
    example = tf.train.Example()
    features = example.features.feature
    features["image/encoded"].bytes_list.value.append(data)
    features["image/format"].bytes_list.value.append(kind)
    features["side"].float_list.value.extend(sides)
    return example.SerializeToString()


def test_items_come_in_order_through_a_prefetch_queue(tmp_path):
    png, handlers = io.BytesIO(), slim.tfexample_decoder
    PIL.Image.fromarray(PIXELS).save(png, "png")
    with tf.io.TFRecordWriter(str(tmp_path / "train-0")) as writer:
        writer.write(record(png.getvalue(), b"png", [0.5]))
        writer.write(record(PIXELS.tobytes(), b"raw", [1.0, 2.0]))
    text = tf.FixedLenFeature([], tf.string)
    decoder = handlers.TFExampleDecoder(
        {"image/encoded": text, "image/format": text}
        | dict.fromkeys(["side", "gone"], tf.VarLenFeature(tf.float32)),
        {
            "image": handlers.Image(shape=[2, 2, 3]),
            "boxes": handlers.BoundingBox(["side"] * 4),
            "sides": handlers.BackupHandler(handlers.Tensor("gone"), handlers.Tensor("side")),
        },
    )
    dataset = slim.dataset.Dataset(str(tmp_path / "train-*"), tf.TFRecordReader, decoder, 2, {})
    provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False, num_epochs=1)
    items = slim.prefetch_queue.prefetch_queue(
        provider.get(["image", "boxes", "sides"]), dynamic_pad=True
    ).dequeue()
    with tf.train.MonitoredSession() as session:
        results = [session.run(items), session.run(items)]
    for (image, boxes, sides), want in zip(results, ([0.5], [1.0, 2.0]), strict=True):
        np.testing.assert_array_equal(image, PIXELS)
        assert (boxes.tolist(), sides.tolist()) == ([[side] * 4 for side in want], want)


def test_a_pattern_that_matches_nothing_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"No data files found in .*missing-\*"):
        slim.parallel_reader.get_data_files([str(tmp_path / "missing-*")])
