"""TensorArray: a list of tensors that a loop reads and writes by index.

It is a value made of two tensors: `flow` holds the elements, and `handle` counts the writes to each.
"""

from __future__ import annotations

import copy
from typing import Any, Self

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.regions import is_within
from graphlift.frontend.graph.scopes import control_dependencies, name_scope
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control import tensor_array_ops as ops
from graphlift.frontend.ops.control.basics import Assert, no_op
from graphlift.frontend.ops.math import elementwise, sequences
from graphlift.frontend.tensor_shape import TensorShape, to_sizes


def _ordered_before(flow: Tensor) -> set[Operation]:
    """The ops, newer than `flow`, that the open control dependencies wait for."""
    found, pending = set(), list(flow.graph.scopes.control_inputs)
    while pending:
        op = pending.pop()
        if op not in found and op._id > flow.op._id:
            found.add(op)
            pending += [*op.control_inputs, *(x.op for x in op.inputs)]
            pending += [inner for region in op.regions for inner in region.ops]
    return found


def _latest(flow: Tensor) -> Tensor:
    """`flow` after the writes that control dependencies put first: TensorFlow's arrays change in place."""
    kinds = ops.Write.definition, ops.Scatter.definition, ops.Unstack.definition
    earlier = _ordered_before(flow) if any(op.definition in kinds for op in flow.consumers()) else ()
    while writes := [op for op in flow.consumers() if op.definition in kinds and op in earlier]:
        if len(writes) > 1 or not is_within(flow.graph.scopes.region, writes[0].region):
            raise NotImplementedError(
                f"This TensorArray is used after '{writes[0].name}' wrote to it. Use the array that "
                "the write returned, and pass it through a loop or a cond as one of its values."
            )
        flow = writes[0].outputs[0]
    return flow


class TensorArray:
    """An array of tensors of one dtype. A write returns the array to use from then on.

    Reading an element twice is allowed, so `clear_after_read` is a hint, as are `tensor_array_name` and
    `colocate_with_first_write_call`.
    """

    _counts_writes = True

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
        self._listed = self.dynamic_size or not infer_shape
        self._size = None
        if flow is None:
            flow = ops.Reserve(size, dtype=self.dtype, name=name or "TensorArray")
            size = flow.op.inputs[0]
            handle = ops.Reserve(size, dtype=dtypes.int32, name=f"{flow.op.name}/writes/")
            self._size = None if dynamic_size else size.static.scalar("size")
        assert handle is not None
        self.flow: Tensor = flow
        self.handle: Tensor = handle

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._shape[0])

    def _components(self) -> list[Tensor]:
        return [self.flow, self.handle]

    def _with_components(self, components: list[Tensor]) -> Self:
        other = copy.copy(self)
        other.flow, other.handle = components
        return other

    def _as_value(self, value: TensorLike) -> Tensor:
        tensor = convert_to_tensor(value, name="value", preferred_dtype=self.dtype)
        if tensor.dtype.base_dtype is not self.dtype:
            raise ValueError(
                f"TensorArray dtype is {self.dtype.name} but Op is trying to write dtype {tensor.dtype.name}."
            )
        return tensor

    def _note_shape(self, found: Shape) -> None:
        if self._infer_shape:
            problem = "Inconsistent shapes in a TensorArray with infer_shape=True"
            self._shape[0] = shapes.merge(self._shape[0], found, problem=problem)

    def _put(self, build: OpBuilder, where: list[TensorLike], value: Tensor, name: str | None) -> Self:
        """The array after `build` has written `value`: at the index or indices in `where`, or from 0 on."""
        found = value.static.shape
        self._note_shape(found if build is ops.Write else found and found[1:])
        where = [convert_to_tensor(index, dtypes.int32) for index in where]
        handle, checks = self.handle, []
        if self._counts_writes and not self._listed:  # A list on the host sees a second write by itself.
            handle = ops.Mark(handle, where[0] if where else sequences.range(shape(value)[0]))
            checks = [handle] if where or self.flow.op.definition is not ops.Reserve.definition else []
        attrs = {"listed": self._listed, "dynamic_size": self.dynamic_size, "element_shape": self._shape[0]}
        flow = _latest(self.flow)
        with control_dependencies(checks):
            return self._with_components([build(flow, *where, value, name=name, **attrs), handle])

    def identity(self) -> Self:
        """The same array, after the current control dependencies."""
        return self._with_components([identity(_latest(self.flow)), self.handle])

    def mark_used(self) -> None:
        """Does nothing: graphlift never warns of an unused array."""

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return ops.Size(_latest(self.flow), name=name)

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """One element."""
        return ops.Read(
            _latest(self.flow), index, element_shape=self._shape[0], listed=self._listed, name=name
        )

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        """The array with one more element written."""
        return self._put(ops.Write, [index], self._as_value(value), name)

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, along a new first axis."""
        # Programs look this tensor up by the name that it has in TensorFlow.
        with name_scope(name, "TensorArrayStack", [self.flow]):
            stacked = ops.Stack(_latest(self.flow), element_shape=self._shape[0], name="TensorArrayGatherV3")
        stacked.set_shape(shapes.join((self._size,), self._shape[0]))
        return stacked

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Some elements, along a new first axis."""
        if self._infer_shape:
            return gather(self.stack(), indices, name=name)
        return ops.Gather(_latest(self.flow), indices, element_shape=self._shape[0], name=name)

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        with name_scope(name, "TensorArrayConcat", [self.flow]) as scope:
            if self._listed:
                return ops.Concat(_latest(self.flow), element_shape=self._shape[0], name=scope)[0]
            stacked = self.stack()
            sizes = shape(stacked)
            joined = reshape(stacked, concat([[sizes[0] * sizes[1]], sizes[2:]], 0), scope)
        joined.set_shape(self._shape[0] and (None, *self._shape[0][1:]))
        return joined

    def unstack(self, value: TensorLike, name: str | None = None) -> Self:
        """The array with the rows of `value` as its first elements."""
        return self._put(ops.Unstack, [], self._as_value(value), name)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        """The array with the rows of `value` written at `indices`."""
        return self._put(ops.Scatter, [indices], self._as_value(value), name)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> Self:
        """The array whose elements are pieces of `value` of these lengths."""
        with name_scope(name, "TensorArraySplit", [self.flow]) as scope:
            value, lengths = self._as_value(value), cast(lengths, dtypes.int64)
            known = set(lengths.static.ints or [None])
            if value.static.shape:
                self._note_shape((known.pop() if len(known) == 1 else None, *value.static.shape[1:]))
            size, count = self.size(), shape(lengths)[0]
            fits = size <= count if self.dynamic_size else elementwise.equal(size, count)
            problem = "TensorArray's size is not equal to the size of lengths:"
            with control_dependencies([Assert(fits, [problem, size, count])]):
                pieces = self._with_components([ops.Split(value, lengths, name=scope), self.handle])
        pieces._listed = True
        return pieces

    def close(self, name: str | None = None) -> Operation:
        """An op that does nothing: an array is freed after its last use."""
        return no_op(name)


class SequentialArray(TensorArray):
    """For the library's own loops, which write each index once and so need not pay for counting."""

    _counts_writes = False
