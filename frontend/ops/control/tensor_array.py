"""TensorArray: a list of tensors that a loop reads and writes by index.

It is a value. Its `flow` tensor stands for the stacked elements, so the gradient of an array is an ordinary
tensor. Each element is written at most once.
"""

from __future__ import annotations

import copy
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph import shapes
from graphlift.frontend.graph.builder import OpBuilder, define
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.graph.shapes import Operand, Shape
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, shape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.tensor_shape import TensorShape, to_sizes


def _reserve_shape(size: Operand) -> Shape:
    count = size.scalar("size")
    if count is not None and count < 0:
        raise ValueError(f"Size should be >= 0, but is {count}")
    return None


def _write_shape(flow: Operand, index: Operand, value: Operand, *, listed: bool) -> Shape:
    index.scalar("index")
    if flow.shape is not None and not listed:
        shapes.merge(
            flow.shape[1:],
            value.shape,
            problem="Could not write to TensorArray, whose elements have another shape",
        )
    return None


def _read_shape(flow: Operand, index: Operand, *, element_shape: Shape) -> Shape:
    index.scalar("index")
    return element_shape


def _scatter_shape(flow: Operand, indices: Operand, value: Operand) -> Shape:
    rows = shapes.with_rank_at_least(value.shape, 1)
    shapes.merge(indices.shape, (rows and rows[0],), problem="Expected one index for each row of the value")  # type: ignore[arg-type]
    return None


def _write_gradient(op: Operation, gradient: Any) -> list[Any]:
    gradient = convert_to_tensor(gradient)
    return [gradient, None, Read(gradient, op.inputs[1], element_shape=op.inputs[2].static.shape)]


def _read_gradient(op: Operation, gradient: Any) -> list[Any]:
    flow, index = op.inputs
    return [IndexedSlices(expand_dims(gradient, 0), expand_dims(index, 0), shape(flow)), None]


def _scatter_gradient(op: Operation, gradient: Any) -> list[Any]:
    gradient = convert_to_tensor(gradient)
    return [gradient, None, gather(gradient, op.inputs[1])]


def _unstack_gradient(op: Operation, gradient: Any) -> list[Any]:
    gradient = convert_to_tensor(gradient)
    return [gradient, gradient[: shape(op.inputs[1])[0]]]


# `listed` arrays (of dynamic size, or with elements of several shapes) are kept as lists on the host.
_WRITING = "listed: bool, dynamic_size: bool"
Reserve = define(
    "TensorArrayReserve(size: int32, *, dtype: dtype) -> dtype", shape=_reserve_shape, constant=["size"]
)
Write = define(
    f"TensorArrayWrite(flow: T, index: int32, value: T, *, {_WRITING}) -> T",
    shape=_write_shape,
    gradient=_write_gradient,
    takes_opaque=True,
    hints=["dynamic_size"],
)
Scatter = define(
    f"TensorArrayScatter(flow: T, indices: int32, value: T, *, {_WRITING}) -> T",
    shape=_scatter_shape,
    gradient=_scatter_gradient,
    takes_opaque=True,
    hints=["dynamic_size"],
)
Unstack = define(
    "TensorArrayUnstack(flow: T, value: T, *, dynamic_size: bool) -> T",
    shape=lambda flow, value: shapes.with_rank_at_least(value.shape, 1) and None,
    gradient=_unstack_gradient,
    takes_opaque=True,
)
Read = define(
    "TensorArrayRead(flow: T, index: int32, *, element_shape: shape) -> T",
    shape=_read_shape,
    gradient=_read_gradient,
    takes_opaque=True,
)
Stack = define(
    "TensorArrayStack(flow: T, *, element_shape: shape) -> T",
    shape=lambda flow, *, element_shape: shapes.join((None,), element_shape),
    gradient=lambda op, gradient: convert_to_tensor(gradient),
    takes_opaque=True,
)
Size = define("TensorArraySize(flow: T) -> int32", shape=shapes.scalar_shape, takes_opaque=True)
Concat = define(
    "TensorArrayConcat(flow: T) -> (T, int64)",
    shape=lambda flow: [None, (None,)],
    gradient=lambda op, gradient, _: Split(gradient, op.outputs[1]),
    host=True,
    takes_opaque=True,
)
Split: OpBuilder = define(
    "TensorArraySplit(value: T, lengths: int64) -> T",
    gradient=lambda op, gradient: [Concat(gradient)[0], None],
    host=True,
    takes_opaque=True,
)


