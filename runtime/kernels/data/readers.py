"""Kernels of the datasets that read one file, and of the op that writes one."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import numpy as np

from graphlift.formats import csv_records, errors, files, records
from graphlift.formats.compression import open_decompressed
from graphlift.formats.errors import OpError
from graphlift.formats.file_systems import as_path, os_errors
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import kept
from graphlift.runtime.kernels.data.iterators import each_element
from graphlift.runtime.kernels.data.recipes import Pass, Recipe, Stream, invalid, positive
from graphlift.runtime.kernels.parsing.decoding import csv_column, field_type
from graphlift.runtime.kernels.strings.text import read_number

_CHUNK = 1 << 16
_CSV_ROWS = 256


def _compression(operand: Array) -> str:
    return records.TFRecordOptions.get_compression_type_string(operand.item().decode(errors="replace"))


def _file(filename: Array, compression_type: Array, read: Callable[[BinaryIO, str], Stream]) -> Recipe:
    """What `read` yields for the open file. A file that cannot be read fails each further request too."""
    path, compression = as_path(filename.item()), _compression(compression_type)

    def items(run: Pass) -> Stream:
        try:
            with os_errors(path), open_decompressed(path, compression) as stream:
                yield from read(stream, path)
        except zlib.error as error:
            problem = f"{path} is damaged, or is not {compression}: {error}"
            yield from itertools.repeat(errors.DataLossError(None, None, problem))
        except OpError as error:
            yield from itertools.repeat(error)

    return Recipe(items)


@rule("TextLineDataset")
def text_lines(filename: Array, compression_type: Array) -> Recipe:
    def read(stream: BinaryIO, path: str) -> Stream:
        for line in stream:
            # TensorFlow drops every carriage return, also within a line, and keeps a byte order mark.
            if line := line.replace(b"\r", b""):
                yield (line.removesuffix(b"\n"),)

    return _file(filename, compression_type, read)


@rule("TFRecordDataset")
def tf_records(filename: Array, compression_type: Array) -> Recipe:
    path, compression = filename.item(), _compression(compression_type)

    def items(run: Pass) -> Stream:
        try:
            for block in records.read_blocks(path, compression):
                yield from zip(block)
        except errors.DataLossError as error:
            yield error  # The rest of this file is lost, but the next file is read.
        except OpError as error:
            yield from itertools.repeat(error)

    return Recipe(items)


@rule("FixedLengthRecordDataset")
def fixed_length_records(
    filename: Array, compression_type: Array, record_bytes: Array, header_bytes: Array, footer_bytes: Array
) -> Recipe:
    length, header, footer = positive(record_bytes, "`record_bytes`"), int(header_bytes), int(footer_bytes)
    if header < 0 or footer < 0:
        raise ValueError("`header_bytes` and `footer_bytes` must be >= 0")

    def read(stream: BinaryIO, path: str) -> Stream:
        if not compression_type.item():
            body = files.stat(path).length - header - footer
            if body < 0 or body % length:
                raise invalid(
                    f"Excluding the header ({header} bytes) and footer ({footer} bytes), "
                    f'input file "{path}" has body length {body} bytes, '
                    f"which is not an exact multiple of the record length ({length} bytes)."
                )
        held, start = bytearray(), header
        while chunk := stream.read(_CHUNK):
            held += chunk
            while start + length + footer <= len(held):
                yield (bytes(held[start : start + length]),)
                start += length
            done = min(start, len(held))
            del held[:done]
            start -= done
        if len(held) - start != footer:
            yield errors.DataLossError(None, None, f"{path} ends within a record of {length} bytes")

    return _file(filename, compression_type, read)


def _some(rows: Stream) -> tuple[list[Any], Exception | None]:
    """The next rows, and what went wrong after them."""
    block: list[Any] = []
    try:
        block.extend(itertools.islice(rows, _CSV_ROWS))
    except (OSError, zlib.error, OpError) as error:
        return block, error
    return block, None


def _field_reader(index: int, dtype: DType, default: Array, na_value: bytes) -> Callable[[bytes], Array]:
    if default.size > 1:
        raise ValueError(f"There should only be 1 default per field but field {index} has {default.size}")
    default = default.reshape(()).copy() if default.size else default

    def read(field: bytes) -> Array:
        if not field or field == na_value:
            if not default.size:
                raise ValueError(f"Field {index} is required but missing in record!")
            return default
        if dtype is dtypes.string:
            return np.array(field, object)
        try:
            return np.array(read_number(field, dtype), dtype.numpy)
        except ValueError:
            raise ValueError(
                f"Field {index} in record is not a valid {field_type(dtype)}: {field!r}"
            ) from None

    return read


@rule("CSVDataset")
def csv_rows(
    filename: Array,
    compression_type: Array,
    header: Array,
    field_delim: Array,
    use_quote_delim: Array,
    na_value: Array,
    defaults: list[Array],
    *,
    output_types: Sequence[DType],
    select_cols: Sequence[int],
) -> Recipe:
    if len(field_delim.item()) != 1:
        raise ValueError("field_delim should be only 1 char")
    if select_cols and len(select_cols) != len(defaults):
        raise ValueError("select_cols should match output size")
    if any(a >= b for a, b in itertools.pairwise([-1, *select_cols])):
        raise ValueError("select_cols should be non-negative and strictly increasing indices")
    readers = [_field_reader(i, *pair, na_value.item()) for i, pair in enumerate(zip(output_types, defaults))]

    defaults, absent = list(map(kept, defaults)), na_value.item()

    def selected(fields: Any) -> list[bytes]:
        if isinstance(fields, ValueError):
            raise fields
        if select_cols:
            fields = [fields[index] for index in select_cols if index < len(fields)]
        if len(fields) != len(readers):
            found = "more" if len(fields) > len(readers) else len(fields)
            raise ValueError(f"Expect {len(readers)} fields but have {found} in record")
        return fields

    def convert(number: int, fields: Any, path: str) -> Any:
        try:
            with np.errstate(over="ignore"):
                return [read(field) for read, field in zip(readers, selected(fields))]
        except ValueError as error:
            return invalid(f"{error} (record {number} of {path})")

    def read(stream: BinaryIO, path: str) -> Stream:
        rows = enumerate(csv_records.read_records(stream, field_delim.item(), bool(use_quote_delim)), 1)
        if header and not isinstance(next(rows, (0, None))[1], list):
            yield invalid(f"Can't read header of file {path}")
        while True:
            block, failure = _some(rows)
            try:
                found = zip(zip(*[selected(fields) for _, fields in block]), output_types, defaults)
                yield from zip(*[csv_column(f, i, t, d, absent) for i, (f, t, d) in enumerate(found)])
            except ValueError:
                yield from (convert(number, fields, path) for number, fields in block)
            if failure:
                raise failure
            if len(block) < _CSV_ROWS:
                return

    return _file(filename, compression_type, read)


@rule("DatasetToTFRecord")
def write_records(dataset: Recipe, filename: Array, compression_type: Array) -> None:
    with records.TFRecordWriter(filename.item(), _compression(compression_type)) as writer:
        for (record,) in each_element(dataset):
            writer.write(record.item())
