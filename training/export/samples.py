"""Inputs on which an export is compared with the graph that it was made from."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.formats.protos import Example
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Tensor

OTHER_SIZE = 32
"""For an unknown size that is not the first."""


def _values(random: np.random.Generator, dtype: DType, shape: Any) -> np.ndarray:
    """Floats in [0, 1) and integers in {0, 1}, which nearly any model takes as ids, lengths or masks."""
    if dtype.is_inexact:
        return random.random(shape).astype(dtype.numpy)
    bits = random.integers(0, 2, shape)
    return np.asarray(bits, "S").astype(object) if dtype.on_host else np.asarray(bits, dtype.numpy)


def _features(serialized: Tensor) -> dict[str, tuple[DType, int]] | None:
    """The dtype and a length for each feature that is parsed from a tensor; None if it is not parsed."""
    parser = next((op for op in serialized.consumers() if op.type == "ParseExample"), None)
    if parser is None:
        return None
    attrs = parser.attrs
    _, _, sparse_keys, dense_keys, _ = parser.definition.group(parser.inputs, attrs)
    lengths = [1] * len(sparse_keys) + [math.prod(n or 1 for n in shape) for shape in attrs["dense_shapes"]]
    found = zip([*sparse_keys, *dense_keys], [*attrs["sparse_types"], *attrs["Tdense"]], lengths)
    return {key.op.attrs["value"].item().decode(): rest for key, *rest in found if key.op.type == "Const"}  # type: ignore[misc]


def _example(random: np.random.Generator, features: dict[str, tuple[DType, int]]) -> bytes:
    example = Example()
    for key, (dtype, length) in features.items():
        kind = "bytes_list" if dtype.on_host else "float_list" if dtype.is_floating else "int64_list"
        getattr(example.features.feature[key], kind).value.extend(_values(random, dtype, length).tolist())
    return example.SerializeToString()


def sample(random: np.random.Generator, tensor: Tensor | SparseTensor, batch: int, sizes: Any = None) -> Any:
    """A value for an input, of these `sizes` or else its own. An unknown first size is `batch`."""
    if sizes is None:
        sizes = [None, None] if tensor.shape.ndims is None else tensor.shape.as_list()
    shape = [n if n is not None else OTHER_SIZE if axis else batch for axis, n in enumerate(sizes)]
    if isinstance(tensor, SparseTensor):
        indices = np.zeros((shape[0], len(shape)), np.int64)
        indices[:, 0] = np.arange(shape[0])
        return indices, _values(random, tensor.dtype, shape[0]), np.array(shape)
    if (features := _features(tensor)) is not None:
        return np.array([_example(random, features) for _ in range(math.prod(shape))], object).reshape(shape)
    return _values(random, tensor.dtype.base_dtype, shape)
