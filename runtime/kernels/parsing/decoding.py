"""Kernels that decode CSV lines, raw bytes, compressed bytes and serialized tensors."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from graphlift.formats import errors, tensor_proto
from graphlift.formats.compression import WINDOW_BITS
from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.strings.text import to_number

_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')


def _fields(record: bytes, delimiter: bytes, quotes: bool, most: int | None) -> list[bytes]:
    """The fields of one record. What follows the first `most` is not looked at."""
    if not record:
        return []
    if not (b"\n" in record or b"\r" in record or (quotes and b'"' in record)):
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


def _column(fields: Array, index: int, dtype: DType, default: Array, na_value: bytes) -> Array:
    missing = np.fromiter((field in (b"", na_value) for field in fields), bool, len(fields))
    column = np.empty(len(fields), dtype.numpy)
    if missing.any():
        if not default.size:
            raise ValueError(f"Field {index} is required but missing in record {missing.argmax()}!")
        column[missing] = default.reshape(1)
    given = fields[~missing]
    try:
        column[~missing] = given if dtype is dtypes.string else to_number(given, out_type=dtype)
    except ValueError:
        for row in np.flatnonzero(~missing):
            try:
                to_number(fields[row, ...], out_type=dtype)
            except ValueError:
                text = fields[row].decode(errors="replace")
                raise ValueError(
                    f"Field {index} in record {row} is not a valid {dtype.name}: {text}"
                ) from None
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
    table = np.empty((records.size, len(defaults)), object)
    for row, record in enumerate(records.flat):
        fields = _fields(record, delimiter, use_quote_delim, select_cols[-1] + 1 if select_cols else None)
        if select_cols:
            fields = [fields[index] for index in select_cols if index < len(fields)]
        if len(fields) != len(defaults):
            raise ValueError(f"Expect {len(defaults)} fields but have {len(fields)} in record {row}")
        table[row] = fields
    return [
        _column(table[:, index], index, dtype, default, absent).reshape(records.shape)
        for index, (dtype, default) in enumerate(zip(OUT_TYPE, defaults))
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
