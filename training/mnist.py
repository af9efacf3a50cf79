"""The MNIST reader of TensorFlow's tutorials. It reads local files, and downloads nothing."""

from __future__ import annotations

import gzip
import io
import math
import os
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from graphlift.formats import errors, files
from graphlift.frontend import dtypes
from graphlift.frontend.ops.random import get_seed

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_FILES = [f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]
_UNSIGNED_BYTES = 0x800
_CHUNK = 1 << 24


def _read_idx(f: BinaryIO, rank: int, name: str) -> np.ndarray:
    """The array of bytes in a gzipped IDX file."""
    try:
        with gzip.GzipFile(fileobj=f, mode="rb") as stream:
            magic, *sizes = (int.from_bytes(stream.read(4), "big") for _ in range(rank + 1))
            if magic != _UNSIGNED_BYTES + rank:
                raise ValueError(f"Invalid magic number {magic} in MNIST file: {name}")
            # Reading in chunks keeps a wrong header from allocating more than the file holds.
            data, count = bytearray(), math.prod(sizes)
            while len(data) <= count and (chunk := stream.read(_CHUNK)):
                data += chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise errors.DataLossError(None, None, f"{name} is not a whole gzip file: {error}") from None
    if len(data) != count:
        raise errors.DataLossError(None, None, f"{name} does not hold the {sizes} bytes that it declares")
    return np.frombuffer(data, np.uint8).reshape(sizes)


def extract_images(f: BinaryIO) -> np.ndarray:
    """The images in an open, gzipped IDX file, as uint8 of shape [count, height, width, 1]."""
    print("Extracting", f.name)
    return _read_idx(f, 3, f.name)[..., None]


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    """One float64 row for each label, with a 1 in its column."""
    return (labels_dense.reshape(-1, 1) == np.arange(num_classes)).astype(np.float64)


def extract_labels(f: BinaryIO, one_hot: bool = False, num_classes: int = 10) -> np.ndarray:
    """The labels in an open, gzipped IDX file."""
    print("Extracting", f.name)
    labels = _read_idx(f, 1, f.name)
    if one_hot and labels.max(initial=0) >= num_classes:
        raise ValueError(f"{f.name} has the label {labels.max()}, but there are {num_classes} classes")
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images and labels, served in batches. With float32, pixels are scaled to [0, 1].

    Shuffling uses NumPy's global generator, which `seed` or the graph's seed resets, as in TensorFlow.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        chosen = get_seed(seed)[seed is not None]
        if chosen is not None:
            np.random.seed(chosen)
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Invalid image dtype {dtype!r}, expected uint8 or float32")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images but {len(labels)} labels")
            if reshape:
                images = images.reshape(len(images), images.shape[1] * images.shape[2])
            if dtype is dtypes.float32:
                images = images.astype(np.float32) * np.float32(1 / 255)
        # Programs that subsample or relabel the data assign to these names.
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0
        self.one_hot = one_hot

    images = property(lambda self: self._images, doc="The images, in the order of this epoch.")
    labels = property(lambda self: self._labels, doc="The labels, in the order of this epoch.")
    num_examples = property(lambda self: self._num_examples, doc="The length of an epoch.")
    epochs_completed = property(lambda self: self._epochs_completed, doc="How often the data has run out.")

    def _start_epoch(self, shuffle: bool) -> None:
        self._index_in_epoch = 0
        if shuffle:
            order = np.random.permutation(self._num_examples)
            self._images, self._labels = self._images[order], self._labels[order]

    def _take(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """The next images and labels. A batch that ends an epoch is filled up from the following one."""
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if not self._epochs_completed and not self._index_in_epoch:
            self._start_epoch(shuffle)
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        tail = self._take(left)
        self._epochs_completed += 1
        self._start_epoch(shuffle)
        images, labels = map(np.concatenate, zip(tail, self._take(batch_size - left)))
        return images, labels


class Datasets(NamedTuple):
    """The three parts of a data set."""

    train: DataSet
    validation: DataSet
    test: DataSet


def _open(path: str) -> BinaryIO:
    stream = io.BytesIO(files.read_file_to_string(path, binary_mode=True))
    stream.name = path
    return stream


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """The four MNIST files in `train_dir`. `source_url` only serves the message if some are missing."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in Datasets._fields))
    paths = [os.path.join(train_dir, name) for name in _FILES]
    if missing := [name for name, path in zip(_FILES, paths) if not files.exists(path)]:
        raise errors.NotFoundError(
            None,
            None,
            f"The folder '{train_dir}' lacks {', '.join(missing)}. graphlift downloads nothing: "
            f"get the files from {source_url or DEFAULT_SOURCE_URL} and put them there.",
        )
    (images, labels), test = (
        (extract_images(_open(paths[i])), extract_labels(_open(paths[i + 1]), one_hot)) for i in (0, 2)
    )
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"Validation size should be between 0 and {len(images)}. Received: {validation_size}."
        )
    parts = [(images[rows], labels[rows]) for rows in (slice(validation_size, None), slice(validation_size))]
    return Datasets(*(DataSet(*part, False, one_hot, dtype, reshape, seed) for part in (*parts, test)))


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    """`read_data_sets` with its defaults."""
    return read_data_sets(train_dir)
