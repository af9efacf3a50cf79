"""Whole pipelines from a pattern of files to batches of named features.

Counts of parser threads and sloppy ordering are hints with no effect on results.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.formats import csv_records, files
from graphlift.formats.compression import open_decompressed
from graphlift.formats.records import TFRecordOptions
from graphlift.frontend import dtypes
from graphlift.frontend.data import transformations
from graphlift.frontend.data.dataset import Dataset
from graphlift.frontend.data.readers import CsvDataset, TFRecordDataset
from graphlift.frontend.data.transformations import Transformation
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.ops.array.slicing import unstack
from graphlift.frontend.ops.parsing.examples import parse_example
from graphlift.frontend.ops.readers import ReaderBase

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_COLUMN_TYPES: list[tuple[dtypes.DType, Callable[[bytes], bool]]] = [
    (dtypes.int32, lambda text: -(2**31) <= int(text) < 2**31),
    (dtypes.int64, lambda text: -(2**63) <= int(text) < 2**63),
    (dtypes.float32, lambda text: abs(float(text)) <= _FLOAT32_MAX),
    (dtypes.float64, lambda text: math.isfinite(float(text))),
]


def _matching(file_pattern: Any) -> list[str]:
    names = files.glob(file_pattern)
    if not names:
        raise ValueError(f"No files match {file_pattern}.")
    return names


def _batches(
    names: Dataset,
    read: Callable[..., Dataset],
    cycle_length: int | None,
    shuffling: tuple[int, Any] | None,
    num_epochs: int | None,
    batch_size: int,
    drop_remainder: bool = False,
) -> Dataset:
    records = names.interleave(read, cycle_length or 1, 1, cycle_length)
    records = records.shuffle(*shuffling) if shuffling else records
    return records.repeat(num_epochs).batch(batch_size, drop_remainder or num_epochs is None)


def _with_label(features: Any, name: str | None) -> Any:
    return features if name is None else (features, features.pop(name))


def _inferred_default(fields: Sequence[bytes]) -> Any:
    """Zero in the narrowest type that holds all the fields; the empty string if no number does."""
    for dtype, fits in _COLUMN_TYPES if fields else ():
        try:
            if all(map(fits, fields)):
                return constant([0], dtype)
        except ValueError:
            continue
    return constant([""])


def _selected(columns: Sequence[Any], names: Sequence[str]) -> list[int]:
    for column in columns:
        if column not in (range(len(names)) if isinstance(column, int) else names):
            raise ValueError(f"Value {column!r} in select_columns is not one of the columns {names}.")
    indices = sorted({column if isinstance(column, int) else names.index(column) for column in columns})
    if len(indices) != len(columns):
        raise ValueError("select_columns contains duplicate columns")
    return indices


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Batches of the columns of CSV files, by name. Names and types not given come from the files."""
    paths = _matching(file_pattern)

    def rows(path: str, start: int, stop: int | None = None) -> Iterator[list[bytes]]:
        with open_decompressed(path, compression_type or "") as stream:
            found = csv_records.read_records(stream, field_delim.encode(), use_quote_delim)
            for number, row in itertools.islice(enumerate(found, 1), start, stop):
                if isinstance(row, ValueError):
                    raise ValueError(f"{row} (record {number} of {path})")
                yield row

    if column_names is None:
        headers = {tuple(next(rows(path, 0, 1), ())) for path in paths} if header else set()
        if len(headers) != 1 or () in headers:
            raise ValueError("Without `column_names`, all files must start with the same header line.")
        column_names = [name.decode() for name in headers.pop()]
    if len(set(column_names)) != len(column_names):
        raise ValueError("Cannot have duplicate column names.")
    chosen = None if select_columns is None else _selected(select_columns, column_names)
    indices = chosen or range(len(column_names))
    names = [column_names[index] for index in indices]
    if label_name is not None and label_name not in names:
        raise ValueError("`label_name` provided must be one of the columns.")
    if column_defaults is None:
        sample = list(
            itertools.islice((r for path in paths for r in rows(path, int(header))), num_rows_for_inference)
        )
        if any(len(row) != len(column_names) for row in sample):
            raise ValueError(f"Problem inferring types: a CSV row does not have {len(column_names)} fields.")
        absent = b"", na_value.encode()
        column_defaults = [
            _inferred_default([row[i] for row in sample if row[i] not in absent]) for i in indices
        ]
    if len(column_defaults) != len(names):
        raise ValueError(f"There are {len(column_defaults)} `column_defaults` for the columns {names}.")

    def read(path: Any) -> Dataset:
        dataset = CsvDataset(
            path,
            column_defaults,
            compression_type,
            None,
            header,
            field_delim,
            use_quote_delim,
            na_value,
            chosen,
        )
        return dataset.apply(transformations.ignore_errors()) if ignore_errors else dataset

    listed = Dataset.from_tensor_slices(paths)
    listed = listed.shuffle(len(paths), shuffle_seed) if shuffle else listed
    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    batches = _batches(listed, read, num_parallel_reads, shuffling, num_epochs, batch_size)
    named = batches.map(
        lambda *columns: _with_label(collections.OrderedDict(zip(names, columns)), label_name)
    )
    return named.prefetch(prefetch_buffer_size)


