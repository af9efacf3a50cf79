"""Reading a tensor's shape, changing it, and making tensors of a given shape."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, DType
from graphlift.frontend.graph.composites import is_sparse
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define, renamed
from graphlift.frontend.graph.defining.definition import partly_known
from graphlift.frontend.graph.defining.shapes import UNKNOWN, Operand, Shape, scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.basic import cast, pass_gradients
from graphlift.frontend.tensor_shape import TensorShape, to_sizes

_LARGEST_FILLED_CONSTANT = 1000


def _lenient_vector(operand: Operand, name: str) -> Shape:
    """The entries of a vector of sizes, for which a scalar may stand."""
    if operand.rank not in (None, 0, 1):
        raise ValueError(f"{name} must be a vector, but has shape {shapes.describe(operand.shape)}")
    return operand.vector


def _reshape_shape(tensor: Operand, shape: Operand) -> Shape:
    sizes = _lenient_vector(shape, "shape")
    if sizes is None:
        return None
    if any(size is not None and size < -1 for size in sizes) or sizes.count(-1) > 1:
        raise ValueError(f"Sizes must be non-negative, but for one -1, not {shapes.describe(sizes)}")
    have, given = tensor.size, shapes.product(size for size in sizes if size != -1)
    missing = None
    if sizes.count(None) == 1 and have and -1 not in sizes and 0 not in sizes:  # Only one size would fit.
        sizes = tuple(-1 if size is None else size for size in sizes)
        given = shapes.product(size for size in sizes if size != -1)
    if have is not None and given is not None:
        problem = f"Input to reshape is a tensor with {have} values, but the requested shape"
        if -1 not in sizes and have != given:
            raise ValueError(
                f"Cannot reshape a tensor with {have} elements to shape {shapes.describe(sizes)}. "
                f"{problem} has {given}"
            )
        if -1 in sizes and (have % given if given else have):
            raise ValueError(
                f"Dimension size must be evenly divisible by {given}. "
                f"{problem} requires a multiple of {given}"
            )
        if given:
            missing = have // given
        elif (
            tensor.shape is not None and None not in tensor.shape
        ):  # Both are empty: compare the other sizes.
            rest = shapes.product(size for size in tensor.shape if size) or 1
            missing = rest // (shapes.product(size for size in sizes if size not in (0, -1, None)) or 1)
    return tuple(missing if size == -1 else size for size in sizes)


def _expand_dims_shape(input: Operand, dim: Operand) -> Shape:
    if dim.size not in (None, 1):
        raise ValueError("'dim' must be a tensor with a single value")
    if input.shape is None or dim.value is None:
        return shapes.unknown_sizes(None if input.rank is None else input.rank + 1)
    axis = shapes.wrap_axis(dim.value.item(), len(input.shape) + 1)
    return (*input.shape[:axis], 1, *input.shape[axis:])


def _squeeze_shape(input: Operand, *, squeeze_dims: tuple[int, ...]) -> Shape:
    if input.shape is None or (not squeeze_dims and None in input.shape):
        return None
    axes = {shapes.wrap_axis(axis, len(input.shape)) for axis in squeeze_dims}
    for axis in axes:
        if input.shape[axis] not in (None, 1):
            raise ValueError(
                f"Can not squeeze dim[{axis}], expected a dimension of 1, got {input.shape[axis]}"
            )
    return tuple(size for axis, size in enumerate(input.shape) if (axis not in axes if axes else size != 1))


def _fill_shape(dims: Operand, value: Operand) -> Shape:
    if value.shape not in (None, (), (1,), (None,)):
        raise ValueError(f"value must be a scalar, got shape {shapes.describe(value.shape)}")
    sizes = _lenient_vector(dims, "dims")
    if any(size is not None and size < 0 for size in sizes or ()):
        raise ValueError(f"Fill dimensions must be >= 0, but are {shapes.describe(sizes)}")
    return sizes


def _broadcast_to_shape(input: Operand, shape: Operand) -> Shape:
    target = shapes.sizes_from(shape)
    if input.shape is None or target is None:
        return target
    have, want = shapes.describe(input.shape), shapes.describe(target)
    problem = f"Unable to broadcast tensor of shape {have} to tensor of shape {want}"
    return shapes.merge(target, shapes.broadcast(input.shape, target), problem=problem)


_OUT = {"out_type": INDEX}
ShapeOp = define(
    "Shape(input: T, *, out_type: dtype = int32) -> out_type",
    shape=lambda x: (x.rank,),
    types=_OUT,
    gradient=None,
)
Size = define(
    "Size(input: T, *, out_type: dtype = int32) -> out_type", shape=scalar_shape, types=_OUT, gradient=None
)
Rank = define("Rank(input: T) -> int32", shape=scalar_shape, gradient=None)
SHAPE_READERS = frozenset({"Shape", "Size", "Rank"})
"""The ops whose results depend only on the shape of their operand."""

Reshape = define(
    "Reshape(tensor: T, shape: Tshape) -> T",
    shape=_reshape_shape,
    types={"Tshape": INDEX},
    constant=["shape"],
    known=lambda tensor, shape: tensor.reshape(shape),
    linear=True,
)
ExpandDims = define(
    "ExpandDims(input: T, dim: Tdim) -> T",
    shape=_expand_dims_shape,
    types={"Tdim": INDEX},
    constant=["dim"],
    known=lambda input, dim: np.expand_dims(input, dim.item()),
    linear=True,
)
Squeeze = define(
    "Squeeze(input: T, *, squeeze_dims: list[int] = []) -> T",
    shape=_squeeze_shape,
    known=lambda input, *, squeeze_dims: input.squeeze(squeeze_dims or None),
    linear=True,
)
Fill = define(
    "Fill(dims: index_type, value: T) -> T",
    shape=_fill_shape,
    types={"index_type": INDEX},
    constant=["dims"],
    known=lambda dims, value: np.full(dims, value),
    linear=True,
)
BroadcastTo = define(
    "BroadcastTo(input: T, shape: Tidx) -> T",
    shape=_broadcast_to_shape,
    types={"Tidx": INDEX},
    constant=["shape"],
    linear=True,
)


def _read_shape(
    reader: OpBuilder, input: Tensor, answer: Any, dtype: Any, name: str, optimize: bool
) -> Tensor:
    """A constant if `answer`, which has None for what is unknown, is complete; else an op that knows it."""
    entries = np.array(answer, object)
    if optimize and None not in entries.flat:
        return constant(entries.astype(np.int64), dtype, name=name)
    result = reader(input, name=name, **({} if reader is Rank else {"out_type": dtype}))
    note_shape_read(result.op)
    return result


def note_shape_read(op: Operation) -> None:
    """Record in the output of a Shape, Size or Rank op what the static shape of its input tells."""
    source, result = op.inputs[0].static, op.outputs[0]
    answer = {"Shape": source.shape, "Size": source.size, "Rank": source.rank}[op.type]
    if answer is not None:
        entries = np.array(answer, object)
        entries.flat[:] = [UNKNOWN if entry is None else entry for entry in entries.flat]
        result.static.known = partly_known(entries, result.dtype)


def shape(input: TensorLike, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The sizes of `input`, as a vector."""
    return shape_internal(input, name, True, out_type)


