"""SparseTensors as three strings each, so that they can be queued and batched like dense tensors."""

from __future__ import annotations

import functools
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array.shaping import ensure_shape
from graphlift.frontend.ops.sparse.conversion import as_sparse, count_and_rank

_define = functools.partial(define, gradient=None, host=True)
_WRITING = (
    "(sparse_indices: int64, sparse_values: T, sparse_shape: int64, *, out_type: dtype = string) -> out_type"
)
_FORMS = dtypes.string, dtypes.variant


def _one_shape(*parts: Operand) -> Shape:
    count_and_rank(*parts)
    return (3,)


def _many_shape(*parts: Operand) -> Shape:
    if count_and_rank(*parts)[1] in (0, 1):
        raise ValueError("Rank of input SparseTensor should be > 1")
    return None, 3


def _read_shape(serialized: Operand) -> list[Shape]:
    sizes = shapes.with_rank_at_least(serialized.shape, 1)
    shapes.merge_size(
        (sizes and sizes[-1]) or None, 3, "Serialized sparse should have 3 as the last dimension"
    )
    return [(None, None), (None,), (None,)]


SerializeSparse = _define("SerializeSparse" + _WRITING, shape=_one_shape, types={"out_type": _FORMS})
SerializeManySparse = _define("SerializeManySparse" + _WRITING, shape=_many_shape, types={"out_type": _FORMS})
DeserializeSparse = _define(
    "DeserializeSparse(serialized_sparse: Tserialized, *, dtype: dtype) -> (int64, dtype, int64)",
    shape=_read_shape,
    types={"Tserialized": _FORMS},
)


def serialize_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """The indices, values and dense shape, each as a serialized TensorProto."""
    return SerializeSparse(*as_sparse(sp_input)._components(), out_type=out_type, name=name)


def serialize_many_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """`serialize_sparse` of each slice along the first axis."""
    return SerializeManySparse(*as_sparse(sp_input)._components(), out_type=out_type, name=name)


def deserialize_sparse(
    serialized_sparse: TensorLike, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Serialized SparseTensors of one rank, stacked along the leading axes in their largest shape."""
    indices, values, dense_shape = DeserializeSparse(serialized_sparse, dtype=dtype, name=name)
    indices.set_shape([None, rank])
    dense_shape.set_shape([rank])
    return SparseTensor(indices, values, dense_shape)


def deserialize_many_sparse(
    serialized_sparse: TensorLike, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The inverse of `serialize_many_sparse`."""
    return deserialize_sparse(ensure_shape(serialized_sparse, [None, 3]), dtype, rank, name)