def parse_example_dataset(features: dict[str, Any], num_parallel_calls: Any = 1) -> Transformation:
    """Parse each batch of serialized Examples into a dictionary of features."""
    if features is None:
        raise ValueError("Missing: features was None.")
    return lambda dataset: dataset.map(lambda serialized: parse_example(serialized, features))


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: int,
    features: dict[str, Any],
    reader: Callable[..., Dataset] = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of the features of the Examples in files."""
    if ReaderBase in getattr(reader, "__mro__", ()):
        raise TypeError(
            "The `reader` argument must return a `Dataset` object. "
            "`tf.ReaderBase` subclasses are not supported."
        )
    if label_key is not None and label_key not in features:
        raise ValueError(f"The `label_key` provided ({label_key!r}) must be one of the `features` keys.")

    def read(path: Any) -> Dataset:
        records = reader(path, *(reader_args or ()))
        return records.map(lambda key, value: value) if type(records.element_spec) is tuple else records

    listed = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    batches = _batches(listed, read, reader_num_threads, shuffling, num_epochs, batch_size, drop_final_batch)
    parsed = batches.map(lambda serialized: _with_label(parse_example(serialized, features), label_key))
    return parsed.prefetch(prefetch_buffer_size)


def make_tf_record_dataset(
    file_pattern: Any,
    batch_size: int,
    parser_fn: Callable[..., Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int | None = None,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    num_parallel_parser_calls: int | None = None,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of the records of TFRecord files, or of what `parser_fn` makes of each."""

    def read(path: Any) -> Dataset:
        return TFRecordDataset(path).map(parser_fn) if parser_fn else TFRecordDataset(path)

    listed = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    shuffling = (shuffle_buffer_size or 10000, shuffle_seed) if shuffle else None
    batches = _batches(
        listed, read, num_parallel_reads or 24, shuffling, num_epochs, batch_size, drop_final_batch
    )
    return batches.prefetch(prefetch_buffer_size)


class RecordInput:
    """Shuffled batches of the records of TFRecord files, epoch after epoch.

    `shift_ratio` is a hint, as the files come in a new random order in each epoch.
    """

    def __init__(
        self,
        file_pattern: str,
        batch_size: int = 1,
        buffer_size: int = 1,
        parallelism: int = 1,
        shift_ratio: float = 0,
        seed: int = 0,
        name: str | None = None,
        batches: int | None = None,
        compression_type: Any = None,
    ) -> None:
        self._name, self._batches = name, batches
        compression = TFRecordOptions.get_compression_type_string(compression_type)
        listed = Dataset.list_files(file_pattern, seed=seed or None)
        shuffling, size = (buffer_size, seed or None), batch_size * (batches or 1)
        self._dataset = _batches(
            listed, lambda path: TFRecordDataset(path, compression), parallelism, shuffling, None, size
        )

    def get_yield_op(self) -> Any:
        """A vector of records; or, given `batches`, that many lists of scalars."""
        records = self._dataset.make_one_shot_iterator().get_next(self._name)
        if self._batches is None:
            return records
        scalars = unstack(records)
        return [scalars[first :: self._batches] for first in range(self._batches)]