def shape_internal(
    input: TensorLike, name: str | None = None, optimize: bool = True, out_type: Any = dtypes.int32
) -> Tensor:
    """`shape`; with `optimize` off it reads the tensor even where the static shape is complete."""
    with name_scope(name, "Shape", [input]) as scope:
        if is_sparse(input):
            return cast(input.dense_shape, out_type)
        input = convert_to_tensor(input)
        return _read_shape(ShapeOp, input, input.static.shape, out_type, scope, optimize)


def shape_n(
    input: Sequence[TensorLike], out_type: Any = dtypes.int32, name: str | None = None
) -> list[Tensor]:
    """The shape of each tensor."""
    with name_scope(name, "ShapeN", input):
        return [shape(x, out_type=out_type) for x in input]


def size(input: TensorLike, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The number of elements of `input`."""
    return size_internal(input, name, True, out_type)


def size_internal(
    input: TensorLike, name: str | None = None, optimize: bool = True, out_type: Any = dtypes.int32
) -> Tensor:
    """`size`; with `optimize` off it reads the tensor even where the static shape is complete."""
    with name_scope(name, "Size", [input]) as scope:
        if is_sparse(input):
            from_shape = Fill(input.dense_shape, False)  # Never computed: only its shape is read.
            return _read_shape(Size, from_shape, from_shape.static.size, out_type, scope, True)
        input = convert_to_tensor(input)
        return _read_shape(Size, input, input.static.size, out_type, scope, optimize)


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """The number of axes of `input`."""
    with name_scope(name, "Rank", [input]) as scope:
        if is_sparse(input):
            return size(input.dense_shape, scope)
        input = convert_to_tensor(input)
        return _read_shape(Rank, input, input.static.rank, dtypes.int32, scope, True)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, for whatever fits."""
    return Reshape(tensor, shape, name=name)


def expand_dims(input: TensorLike, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """`input` with a new axis of size 1."""
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return ExpandDims(input, axis, name=name)


def squeeze(input: TensorLike, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    """`input` without the given axes of size 1, or without all of them."""
    axis = renamed("axis", axis, "squeeze_dims", squeeze_dims)
    return Squeeze(input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` whose every element is `value`."""
    return Fill(dims, value, name=name)


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """`input` repeated along new or size-1 axes to give `shape`."""
    return BroadcastTo(input, shape, name=name)


def _whole(size: Any) -> int:
    """Programs that were written for Python 2 divide sizes with `/`, and TensorFlow accepts the floats."""
    return int(size) if isinstance(size, float | np.floating) else operator.index(size)


def _filled(value: int, shape: Any, dtype: DType, scope: str) -> Tensor:
    element = b"" if dtype.base_dtype is dtypes.string and not value else np.array(value)
    try:  # With no op for the shape: programs check that their graphs hold nothing unused.
        sizes = list(map(_whole, [shape] if isinstance(shape, int) else shape))
        shape = sizes
    except (TypeError, ValueError):
        sizes = [-1]
    if min(sizes, default=0) >= 0 and math.prod(sizes) < _LARGEST_FILLED_CONSTANT:
        return constant(element, dtype, sizes, scope)
    narrowest = dtypes.int64 if max(sizes) > dtypes.int32.max else dtypes.int32
    dims = convert_to_tensor(shape, name="shape", preferred_dtype=narrowest)
    return Fill(dims, constant(element, dtype), name=scope)


def zeros(shape: TensorLike, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros (of False, or of empty strings)."""
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled(0, shape, dtypes.as_dtype(dtype), scope)


def ones(shape: TensorLike, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones."""
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(1, shape, dtypes.as_dtype(dtype), scope)


def _filled_like(value: int, tensor: TensorLike, dtype: Any, scope: str, optimize: bool) -> Tensor:
    tensor = convert_to_tensor(tensor, name="tensor")
    static = optimize and tensor.shape.is_fully_defined()
    sizes = tensor.shape if static else shape_internal(tensor, optimize=False)
    result = _filled(value, sizes, tensor.dtype if dtype is None else dtypes.as_dtype(dtype), scope)
    result.set_shape(tensor.shape)
    return result


def zeros_like(
    tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Zeros in the shape, and by default the dtype, of `tensor`."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        return _filled_like(0, tensor, dtype, scope, optimize)


def ones_like(
    tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Ones in the shape, and by default the dtype, of `tensor`."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        return _filled_like(1, tensor, dtype, scope, optimize)


def _ensured_shape(input: Operand, *, shape: Shape) -> Shape:
    found, wanted = shapes.describe(input.shape), shapes.describe(shape)
    problem = f"Shape of tensor {found} is not compatible with expected shape {wanted}"
    return shapes.merge(input.shape, shape, problem=problem)


def _broadcast_args_shape(s0: Operand, s1: Operand) -> Shape:
    sizes = shapes.broadcast(shapes.sizes_from(s0), shapes.sizes_from(s1))
    return (None if sizes is None else len(sizes),)


EnsureShape = define(
    "EnsureShape(input: T, *, shape: shape) -> T",
    shape=_ensured_shape,
    gradient=pass_gradients,
    hints=["shape"],
    rule="Identity",
)
BroadcastArgs = define(
    "BroadcastArgs(s0: T, s1: T) -> T",
    shape=_broadcast_args_shape,
    types={"T": INDEX},
    constant=["s0", "s1"],
    known=lambda s0, s1: np.broadcast_shapes(s0, s1),
)


def ensure_shape(x: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """`x` with this static shape, which each run checks."""
    return EnsureShape(x, shape=shape, name=name)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Tensor:
    """The shape to which two shapes, given as vectors, broadcast."""
    return BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The TensorShape to which two TensorShapes broadcast."""
    return TensorShape(shapes.broadcast(to_sizes(shape_x), to_sizes(shape_y)))
