"""The tutorials' MNIST reader."""

import gzip

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.checking import ints

read_data_sets = tf.examples.tutorials.mnist.input_data.read_data_sets
IMAGES, LABELS = ints(256, 6, 2, 3, dtype=np.uint8), np.arange(6, dtype=np.uint8)


def idx(array):
    return np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes() + array.tobytes()


@pytest.fixture
def folder(tmp_path):
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES), mtime=0))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS), mtime=0))
    return tmp_path


def test_files_are_split_scaled_and_flattened(folder):
    data = read_data_sets(folder, one_hot=True, validation_size=2)
    assert [part.num_examples for part in data] == [4, 2, 6]
    np.testing.assert_allclose(data.train.images, IMAGES[2:].reshape(4, 6) / 255, rtol=1e-6)
    np.testing.assert_array_equal(data.validation.labels, np.eye(10)[:2])


def test_seeded_batches_come_in_tensorflows_order():
    data = tf.contrib.learn.datasets.mnist.DataSet(
        IMAGES[:5], LABELS[:5], dtype=tf.uint8, reshape=False, seed=3
    )
    batches = [data.next_batch(2) for _ in range(6)]
    assert [labels.tolist() for _, labels in batches] == [[3, 4], [1, 0], [2, 1], [4, 0], [2, 3], [1, 3]]
    assert all((images == IMAGES[labels]).all() for images, labels in batches)
    assert data.epochs_completed == 2


def test_missing_files_are_named(folder):
    (folder / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(tf.errors.NotFoundError) as caught:
        read_data_sets(folder)
    assert f"'{folder}' lacks t10k-labels-idx1-ubyte.gz." in str(caught.value)


@pytest.mark.parametrize(
    "content", [b"<html>", gzip.compress(idx(IMAGES), mtime=0)[:-9], gzip.compress(idx(IMAGES)[:-1], mtime=0)]
)
def test_damaged_files_are_named(folder, content):
    (folder / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(tf.errors.DataLossError, match="train-images"):
        read_data_sets(folder)