class TensorArray:
    """An array of tensors of one dtype. A write returns the array to use from then on.

    Reading an element twice is allowed, so `clear_after_read` is a hint, as are `tensor_array_name` and
    `colocate_with_first_write_call`.
    """

    def __init__(
        self,
        dtype: Any,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is None and size is None:
            raise ValueError("Size must be provided if handle is not provided")
        if handle is not None and (size is not None or flow is None):
            raise ValueError("A handle needs a flow, and cannot have a size")
        self.dtype = dtypes.as_dtype(dtype).base_dtype
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._shape = [to_sizes(element_shape)]  # Shared by every version of the array.
        self._size = None
        if flow is None:
            flow = Reserve(size, dtype=self.dtype, name=name or "TensorArray")
            self._size = None if dynamic_size else flow.op.inputs[0].static.scalar("size")
        self.flow: Tensor = flow

    @property
    def handle(self) -> Tensor:
        return self.flow

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._shape[0])

    def _components(self) -> list[Tensor]:
        return [self.flow]

    def _with_components(self, components: list[Tensor]) -> TensorArray:
        other = copy.copy(self)
        (other.flow,) = components
        return other

    def _element(self, value: TensorLike, stacked: bool) -> Tensor:
        """`value` as a tensor. Its shape, or that of its rows, is noted as the elements'."""
        tensor = convert_to_tensor(value, name="value", preferred_dtype=self.dtype)
        if tensor.dtype.base_dtype is not self.dtype:
            raise ValueError(
                f"TensorArray dtype is {self.dtype.name} but Op is trying to write dtype {tensor.dtype.name}."
            )
        if self._infer_shape:
            found = tensor.static.shape
            problem = "Inconsistent shapes in a TensorArray with infer_shape=True"
            self._shape[0] = shapes.merge(
                self._shape[0], found[1:] if found and stacked else found, problem=problem
            )
        return tensor

    @property
    def _writing(self) -> dict[str, bool]:
        return {"listed": self.dynamic_size or not self._infer_shape, "dynamic_size": self.dynamic_size}

    def identity(self) -> TensorArray:
        """The same array, after the current control dependencies."""
        return self._with_components([identity(self.flow)])

    def mark_used(self) -> None:
        """Does nothing: graphlift never warns of an unused array."""

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return Size(self.flow, name=name)

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """One element."""
        return Read(self.flow, index, element_shape=self._shape[0], name=name)

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with one more element written."""
        return self._with_components(
            [Write(self.flow, index, self._element(value, False), name=name, **self._writing)]
        )

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, along a new first axis."""
        stacked = Stack(self.flow, element_shape=self._shape[0], name=name)
        stacked.set_shape(shapes.join((self._size,), self._shape[0]))
        return stacked

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Some elements, along a new first axis."""
        return gather(self.stack(), indices, name=name)

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        with name_scope(name, "TensorArrayConcat", [self.flow]) as scope:
            if self._infer_shape:
                stacked = self.stack()
                sizes = shape(stacked)
                joined = reshape(stacked, concat([[sizes[0] * sizes[1]], sizes[2:]], 0), scope)
            else:
                joined = Concat(self.flow, name=scope)[0]
        joined.set_shape(self._shape[0] and (None, *self._shape[0][1:]))
        return joined

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` as its first elements."""
        flow = Unstack(self.flow, self._element(value, True), dynamic_size=self.dynamic_size, name=name)
        return self._with_components([flow])

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` written at `indices`."""
        return self._with_components(
            [Scatter(self.flow, indices, self._element(value, True), name=name, **self._writing)]
        )

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """The array whose elements are pieces of `value` of these lengths."""
        value = convert_to_tensor(value, self.dtype)
        return self._with_components([Split(value, cast(lengths, dtypes.int64), name=name)])

    def close(self, name: str | None = None) -> Operation:
        """An op that does nothing: an array is freed after its last use."""
        return no_op(name)
