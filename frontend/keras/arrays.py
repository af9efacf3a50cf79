"""Keras's functions on NumPy arrays and lists."""

from __future__ import annotations

from typing import Any

import numpy as np


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> np.ndarray:
    """One-hot rows for an array of classes. A last axis of size 1 is dropped first."""
    classes = np.asarray(y, int)
    classes = classes[..., 0] if classes.ndim > 1 and classes.shape[-1] == 1 else classes
    rows = np.zeros((*classes.shape, num_classes or classes.max() + 1), dtype)
    np.put_along_axis(rows, classes[..., None], 1, -1)
    return rows


def normalize(x: Any, axis: int = -1, order: Any = 2) -> np.ndarray:
    """`x` with a norm of 1 along `axis`. Zeros stay."""
    norms = np.atleast_1d(np.linalg.norm(x, order, axis))
    return x / np.expand_dims(np.where(norms == 0, 1, norms), axis)


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """Sequences as the rows of one array, each filled or cut at its start ("pre") or its end ("post")."""
    for role, side in (("Padding", padding), ("Truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f'{role} type "{side}" not understood')
    if not hasattr(sequences, "__len__") or not all(hasattr(row, "__len__") for row in sequences):
        raise ValueError("`sequences` must be a list of iterables.")
    if isinstance(value, str) and np.dtype(dtype).kind not in "OUS":
        raise ValueError(f"`dtype` {dtype} is not compatible with a string `value`. Set `dtype=object`.")
    width = max(map(len, sequences), default=0) if maxlen is None else maxlen
    each = next((np.shape(row)[1:] for row in sequences if len(row)), ())
    padded = np.full((len(sequences), width, *each), value, dtype)
    for index, row in enumerate(sequences):
        if count := min(len(row), width):
            kept = np.asarray(row[-count:] if truncating == "pre" else row[:count], dtype)
            if kept.shape[1:] != each:
                raise ValueError(
                    f"Shape of sample {kept.shape[1:]} at position {index} is different from {each}"
                )
            padded[index, slice(-count, None) if padding == "pre" else slice(count)] = kept
    return padded


def get_test_data(
    train_samples: int, test_samples: int, input_shape: Any, num_classes: int, random_seed: int | None = None
) -> tuple[Any, Any]:
    """Two sets of (examples, classes), in which each class is a cloud around a point of its own."""
    draws = np.random.default_rng(random_seed)
    centres = draws.uniform(0, 2 * num_classes, (num_classes, *input_shape))
    classes = [draws.integers(num_classes, size=count) for count in (train_samples, test_samples)]
    train, test = ((draws.normal(centres[y]).astype(np.float32), y) for y in classes)
    return train, test
