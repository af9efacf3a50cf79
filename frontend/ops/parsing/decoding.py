"""Ops that decode CSV lines, raw bytes, compressed bytes and serialized tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike


def _csv_shape(records: Operand, defaults: list[Operand]) -> list[Shape]:
    for index, default in enumerate(defaults):
        if (default.rank or 0) > 1:
            raise ValueError(f"Shape must be at most rank 1 but is rank {default.rank}; see field {index}")
        if (default.size or 0) > 1:
            raise ValueError(
                f"Shape of a default must be a length-0 or length-1 vector, or a scalar; see field {index}"
            )
    return [records.shape] * len(defaults)


def _tensor_shape(serialized: Operand) -> Shape:
    serialized.scalar("serialized")
    return None


_define = functools.partial(define, host=True, gradient=None)
DecodeCSV = _define(
    """DecodeCSV(records: string, record_defaults: Each[OUT_TYPE], *, field_delim: str = ",",
        use_quote_delim: bool = True, na_value: str = "", select_cols: list[int] = []) -> Each[OUT_TYPE]""",
    shape=_csv_shape,
    types={"OUT_TYPE": (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string)},
)
_RAW_TYPES = "float16 float32 float64 int32 uint16 uint8 int16 int8 int64 complex64 complex128 bool"
DecodeRaw = _define(
    "DecodeRaw(bytes: string, *, out_type: dtype, little_endian: bool = True) -> out_type",
    shape=lambda x: shapes.join(x.shape, (None,)),
    types={"out_type": tuple(map(dtypes.as_dtype, _RAW_TYPES.split()))},
)


def _padded_shape(strings: Operand, fixed_length: Operand, *, out_type: dtypes.DType) -> Shape:
    length = fixed_length.scalar("fixed_length")
    return shapes.join(strings.shape, (None if length is None or length < 0 else length // out_type.size,))


DecodePaddedRaw = _define(
    "DecodePaddedRaw(input_bytes: string, fixed_length: int32, *, out_type: dtype, "
    "little_endian: bool = True) -> out_type",
    shape=_padded_shape,
    types=DecodeRaw.definition.types,
)
DecodeJSONExample = _define("DecodeJSONExample(json_examples: string) -> string", shape=shapes.same_shape)
DecodeCompressed = _define(
    "DecodeCompressed(bytes: string, *, compression_type: {'', 'ZLIB', 'GZIP'} = '') -> string",
    shape=shapes.same_shape,
)
ParseTensor = _define("ParseTensor(serialized: string, *, out_type: dtype) -> out_type", shape=_tensor_shape)
SerializeTensor = _define("SerializeTensor(tensor: T) -> string", shape=shapes.scalar_shape)


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column of some CSV lines. A column whose default is empty is required."""
    if select_cols is not None:
        if any(a >= b for a, b in itertools.pairwise(select_cols)):
            raise ValueError("select_cols is not strictly increasing.")
        if min(select_cols, default=0) < 0:
            raise ValueError("select_cols contains negative values.")
        if len(select_cols) != len(record_defaults):
            raise ValueError("Length of select_cols and record_defaults do not match.")
    return DecodeCSV(
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )


def decode_raw(
    input_bytes: TensorLike = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike = None,
) -> Tensor:
    """Strings of one length, each read as a vector of numbers along a new last axis."""
    if out_type is None:
        raise ValueError("decode_raw() missing 1 positional argument: 'out_type'")
    source = renamed("input_bytes", input_bytes, "bytes", bytes)
    return DecodeRaw(source, out_type=out_type, little_endian=little_endian, name=name)


def decode_raw_v2(
    input_bytes: TensorLike,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: TensorLike = None,
    name: str | None = None,
) -> Tensor:
    """`decode_raw`, of strings that are first cut, or padded with zeros, to any `fixed_length`."""
    if fixed_length is None:
        return decode_raw(input_bytes, out_type, little_endian, name)
    return DecodePaddedRaw(
        input_bytes, fixed_length, out_type=out_type, little_endian=little_endian, name=name
    )


def decode_json_example(json_examples: TensorLike, name: str | None = None) -> Tensor:
    """Each Example in JSON as a serialized one."""
    return DecodeJSONExample(json_examples, name=name)


def decode_compressed(bytes: TensorLike, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string decompressed, as "ZLIB" or "GZIP"."""
    return DecodeCompressed(bytes, compression_type=compression_type, name=name)


def parse_tensor(serialized: TensorLike, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor that a serialized TensorProto holds."""
    return ParseTensor(serialized, out_type=out_type, name=name)


def serialize_tensor(tensor: TensorLike, name: str | None = None) -> Tensor:
    """A tensor as a serialized TensorProto."""
    return SerializeTensor(tensor, name=name)
