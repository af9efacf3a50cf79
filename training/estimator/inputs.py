"""Input functions over NumPy arrays and pandas frames. The data stays out of the graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, logs, nest
from graphlift.frontend.data.dataset import Dataset
from graphlift.frontend.data.iterators import make_one_shot_iterator
from graphlift.frontend.ops.random import get_seed


def _row_batches(rows: int, size: int, epochs: int | None, random: Any) -> Iterator[np.ndarray]:
    """The row numbers of each batch. Batches run on across epochs, so that only the last can be short."""
    left = np.zeros(0, int)
    for _ in itertools.count() if epochs is None else range(epochs):
        left = np.concatenate([left, random.permutation(rows) if random else np.arange(rows)])
        while len(left) >= size:
            yield left[:size]
            left = left[size:]
    if len(left):
        yield left


def _input_fn(
    arrays: Callable[[], Any], batch_size: int, num_epochs: int | None, shuffle: Any, num_threads: int
) -> Callable[[], Any]:
    if not isinstance(shuffle, bool):
        raise ValueError(f"shuffle must be provided and explicitly set as boolean; got {shuffle}")
    if batch_size <= 0:
        raise ValueError(f"batch_size must be positive; got {batch_size}")
    calls = itertools.count()

    def input_fn() -> Any:
        data = arrays()
        columns = nest.flatten(data)
        if len({len(column) for column in columns}) > 1:
            raise ValueError(
                "Length of tensors in x and y is mismatched. The shapes are "
                f"{nest.map_structure(lambda column: str(column.shape), data)}"
            )
        rows, epochs = len(columns[0]), num_epochs
        if not rows and epochs is None:
            raise ValueError("x has no rows, so it cannot be repeated without end.")
        if epochs is not None and num_threads > 1:
            epochs *= num_threads
            logs.warning("num_epochs counts for each of num_threads, so there will be %d epochs.", epochs)
        # A seeded program that trains a few steps at a time must not see the same rows each time.
        seeds = [*get_seed(None), next(calls)]

        def batches() -> Iterator[tuple[Any, ...]]:
            random = np.random.default_rng(None if None in seeds else seeds) if shuffle else None
            for chosen in _row_batches(rows, batch_size, epochs, random):
                yield tuple(column[chosen] for column in columns)

        types = tuple(dtypes.string if x.dtype.kind in "OSU" else dtypes.as_dtype(x.dtype) for x in columns)
        shapes = tuple([batch_size if epochs is None else None, *x.shape[1:]] for x in columns)
        tensors = make_one_shot_iterator(Dataset.from_generator(batches, types, shapes)).get_next()
        return nest.pack_sequence_as(data, list(tensors))

    return input_fn


def _named_arrays(name: str, given: Any) -> Any:
    if isinstance(given, dict):
        if not given:
            raise ValueError(f"{name} cannot be an empty dict")
        return {key: np.asarray(value) for key, value in given.items()}
    if not hasattr(given, "shape"):
        raise TypeError(f"{name} must be a dict or array; got {type(given).__name__}")
    return np.asarray(given)


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Any]:
    """An input function for batches of `x` and `y`, each an array or a dictionary of arrays.

    Shuffling permutes each whole epoch, so `queue_capacity` is a hint.
    """

    def arrays() -> Any:
        if isinstance(x, dict) and isinstance(y, dict) and (both := x.keys() & y.keys()):
            raise ValueError(f"{len(both)} duplicate keys are found in both x and y: {both}")
        return _named_arrays("x", x) if y is None else (_named_arrays("x", x), _named_arrays("y", y))

    return _input_fn(arrays, batch_size, num_epochs, shuffle, num_threads)


def _frame_arrays(frame: Any) -> Any:
    if hasattr(frame, "columns"):
        return {name: _frame_arrays(frame[name]) for name in frame.columns}
    values = frame.to_numpy(copy=True)
    if values.dtype.kind == "O" and not all(isinstance(value, str | bytes) for value in values):
        raise TypeError(f"The column {frame.name!r} holds missing values or objects. Fill or convert them.")
    return values


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int | None = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Any]:
    """As `numpy_input_fn`, for a DataFrame `x`, and a Series or DataFrame `y` with the same index."""
    if not hasattr(x, "columns"):
        raise TypeError(f"x must be a pandas DataFrame; got {type(x).__name__}")
    if not isinstance(target_column, str):
        raise TypeError("target_column must be a string type")
    if y is not None:
        if target_column in x:
            raise ValueError(
                f"Cannot use name {target_column} for target column: x has a column of that name."
            )
        if not np.array_equal(x.index, y.index):
            raise ValueError(
                f"Index for x and y are mismatched.\nIndex for x: {x.index}\nIndex for y: {y.index}"
            )
    data = _frame_arrays(x) if y is None else (_frame_arrays(x), _frame_arrays(y))
    return _input_fn(lambda: data, batch_size, num_epochs, shuffle, num_threads)
