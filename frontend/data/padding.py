"""Reads the shapes and the values that `padded_batch` pads with."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.data.specs import TensorSpec
from graphlift.frontend.graph.convert import constant_value_as_shape, convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.tensor_shape import TensorShape


def padded_shape(given: Any, spec: TensorSpec) -> Tensor:
    """A vector of sizes, with -1 for an axis that is padded to the longest in its batch."""
    try:
        sizes = [-1 if size is None else size for size in TensorShape(given).as_list()]
        tensor = convert_to_tensor(np.array(sizes, np.int64))
    except (TypeError, ValueError):
        if isinstance(given, TensorShape) or given is None:
            raise ValueError("A padded shape must have a known rank") from None
        sizes = [-1 if size is None else size for size in given] if isinstance(given, list | tuple) else given
        tensor = convert_to_tensor(sizes, preferred_dtype=dtypes.int64)
    if tensor.shape.rank not in (None, 1):
        raise ValueError(
            f"Padded shape {given} must be a 1-D tensor of tf.int64 values, but its shape was {tensor.shape}."
        )
    if tensor.dtype is not dtypes.int64:
        raise TypeError(
            f"Padded shape {given} must be a 1-D tensor of tf.int64 values, "
            f"but its element type was {tensor.dtype.name}."
        )
    known, own = constant_value_as_shape(tensor).sizes, spec.shape.sizes
    if (
        known is not None
        and own is not None
        and (len(known) != len(own) or any(None not in (a, b) and a < b for a, b in zip(known, own)))
    ):
        raise ValueError(
            f"The padded shape {TensorShape(known)} is not compatible with "
            f"the corresponding input component shape {spec.shape}."
        )
    return tensor


def padding_value(given: Any, spec: TensorSpec) -> Tensor:
    """A scalar of the component's dtype: by default zero, or the empty string."""
    if given is None:
        return convert_to_tensor(b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy))
    tensor = convert_to_tensor(given, name="padding_value")
    if tensor.shape.rank:
        raise ValueError(f"Padding value should be a scalar, but is not: {tensor}")
    if tensor.dtype.base_dtype is not spec.dtype:
        raise TypeError(f"Padding value tensor ({tensor}) does not match output type: {spec.dtype!r}")
    return tensor
