"""The values of Const nodes, as programs that edit a GraphDef read and write them."""

from __future__ import annotations

from typing import Any

import numpy as np
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from graphlift.formats.tensor_proto import from_tensor_proto, to_tensor_proto
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.graph import Graph


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> TensorProto:
    """The TensorProto of what `tf.constant` makes of these arguments."""
    if isinstance(values, TensorProto):
        return values
    if allow_broadcast and verify_shape:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    with Graph().as_default():
        tensor = constant(values, dtype, shape, verify_shape=verify_shape)
    array = tensor.op.attrs["value"]
    array = array.view(tensor.dtype.as_numpy_dtype) if tensor.dtype.is_quantized else array
    if allow_broadcast and np.size(values) not in (1, array.size):
        raise TypeError(f"Expected Tensor's shape: {array.shape}, got {np.shape(values)}.")
    # As in TensorFlow, repeats of the last value are left out, and only the common types are packed.
    given = array.flat[: np.size(values)]
    is_common = array.dtype.kind in "iu" or array.dtype in (np.float32, np.float64) or bool(array.dtype.names)
    packed = is_common and given.size == array.size and array.dtype != np.uint16
    return to_tensor_proto(given, packed, array.shape)


def make_ndarray(tensor: TensorProto) -> np.ndarray:
    """A writable array of the values of a TensorProto."""
    return np.array(from_tensor_proto(tensor))
