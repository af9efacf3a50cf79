"""Crossing features: every combination of one value from each input, row by row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.dtypes import int64, string
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.sparse.conversion import count_and_rank

DEFAULT_HASH_KEY = 0xDECAFCAFFE


def _cross_shape(
    indices: list[Operand], values: list[Operand], sizes: list[Operand], dense: list[Operand]
) -> list[Shape]:
    for parts in zip(indices, values, sizes, strict=True):
        shapes.merge_size(count_and_rank(*parts)[1], 2, "A sparse input to a cross must be a matrix")
    for x in dense:
        shapes.with_rank(x.shape, 2, "Dense inputs should be a matrix")
    return [(None, 2), (None,), (2,)]


def _define(op_type: str, more: str = "") -> OpBuilder:
    return define(
        f"{op_type}(indices: N * int64, values: Each[sparse_types], shapes: N * int64,"
        f" dense_inputs: Each[dense_types], *, hashed_output: bool, num_buckets: int, {more}"
        " out_type: dtype, internal_type: dtype) -> (int64, out_type, int64)",
        shape=_cross_shape,
        gradient=None,
        host=True,
        hints=["internal_type"],
    )


SparseCross = _define("SparseCross", "hash_key: int,")
SparseFeatureCross = _define("SparseFeatureCross")  # contrib.layers' first cross, which has a weaker hash.


def _cross(op: OpBuilder, inputs: Sequence[Any], name: str | None, **attrs: Any) -> SparseTensor:
    if not isinstance(inputs, list | tuple):
        raise TypeError("Inputs must be a list")
    if not inputs or not all(isinstance(x, Tensor | SparseTensor) for x in inputs):
        raise TypeError("All inputs must be SparseTensors or Tensors, and there must be at least one")
    widened = lambda x: x if x.dtype is string else cast(x, int64)
    sparse = [x for x in inputs if isinstance(x, SparseTensor)]
    parts = op(
        [x.indices for x in sparse],
        [widened(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        [widened(x) for x in inputs if isinstance(x, Tensor)],
        out_type=int64 if attrs["hashed_output"] else string,
        internal_type=int64 if attrs["hashed_output"] else string,
        name=name,
        **attrs,
    )
    return SparseTensor(*parts)


def sparse_cross(inputs: Sequence[Any], name: str | None = None) -> SparseTensor:
    """The combinations as strings joined by `_X_`. The sparse inputs come first, then the dense ones."""
    return _cross(SparseCross, inputs, name, hashed_output=False, num_buckets=0, hash_key=DEFAULT_HASH_KEY)


def sparse_cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """The fingerprint of each combination, modulo `num_buckets` if that is not 0."""
    key = hash_key or DEFAULT_HASH_KEY
    return _cross(SparseCross, inputs, name, hashed_output=True, num_buckets=num_buckets, hash_key=key)


def sparse_feature_cross(
    inputs: Sequence[Any],
    hashed_output: bool = False,
    num_buckets: int = 0,
    name: str | None = None,
    hash_key: int | None = None,
) -> SparseTensor:
    """The cross of contrib.layers. It hashes like `sparse_cross_hashed` only if it is given a key."""
    if not hashed_output:
        return sparse_cross(inputs, name)
    if hash_key:
        return sparse_cross_hashed(inputs, num_buckets, hash_key, name)
    return _cross(SparseFeatureCross, inputs, name, hashed_output=True, num_buckets=num_buckets)
