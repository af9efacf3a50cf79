"""Datasets of the records in files. Every `buffer_size` here is a hint with no effect on results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.data import nest, ops, specs
from graphlift.frontend.data.dataset import Dataset, as_int64
from graphlift.frontend.data.specs import TensorSpec
from graphlift.frontend.graph.convert import constant_value, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.strings.files import matching_files

_STRING = TensorSpec([], dtypes.string)
_COLUMN_TYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string)


def _as_names(filenames: Any) -> Dataset:
    if not isinstance(filenames, Dataset):
        names = convert_to_tensor(filenames, dtypes.string, "filenames")
        return Dataset.from_tensor_slices(reshape(names, [-1], "flat_filenames"))
    if not specs.are_compatible(filenames.element_spec, _STRING):
        raise TypeError("`filenames` must be a `tf.data.Dataset` of scalar `tf.string` elements.")
    return filenames


class _FileDataset(Dataset):
    """The records of each file in turn, or of `num_parallel_reads` files at a time, one from each."""

    def _read(
        self,
        reader: Callable[..., Tensor],
        filenames: Any,
        compression_type: TensorLike,
        num_parallel_reads: TensorLike,
        *settings: Any,
        spec: Any = _STRING,
        **attrs: Any,
    ) -> None:
        def one_file(name: Tensor) -> Dataset:
            compression = "" if compression_type is None else compression_type
            return Dataset(reader(name, compression, *settings, **attrs), spec)

        names = _as_names(filenames)
        whole = (
            names.flat_map(one_file)
            if num_parallel_reads is None
            else names.interleave(one_file, num_parallel_reads, 1, num_parallel_reads)
        )
        super().__init__(whole._variant_tensor, spec, [names])


class _StringDataset(_FileDataset):
    """Files whose format needs no settings."""

    _reader: Callable[..., Tensor]

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        self._read(self._reader, filenames, compression_type, num_parallel_reads)


class TextLineDataset(_StringDataset):
    """The lines of text files, as bytes, without line feeds and carriage returns."""

    _reader = ops.TextLine


class TFRecordDataset(_StringDataset):
    """The records of TFRecord files."""

    _reader = ops.TFRecord


class FixedLengthRecordDataset(_FileDataset):
    """The pieces of `record_bytes` bytes that lie between each file's header and footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: TensorLike,
        header_bytes: TensorLike = None,
        footer_bytes: TensorLike = None,
        buffer_size: TensorLike = None,
        compression_type: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        margins = as_int64(header_bytes, "header_bytes", 0), as_int64(footer_bytes, "footer_bytes", 0)
        length = as_int64(record_bytes, "record_bytes")
        self._read(ops.FixedLengthRecord, filenames, compression_type, num_parallel_reads, length, *margins)


class CsvDataset(_FileDataset):
    """The rows of CSV files, as tuples of scalars.

    Each of `record_defaults` is the value of an empty field, or only a dtype if the column is required.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        header: TensorLike = False,
        field_delim: TensorLike = ",",
        use_quote_delim: TensorLike = True,
        na_value: TensorLike = "",
        select_cols: Sequence[int] | None = None,
    ) -> None:
        defaults = [
            convert_to_tensor(np.zeros(0, x.numpy), x)
            if isinstance(x, dtypes.DType)
            else convert_to_tensor(x)
            for x in record_defaults
        ]
        if any(x.dtype.base_dtype not in _COLUMN_TYPES for x in defaults):
            raise TypeError(f"Each default must be of one of the types {_COLUMN_TYPES}")
        if (rank := max((x.shape.rank or 0 for x in defaults), default=0)) > 1:
            raise ValueError(f"Shape must be at most rank 1 but is rank {rank}, in `record_defaults`")
        if any((x.shape.num_elements() or 0) > 1 for x in defaults):
            raise ValueError("Shape of a default must be a length-0 or length-1 vector, or a scalar")
        spec = tuple(TensorSpec([], x.dtype.base_dtype) for x in defaults)
        settings = header, field_delim, use_quote_delim, na_value, defaults
        columns = () if select_cols is None else constant_value(select_cols)
        if columns is None:
            raise NotImplementedError("graphlift needs the value of `select_cols` while building")
        self._read(ops.CSV, filenames, compression_type, None, *settings, spec=spec, select_cols=columns)


class SqlDataset(Dataset):
    """The rows of a query, as tuples of scalars. The one driver is "sqlite", and the file is only read."""

    def __init__(
        self, driver_name: TensorLike, data_source_name: TensorLike, query: TensorLike, output_types: Any
    ) -> None:
        spec = nest.map_structure(lambda dtype: TensorSpec([], dtype), output_types)
        super().__init__(
            ops.Sql(driver_name, data_source_name, query, output_types=nest.flatten(output_types)), spec
        )


def MatchingFilesDataset(patterns: TensorLike) -> Dataset:
    """The names of the files that match each pattern in turn."""
    return _as_names(patterns).flat_map(lambda pattern: Dataset.from_tensor_slices(matching_files(pattern)))


class TFRecordWriter:
    """Writes a dataset of strings to a TFRecord file."""

    def __init__(self, filename: TensorLike, compression_type: TensorLike = None) -> None:
        self._filename, self._compression = filename, "" if compression_type is None else compression_type

    def write(self, dataset: Dataset) -> Any:
        """The op that writes the file."""
        if not specs.are_compatible(specs.get_structure(dataset), _STRING):
            raise TypeError(f"`dataset` must produce scalar `tf.string` tensors, not {dataset.element_spec}")
        return ops.ToTFRecord(dataset._variant_tensor, self._filename, self._compression)
