"""NumPy arrays, dtypes and shapes to and from TensorProto, DataType and TensorShapeProto."""

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from tensorboard.compat.proto import tensor_pb2, tensor_shape_pb2, types_pb2

# A few bytes can describe a huge tensor by leaving out repeats of the last value.
MAX_FILLED_BYTES = 2**31
MAX_RANK = 64  # NumPy's

# DataType: the array's dtype, the repeated field that holds values, and the dtype of one value of that field.
_TYPES: dict[int, tuple[Any, str, Any]] = {
    types_pb2.DT_FLOAT: (np.float32, "float_val", np.float32),
    types_pb2.DT_DOUBLE: (np.float64, "double_val", np.float64),
    types_pb2.DT_HALF: (np.float16, "half_val", np.uint16),
    types_pb2.DT_BFLOAT16: (ml_dtypes.bfloat16, "half_val", np.uint16),
    types_pb2.DT_COMPLEX64: (np.complex64, "scomplex_val", np.float32),
    types_pb2.DT_COMPLEX128: (np.complex128, "dcomplex_val", np.float64),
    types_pb2.DT_INT8: (np.int8, "int_val", np.int8),
    types_pb2.DT_INT16: (np.int16, "int_val", np.int16),
    types_pb2.DT_INT32: (np.int32, "int_val", np.int32),
    types_pb2.DT_INT64: (np.int64, "int64_val", np.int64),
    types_pb2.DT_UINT8: (np.uint8, "int_val", np.uint8),
    types_pb2.DT_UINT16: (np.uint16, "int_val", np.uint16),
    types_pb2.DT_UINT32: (np.uint32, "uint32_val", np.uint32),
    types_pb2.DT_UINT64: (np.uint64, "uint64_val", np.uint64),
    types_pb2.DT_BOOL: (np.bool_, "bool_val", np.bool_),
    types_pb2.DT_STRING: (object, "string_val", object),
    types_pb2.DT_QINT8: ([("qint8", np.int8)], "int_val", np.int8),
    types_pb2.DT_QUINT8: ([("quint8", np.uint8)], "int_val", np.uint8),
    types_pb2.DT_QINT16: ([("qint16", np.int16)], "int_val", np.int16),
    types_pb2.DT_QUINT16: ([("quint16", np.uint16)], "int_val", np.uint16),
    types_pb2.DT_QINT32: ([("qint32", np.int32)], "int_val", np.int32),
}
_ENUMS = {np.dtype(row[0]): enum for enum, row in _TYPES.items()}
_REF_OFFSET = types_pb2.DT_FLOAT_REF - types_pb2.DT_FLOAT


def dtype_name(enum: int) -> str:
    """Return a DataType's name, such as `DT_FLOAT`."""
    known = types_pb2.DataType.DESCRIPTOR.values_by_number
    return known[enum].name if enum in known else f"DataType {enum}"


def _row(enum: int) -> tuple[Any, str, Any]:
    row = _TYPES.get(enum) or _TYPES.get(enum - _REF_OFFSET)
    if row is None:
        raise TypeError(f"{dtype_name(enum)} has no NumPy dtype")
    return row


def to_numpy_dtype(enum: int) -> np.dtype:
    """Return the NumPy dtype of a DataType or of its `_REF` form. Strings are objects."""
    return np.dtype(_row(enum)[0])


def from_numpy_dtype(dtype: Any) -> Any:
    """Return the DataType of a NumPy dtype."""
    dtype = np.dtype(dtype)
    enum = types_pb2.DT_STRING if dtype.kind in "SUT" else _ENUMS.get(dtype.newbyteorder("="))
    if enum is None:
        raise TypeError(f"NumPy's {dtype} has no TensorFlow dtype")
    return enum


def to_shape_proto(shape: Sequence[int | None] | None) -> tensor_shape_pb2.TensorShapeProto:
    """Encode a shape. None stands for an unknown rank or size."""
    if shape is None:
        return tensor_shape_pb2.TensorShapeProto(unknown_rank=True)
    return tensor_shape_pb2.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in shape])


