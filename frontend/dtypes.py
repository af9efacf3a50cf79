"""Element types, and their NumPy counterparts."""

from __future__ import annotations

import builtins
from typing import Any

import ml_dtypes
import numpy as np

_REF_OFFSET = 100


class DType:
    """The type of a tensor's elements. There is one object for each type."""

    _by_enum: dict[int, DType] = {}
    name: str
    as_datatype_enum: int
    base_dtype: DType
    numpy: np.dtype
    is_ref: builtins.bool
    is_floating: builtins.bool
    is_integer: builtins.bool
    is_complex: builtins.bool
    is_bool: builtins.bool
    is_unsigned: builtins.bool
    on_host: builtins.bool
    """Whether XLA has no such type, so that the values stay on the host."""
    is_quantized: builtins.bool
    """Whether its integers stand for floats. They are held, and fetched, as plain integers."""

    def __new__(cls, type_enum: int) -> DType:
        try:
            return cls._by_enum[type_enum]
        except KeyError:
            raise TypeError(f"{type_enum!r} is not the number of a supported dtype") from None

    @property
    def as_numpy_dtype(self) -> Any:
        if self.is_quantized:
            return np.dtype([(self.base_dtype.name, self.numpy)])
        return object if self.on_host else self.numpy.type

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.base_dtype not in (resource, variant)

    @property
    def is_inexact(self) -> builtins.bool:
        return self.is_floating or self.is_complex

    @property
    def as_ref(self) -> DType:
        return DType(self.base_dtype.as_datatype_enum + _REF_OFFSET)

    _as_ref, _is_ref_dtype = as_ref, property(lambda self: self.is_ref)

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def size(self) -> int:
        return self.numpy.itemsize if self.is_numpy_compatible else 1

    @property
    def min(self) -> Any:
        return self._range("minimum").min

    @property
    def max(self) -> Any:
        return self._range("maximum").max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities in this type."""
        return (0, 1) if self.is_floating or self.is_bool else (0, self.max)

    def _range(self, bound: str) -> Any:
        if self.is_floating:
            return ml_dtypes.finfo(self.numpy)
        if self.is_integer or self.is_quantized:
            return np.iinfo(self.numpy)
        raise TypeError(f"Cannot find {bound} value of {self.name}.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` is this type or a reference to it."""
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is other or (other is not None and self is as_dtype(other))
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return DType, (self.as_datatype_enum,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


_BY_NAME: dict[str, DType] = {}


def _declare(name: str, enum: int, numpy_type: Any) -> DType:
    numpy = np.dtype(numpy_type)
    for suffix, offset in ("", 0), ("_ref", _REF_OFFSET):
        dtype = object.__new__(DType)
        _BY_NAME[name + suffix] = DType._by_enum[enum + offset] = dtype
        dtype.name, dtype.as_datatype_enum, dtype.numpy = name + suffix, enum + offset, numpy
        dtype.base_dtype, dtype.is_ref = _BY_NAME[name], offset > 0
        dtype.is_floating = "float" in name
        dtype.is_quantized = name.startswith("q")
        dtype.is_integer = numpy.kind in "iu" and not dtype.is_quantized
        dtype.is_unsigned = numpy.kind == "u" and not dtype.is_quantized
        dtype.is_complex = numpy.kind == "c"
        dtype.is_bool = numpy.kind == "b"
        dtype.on_host = numpy.kind == "O"
    return _BY_NAME[name]


float16 = half = _declare("float16", 19, np.float16)
bfloat16 = _declare("bfloat16", 14, ml_dtypes.bfloat16)
float32 = _declare("float32", 1, np.float32)
float64 = double = _declare("float64", 2, np.float64)
int8 = _declare("int8", 6, np.int8)
int16 = _declare("int16", 5, np.int16)
int32 = _declare("int32", 3, np.int32)
int64 = _declare("int64", 9, np.int64)
uint8 = _declare("uint8", 4, np.uint8)
uint16 = _declare("uint16", 17, np.uint16)
uint32 = _declare("uint32", 22, np.uint32)
uint64 = _declare("uint64", 23, np.uint64)
complex64 = _declare("complex64", 8, np.complex64)
complex128 = _declare("complex128", 18, np.complex128)
qint8 = _declare("qint8", 11, np.int8)
qint16 = _declare("qint16", 15, np.int16)
qint32 = _declare("qint32", 13, np.int32)
quint8 = _declare("quint8", 12, np.uint8)
quint16 = _declare("quint16", 16, np.uint16)
bool = _declare("bool", 10, np.bool_)
string = _declare("string", 7, object)
resource = _declare("resource", 20, object)
variant = _declare("variant", 21, object)

float16_ref, float32_ref, float64_ref = float16.as_ref, float32.as_ref, float64.as_ref
int8_ref, int16_ref, uint8_ref, uint16_ref = int8.as_ref, int16.as_ref, uint8.as_ref, uint16.as_ref
complex64_ref, complex128_ref, bfloat16_ref = complex64.as_ref, complex128.as_ref, bfloat16.as_ref
int32_ref, int64_ref, bool_ref, string_ref = int32.as_ref, int64.as_ref, bool.as_ref, string.as_ref
qint8_ref, qint16_ref, qint32_ref = qint8.as_ref, qint16.as_ref, qint32.as_ref
quint8_ref, quint16_ref = quint8.as_ref, quint16.as_ref

# The sets that op definitions allow for a type attribute.
INDEX = (int32, int64)
INTEGER = (*INDEX, int8, int16, uint8, uint16, uint32, uint64)
FLOAT = (float32, float64, float16, bfloat16)
COMPLEX = (complex64, complex128)
INEXACT = FLOAT + COMPLEX
REAL = FLOAT + INTEGER
NUMBER = REAL + COMPLEX
QUANTIZED = (qint8, qint16, qint32, quint8, quint16)
QUANTIZED_DTYPES = frozenset(QUANTIZED + tuple(dtype.as_ref for dtype in QUANTIZED))

_BY_NAME |= {"half": float16, "float": float32, "double": float64}
_BY_NUMPY = {dtype.numpy: dtype for dtype in (*NUMBER, bool, string)}
_BY_NUMPY |= {dtype.as_numpy_dtype: dtype for dtype in QUANTIZED}


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, a name, an enum number, or a NumPy or Python type."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, int):
        return DType(type_value)
    if isinstance(type_value, str):
        if type_value in _BY_NAME:
            return _BY_NAME[type_value]
    elif type_value is float:
        return float32
    elif isinstance(type_value, type | np.dtype):
        numpy = np.dtype(type_value)
        if numpy.kind in "SU":
            return string
        native = numpy.newbyteorder("=") if numpy.byteorder in "<>" else numpy
        if native in _BY_NUMPY:
            return _BY_NUMPY[native]
    raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
