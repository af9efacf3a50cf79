"""Kernels that decode CSV lines, raw bytes, compressed bytes and serialized tensors."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from graphlift.formats import errors, tensor_proto
from graphlift.formats.compression import WINDOW_BITS
from graphlift.formats.protos import Example
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.strings.text import to_number

_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')
_SURELY_SHORT = 30
_LF, _CR, _QUOTE = b'\n\r"'


def _fields(record: bytes, delimiter: bytes, quotes: bool, most: int | None) -> list[bytes]:
    """The fields of one record. What follows the first `most` is not looked at."""
    if not record:
        return []
    if not (_LF in record or _CR in record or (quotes and _QUOTE in record)):
        return record.split(delimiter)[:most]
    fields: list[bytes] = []
    start = 0
    while start <= len(record) and len(fields) != most:
        if quotes and record.startswith(b'"', start):
            match = _QUOTED.match(record, start)
            if match is None:
                raise ValueError("Quoted field has to end with quote followed by delim or end")
            field, end = match[1].replace(b'""', b'"'), match.end()
            if record[end : end + 1] not in (b"", delimiter):
                raise ValueError("Quote inside a string has to be escaped by another quote")
        else:
            end = record.find(delimiter, start) % (len(record) + 1)
            field = record[start:end]
            if b"\n" in field or b"\r" in field or (quotes and b'"' in field):
                raise ValueError("Unquoted fields cannot have quotes/CRLFs inside")
        fields.append(field)
        start = end + 1
    return fields


def _numbers(fields: Sequence[bytes], dtype: DType) -> Array:
    """Python reads numbers as TensorFlow does, as long as they are short and made of the usual characters."""
    usual, kind = (b" -0123456789", int) if dtype.is_integer else (b" -+.eE0123456789", float)
    if b"".join(fields).translate(None, usual) or max(map(len, fields), default=0) > _SURELY_SHORT:
        return to_number(np.array(fields, object), out_type=dtype)
    with np.errstate(over="ignore"):
        return np.array(list(map(kind, fields)), dtype.numpy)


def field_type(dtype: DType) -> str:
    """A dtype as errors about CSV fields name it."""
    return tensor_proto.dtype_name(int(dtype)).removeprefix("DT_").lower()


def csv_column(fields: Sequence[bytes], index: int, dtype: DType, default: Array, na_value: bytes) -> Array:
    """The values of field `index` of some records."""
    column = np.empty(len(fields), dtype.numpy)
    rows: Any = slice(None)
    given = fields
    if b"" in fields or (na_value and na_value in fields):
        rows = [row for row, field in enumerate(fields) if field and field != na_value]
        if not default.size:
            row = next(row for row, field in enumerate(fields) if field in (b"", na_value))
            raise ValueError(f"Field {index} is required but missing in record {row}!")
        column[:], given = default.reshape(1), [fields[row] for row in rows]
    try:
        column[rows] = np.array(given, object) if dtype is dtypes.string else _numbers(given, dtype)
    except (ValueError, OverflowError):
        for row in np.arange(len(fields))[rows]:
            try:
                to_number(np.array(fields[row], object), out_type=dtype)
            except ValueError:
                text = fields[row].decode(errors="replace")
                raise ValueError(
                    f"Field {index} in record {row} is not a valid {field_type(dtype)}: {text}"
                ) from None
        raise
    return column


@rule("DecodeCSV")
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    OUT_TYPE: Sequence[DType],
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: Sequence[int],
) -> list[Array]:
    delimiter, absent = (text.encode(errors="surrogateescape") for text in (field_delim, na_value))
    if len(delimiter) != 1:
        raise ValueError("field_delim should be only 1 char")
    table = []
    for row, record in enumerate(records.flat):
        fields = _fields(record, delimiter, use_quote_delim, select_cols[-1] + 1 if select_cols else None)
        if select_cols:
            fields = [fields[index] for index in select_cols if index < len(fields)]
        if len(fields) != len(defaults):
            raise ValueError(f"Expect {len(defaults)} fields but have {len(fields)} in record {row}")
        table.append(fields)
    columns = zip(*table) if table else [()] * len(defaults)
    return [
        csv_column(fields, index, dtype, default, absent).reshape(records.shape)
        for index, (fields, dtype, default) in enumerate(zip(columns, OUT_TYPE, defaults))
    ]


@rule("DecodeRaw")
def decode_raw(strings: Array, *, out_type: DType, little_endian: bool) -> Array:
    parts, stored = strings.ravel().tolist(), np.dtype(out_type.numpy)
    length = len(parts[0]) if parts else 0
    for index, part in enumerate(parts):
        if len(part) != length:
            raise ValueError(
                "DecodeRaw requires input strings to all be the same size, "
                f"but element {index} has size {len(part)} != {length}"
            )
    if length % stored.itemsize:
        raise ValueError(
            f"Input to DecodeRaw has length {length} that is not a multiple of {stored.itemsize}, "
            f"the size of {out_type.name}"
        )
    items = np.frombuffer(b"".join(parts), np.uint8).reshape(-1, stored.itemsize)
    # TensorFlow reverses whole items, which also swaps the two parts of a complex number.
    items = items if little_endian else items[:, ::-1].copy()
    numbers = items != 0 if stored.kind == "b" else items.view(stored)
    return numbers.reshape(*strings.shape, length // stored.itemsize)


@rule("DecodePaddedRaw")
def decode_padded_raw(strings: Array, length: Array, *, out_type: DType, little_endian: bool) -> Array:
    size, width = int(length), np.dtype(out_type.numpy).itemsize
    if size <= 0 or size % width:
        raise ValueError(
            f"fixed_length ({size}) must be a positive multiple of the size of out_type ({width})"
        )
    fitted = np.array([string[:size].ljust(size, b"\0") for string in strings.flat], object)
    numbers = decode_raw(fitted, out_type=out_type, little_endian=little_endian)
    return numbers.reshape(*strings.shape, size // width)


@rule("DecodeJSONExample")
def decode_json_example(texts: Array) -> Array:
    try:
        messages = [json_format.Parse(text, Example()) for text in texts.flat]
    except json_format.ParseError as error:
        raise ValueError(f"Error while parsing JSON: {error}") from None
    return np.array([message.SerializeToString() for message in messages], object).reshape(texts.shape)


@rule("DecodeCompressed")
def decode_compressed(strings: Array, *, compression_type: str) -> Array:
    if not compression_type:
        return strings
    try:
        plain = [zlib.decompress(string, WINDOW_BITS[compression_type]) for string in strings.flat]
    except zlib.error as error:
        raise errors.DataLossError(None, None, f"The data is not valid {compression_type}: {error}") from None
    return np.array(plain, object).reshape(strings.shape)


@rule("ParseTensor")
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    try:
        proto = TensorProto.FromString(serialized.item())
    except DecodeError:
        raise ValueError("Could not parse `serialized` as TensorProto") from None
    if proto.dtype != out_type.as_datatype_enum:
        found = tensor_proto.dtype_name(proto.dtype)
        raise ValueError(f"Type mismatch between parsed tensor ({found}) and dtype ({out_type.name})")
    return tensor_proto.from_tensor_proto(proto)


@rule("SerializeTensor")
def serialize_tensor(tensor: Array) -> bytes:
    proto = tensor_proto.to_tensor_proto(tensor)
    if tensor.size == 1 and tensor.dtype != object:  # This op packs even a single number.
        proto = TensorProto(
            dtype=proto.dtype, tensor_shape=proto.tensor_shape, tensor_content=tensor.tobytes()
        )
    return proto.SerializeToString()