def from_shape_proto(proto: tensor_shape_pb2.TensorShapeProto) -> tuple[int | None, ...] | None:
    """Decode a shape. None stands for an unknown rank or size."""
    return None if proto.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in proto.dim)


def known_shape(proto: tensor_shape_pb2.TensorShapeProto) -> tuple[int, ...]:
    """Decode the shape of a stored value, which has to be fully known."""
    if len(proto.dim) > MAX_RANK:
        raise ValueError(f"a stored tensor has {len(proto.dim)} dimensions, over the limit of {MAX_RANK}")
    shape = tuple(dim.size for dim in proto.dim)
    if proto.unknown_rank or any(size < 0 for size in shape):
        raise ValueError(f"a stored tensor's shape must be fully known, but is {from_shape_proto(proto)}")
    return shape


def as_bytes(text: Any) -> bytes:
    """Return bytes as they are, and text as UTF-8."""
    if isinstance(text, str):
        return text.encode()
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    raise TypeError(f"Expected binary or unicode string, got {text!r}")


def as_stored_array(value: Any) -> np.ndarray:
    """Return `value` as a C-ordered array of a dtype that files hold, copying only if it is not one."""
    array = np.asarray(value)
    if array.dtype.kind in "SUT":
        # NumPy's fixed-width strings drop trailing NULs, so go back to what was given.
        return np.array(value, dtype=object, order="C")
    return np.asarray(array, to_numpy_dtype(from_numpy_dtype(array.dtype)), order="C")


def to_tensor_proto(
    value: Any, packed: bool = True, shape: Sequence[int] | None = None
) -> tensor_pb2.TensorProto:
    """Encode an array, keeping its dtype. Unless `packed`, the values go in their typed field.

    `shape` replaces the array's own. Where it is larger, a reader repeats the last value.
    """
    array = as_stored_array(value)
    enum = from_numpy_dtype(array.dtype)
    proto = tensor_pb2.TensorProto(
        dtype=enum, tensor_shape=to_shape_proto(array.shape if shape is None else shape)
    )
    _, field, field_dtype = _row(enum)
    if enum == types_pb2.DT_STRING:
        proto.string_val.extend(map(as_bytes, array.flat))
    elif array.size == 1 or not packed:
        # Programs that inspect graphs expect a scalar in its typed field.
        getattr(proto, field).extend(array.reshape(-1).view(field_dtype).tolist())
    else:
        proto.tensor_content = array.tobytes()
    return proto


def stored_values(proto: tensor_pb2.TensorProto, enum: int) -> np.ndarray:
    """Return, as a new vector of DataType `enum`, just the values that `proto` spells out."""
    dtype, field, field_dtype = _row(enum)
    content = proto.tensor_content
    if content and dtype is object:
        raise ValueError("strings packed into tensor_content are not supported")
    if content:
        return np.frombuffer(content, dtype).copy()
    values = getattr(proto, field)
    if field in ("int_val", "half_val"):
        # Narrow types travel as int32, and are cut back as a C cast would.
        return np.fromiter(values, np.int32, len(values)).astype(field_dtype).view(dtype)
    vector = np.fromiter(values, field_dtype, len(values))
    return vector if dtype is object else vector.view(dtype)


def from_tensor_proto(proto: tensor_pb2.TensorProto) -> np.ndarray:
    """Decode a tensor into a new array. Values that are left out repeat the last one, or are zero."""
    shape = known_shape(proto.tensor_shape)
    values = stored_values(proto, proto.dtype)
    size = math.prod(shape)
    if values.size == size:
        return values.reshape(shape)
    if values.size > size or proto.tensor_content:
        raise ValueError(f"a tensor of shape {list(shape)} needs {size} values, but holds {values.size}")
    if size * values.itemsize > MAX_FILLED_BYTES:
        raise ValueError(f"a constant of shape {list(shape)} is over the limit of {MAX_FILLED_BYTES} bytes")
    array = np.zeros(size, values.dtype)
    array[: values.size] = values
    if values.size:
        array[values.size :] = values[-1:]
    elif array.dtype == object:
        array[:] = b""
    return array.reshape(shape)
