"""Making SparseTensors, and turning them into dense tensors."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, int64
from graphlift.frontend.graph.composites import SparseTensor, is_sparse
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, Size
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array import joining, shaping
from graphlift.frontend.ops.array.gathering import gather_nd
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.basic import cast, placeholder
from graphlift.frontend.ops.math import elementwise, sequences
from graphlift.frontend.tensor_shape import TensorShape


def as_sparse(value: Any) -> SparseTensor:
    """A SparseTensor, or a SparseTensorValue as one."""
    if not is_sparse(value):
        raise TypeError(f"Input must be a SparseTensor, but got {value!r}.")
    return value if isinstance(value, SparseTensor) else SparseTensor.from_value(value)


def count_and_rank(indices: Operand, values: Operand, dense_shape: Operand) -> tuple[Size, Size]:
    """For shape functions: the number of entries and the rank, on which the components must agree."""
    count, rank = shapes.with_rank(indices.shape, 2, "the indices must be a matrix")
    (length,) = shapes.with_rank(values.shape, 1, "the values must be a vector")
    (axes,) = shapes.with_rank(dense_shape.shape, 1, "the dense shape must be a vector")
    return (
        shapes.merge_size(count, length, "There must be one value for each index"),
        shapes.merge_size(rank, axes, "The dense shape must fit the indices"),
    )


def _to_dense_shape(indices: Operand, output_shape: Operand, values: Operand, default: Operand) -> Shape:
    result = shapes.sizes_from(output_shape, "output_shape must be rank 1")
    shapes.with_rank(default.shape, 0, "default_value should be a scalar")
    if indices.shape is not None:
        if len(indices.shape) > 2:
            raise ValueError("sparse_indices should be a scalar, vector, or matrix")
        count, rank = (*indices.shape, 1, 1)[:2]
        shapes.merge(output_shape.shape, (rank,), problem="output_shape has incorrect number of elements")
        if values.shape and (
            values.rank != 1 or (None not in (count, *values.shape) and values.size != count)
        ):
            found = shapes.describe(values.shape)
            raise ValueError(f"sparse_values has incorrect shape {found}, should be [] or [{count}]")
    return result


SparseToDense = define(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T,"
    " *, validate_indices: bool = True) -> T",
    shape=_to_dense_shape,
    types={"Tindices": INDEX},
    constant=["output_shape"],
    linear=True,
    exportable=False,
)


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A SparseTensor that is fed a SparseTensorValue, or a tuple of its three components."""
    named = lambda part: name and f"{name}/{part}"
    sizes = None if shape is None or isinstance(shape, Tensor) else TensorShape(shape)
    if isinstance(shape, Tensor):
        dense_shape = shape
    elif sizes is not None and sizes.is_fully_defined():
        dense_shape = convert_to_tensor(sizes.as_list(), int64, named("shape"))
    else:
        dense_shape = placeholder(int64, [None if sizes is None else sizes.ndims], named("shape"))
        if sizes is not None and sizes.ndims is not None:
            declared = tuple(-1 if size is None else size for size in sizes.as_list())
            dense_shape.op.annotations["_declared_shape"] = declared
    values = placeholder(dtype, [None], named("values"))
    indices = placeholder(int64, [None, dense_shape.static.size], named("indices"))
    return SparseTensor(indices, values, dense_shape)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A dense tensor with values at the indices. `validate_indices` refuses unsorted or repeated ones."""
    operands = sparse_indices, output_shape, sparse_values, default_value
    return SparseToDense(*operands, validate_indices=validate_indices, name=name)


def sparse_tensor_to_dense(
    sp_input: Any, default_value: TensorLike = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The dense form, with `default_value`, or else zero, where there is no entry."""
    x = as_sparse(sp_input)
    default = shaping.zeros([], x.dtype.base_dtype) if default_value is None else default_value
    return sparse_to_dense(x.indices, x.dense_shape, x.values, default, validate_indices, name)


def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """The entries of `tensor` that are not zero."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = where(elementwise.not_equal(tensor, shaping.zeros([], tensor.dtype.base_dtype)))
        return SparseTensor(indices, gather_nd(tensor, indices), shaping.shape(tensor, out_type=int64))


def sparse_eye(
    num_rows: TensorLike, num_columns: TensorLike = None, dtype: Any = dtypes.float32, name: str | None = None
) -> SparseTensor:
    """A matrix with ones on its diagonal."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        sizes = [cast(size, int64) for size in (num_rows, num_rows if num_columns is None else num_columns)]
        diagonal = sequences.range(elementwise.minimum(*sizes), dtype=int64)
        return SparseTensor(joining.stack([diagonal, diagonal], 1), shaping.ones_like(diagonal, dtype), sizes)
