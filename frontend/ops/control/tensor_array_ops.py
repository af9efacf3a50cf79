"""The ops behind TensorArray. A flow stands for the stacked elements, so its gradient is an ordinary tensor.

A `listed` array, of dynamic size or with elements of several shapes, is a list on the host. Its flow stands
for the elements padded with zeros to their extent, which may grow at each write.
"""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, shape

_OTHER_SHAPE = "Could not write to TensorArray, whose elements have another shape"


def _reserve_shape(size: Operand) -> Shape:
    count = size.scalar("size")
    if count is not None and count < 0:
        raise ValueError(f"Size should be >= 0, but is {count}")
    return None


def _check_element(flow: Operand, found: Shape, element_shape: Shape, listed: bool) -> None:
    shapes.merge(element_shape, found, problem=_OTHER_SHAPE)
    if flow.shape is not None and not listed:
        shapes.merge(flow.shape[1:], found, problem=_OTHER_SHAPE)


def _write_shape(
    flow: Operand, index: Operand, value: Operand, *, element_shape: Shape, listed: bool
) -> None:
    index.scalar("index")
    _check_element(flow, value.shape, element_shape, listed)


def _unstack_shape(flow: Operand, value: Operand, *, element_shape: Shape, listed: bool) -> None:
    rows = shapes.with_rank_at_least(value.shape, 1)
    _check_element(flow, rows and rows[1:], element_shape, listed)


def _scatter_shape(
    flow: Operand, indices: Operand, value: Operand, *, element_shape: Shape, listed: bool
) -> None:
    _unstack_shape(flow, value, element_shape=element_shape, listed=listed)
    count = value.shape[0] if value.shape else None
    shapes.merge(indices.shape, (count,), problem="Expected one index for each row of the value")


def _read_shape(flow: Operand, index: Operand, *, element_shape: Shape) -> Shape:
    index.scalar("index")
    return element_shape


def _written_gradients(op: Operation, gradient: Any) -> list[Any]:
    """The gradients of the operands of a write, a scatter or an unstack."""
    gradient, (flow, *index, value) = convert_to_tensor(gradient), op.inputs
    if op.attrs["listed"]:
        rows = gather(gradient, index[0]) if index else gradient
        return [Fit(gradient, Extent(flow)), *[None] * len(index), Fit(rows, shape(value))]
    if op.type == "TensorArrayWrite":
        return [gradient, None, Read(gradient, index[0], element_shape=value.static.shape)]
    return [gradient, None, gather(gradient, index[0])] if index else [gradient, gradient[: shape(value)[0]]]


def _listed_rows(flow: Tensor, indices: Tensor, rows: Tensor) -> IndexedSlices:
    extent = Extent(flow)
    return IndexedSlices(Fit(rows, concat([shape(indices), extent[1:]], 0)), indices, extent)


def _read_gradient(op: Operation, gradient: Any) -> list[Any]:
    flow, indices, rows = op.inputs[0], expand_dims(op.inputs[1], 0), expand_dims(gradient, 0)
    if op.attrs["listed"]:
        return [_listed_rows(flow, indices, rows), None]
    return [IndexedSlices(rows, indices, shape(flow)), None]


def _split_gradient(op: Operation, gradient: Any) -> list[Any]:
    return [Join(gradient, op.inputs[1]), None]


_WRITE: dict[str, Any] = {"gradient": _written_gradients, "takes_opaque": True}
_HOST: dict[str, Any] = {"host": True, "takes_opaque": True}
_WRITING = "listed: bool = False, dynamic_size: bool, element_shape: shape = None"
_CHECKED_BY_SHAPE = ["dynamic_size", "element_shape"]

Reserve = define(
    "TensorArrayReserve(size: int32, *, dtype: dtype) -> dtype", shape=_reserve_shape, constant=["size"]
)
# Counts the writes to each element, in an array of its own, and fails at a second one.
Mark = define("TensorArrayMark(counts: int32, indices: int32) -> int32", takes_opaque=True)
Write = define(
    f"TensorArrayWrite(flow: T, index: int32, value: T, *, {_WRITING}) -> T",
    shape=_write_shape,
    hints=_CHECKED_BY_SHAPE,
    **_WRITE,
)
Scatter = define(
    f"TensorArrayScatter(flow: T, indices: int32, value: T, *, {_WRITING}) -> T",
    shape=_scatter_shape,
    hints=_CHECKED_BY_SHAPE,
    **_WRITE,
)
Unstack = define(
    f"TensorArrayUnstack(flow: T, value: T, *, {_WRITING}) -> T",
    shape=_unstack_shape,
    hints=["listed", "element_shape"],
    **_WRITE,
)
Read: OpBuilder = define(
    "TensorArrayRead(flow: T, index: int32, *, element_shape: shape, listed: bool = False) -> T",
    shape=_read_shape,
    gradient=_read_gradient,
    takes_opaque=True,
    hints=["listed"],
)
Stack = define(
    "TensorArrayStack(flow: T, *, element_shape: shape) -> T",
    shape=lambda flow, *, element_shape: shapes.join((None,), element_shape),
    gradient=lambda op, gradient: convert_to_tensor(gradient),
    takes_opaque=True,
)
Size = define("TensorArraySize(flow: T) -> int32", shape=shapes.scalar_shape, takes_opaque=True)

Gather = define(
    "TensorArrayGather(flow: T, indices: int32, *, element_shape: shape) -> T",
    shape=lambda flow, indices, *, element_shape: shapes.join(
        shapes.with_rank(indices.shape, 1), element_shape
    ),
    gradient=lambda op, gradient: [_listed_rows(op.inputs[0], op.inputs[1], gradient), None],
    **_HOST,
)
# The joined elements, and the length of each.
Concat = define(
    "TensorArrayConcat(flow: T, *, element_shape: shape = None) -> (T, int64)",
    shape=lambda flow, *, element_shape: [element_shape and (None, *element_shape[1:]), (None,)],
    gradient=lambda op, gradient, _: Split(gradient, op.outputs[1]),
    **_HOST,
)
Split: OpBuilder = define(
    "TensorArraySplit(value: T, lengths: int64) -> T", gradient=_split_gradient, host=True
)
# The inverse of Split, for padded elements.
Join: OpBuilder = define(
    "TensorArrayJoin(padded: T, lengths: int64) -> T",
    gradient=lambda op, gradient: [Split(gradient, op.inputs[1]), None],
    host=True,
)
# The number of elements, and then their largest size on each axis, or -1 if none is written.
Extent: OpBuilder = define("TensorArrayExtent(flow: T) -> int32", shape=lambda flow: (None,), **_HOST)
# Cuts or pads to these sizes, where a missing axis counts as one of size 1. A last -1 keeps the other axes.
Fit: OpBuilder = define(
    "TensorArrayFit(x: T, sizes: int32) -> T",
    gradient=lambda op, gradient: [Fit(gradient, shape(op.inputs[0])), None],
    host=True,
)
