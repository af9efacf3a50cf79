"""TensorFlow's TensorArrays, which are mutable, as graphlift's, which are values.

There a `flow` is a scalar that orders the accesses. Here it holds the elements, and the flow of a gradient
array holds the gradient of all the stacked elements, so that adding flows adds gradients.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlift.frontend.dtypes import DType, resource
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.shaping import expand_dims, reshape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control import tensor_array_ops as ops
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.math.elementwise import add, add_n
from graphlift.frontend.serialization.foreign.forms import build, translates
from graphlift.frontend.serialization.foreign.frames import POP, PUSH, Item, Structure

SUMS = ("Add", "AddV2", "AddN")
_PASSING = ("Identity", "StopGradient", "Enter", "Exit", "Switch", "Merge", "NextIteration", PUSH, POP, *SUMS)
FLOW_OUTPUTS = {
    f"TensorArray{kind}V3": int(kind in ("", "Grad")) for kind in ("", "Grad", "Write", "Scatter", "Split")
}
_ADDS_ROWS = "_adds_rows"


class Array(NamedTuple):
    """What stands for a handle."""

    size: Tensor
    element_dtype: DType
    element_shape: Shape
    dynamic_size: bool
    listed: bool
    is_gradient: bool = False

    @property
    def dtype(self) -> DType:
        return resource


def _array_name(structure: Structure, item: Item) -> str:
    while item.op != "TensorArrayV3" and item.op.startswith("TensorArray") and item.inputs:
        item = structure.producer(structure.origin(item.inputs[0]))
    return item.name


def find_flows(structure: Structure) -> dict[Item, str]:
    """The nodes that pass on or add up flows, each with the name of the node that makes its array."""
    pending: list[tuple[Item, str]] = []
    neighbours: dict[Item, list[Item]] = {}
    for item in structure.items.values():
        if item.op.startswith("TensorArray") and item.op.endswith("V3") and item.inputs[1:]:
            pending.append((structure.producer(item.inputs[-1]), _array_name(structure, item)))
        elif item.op in _PASSING:
            refs = item.inputs[:1] if item.op == "Switch" else item.inputs[item.op == PUSH :]
            for name, index in structure.pushed(item).inputs[1:] if item.op == POP else refs:
                source = structure.producer((name, index))
                if FLOW_OUTPUTS.get(source.op) == index:
                    pending.append((item, _array_name(structure, source)))
                elif source.op in _PASSING:
                    neighbours.setdefault(source, []).append(item)
                    neighbours.setdefault(item, []).append(source)
    flows: dict[Item, str] = {}
    for item, name in pending:
        if item.op in _PASSING and item not in flows:
            flows[item] = name
            pending += [(other, name) for other in neighbours.get(item, ())]
    return flows


def _source(x: Tensor) -> Tensor:
    while x.op.type == "Identity":
        x = x.op.inputs[0]
    return x


def _prefix_length(indices: Tensor) -> Tensor | None:
    """`n`, if the indices are `range(n)`."""
    op = _source(indices).op
    if op.type == "Range" and [x.static.value for x in op.inputs[::2]] == [0, 1]:
        return _source(op.inputs[1])
    return None


def _covers(array: Array, indices: Tensor, flow: Tensor) -> bool:
    """Whether the indices are all of the array's, in order."""
    length, size = _prefix_length(indices), _source(array.size)
    if length is None or array.dynamic_size:
        return length is not None and length.op.type == "TensorArraySize" and length.op.inputs[0] is flow
    return length is size or (size.static.value is not None and size.static.value == length.static.value)


def zero_flow(flow: Tensor) -> Tensor:
    """The gradient of an array that nothing depends on."""
    return zeros_like(ops.Stack(flow, element_shape=None))


def _rows_added(total: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    return build("TensorScatterAdd", total, reshape(indices, [-1, 1]), rows)


def _gradient_rows(flow: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    result = _rows_added(zero_flow(flow), indices, rows)
    result.op.annotations[_ADDS_ROWS] = True
    return result


def add_flows(array: Array, terms: Sequence[Tensor]) -> Tensor:
    """The sum of gradient flows. A scalar among them is TensorFlow's zero."""

    def plus(total: Tensor, term: Tensor) -> Tensor:
        op = _source(term).op
        if _ADDS_ROWS in op.annotations and op.region is term.op.region:
            return _rows_added(total, *op.inputs[1:])  # In a loop this touches one row, and not them all.
        # Arrays that grow may differ in length, which must fail rather than broadcast.
        return add_n([total, term]) if array.dynamic_size else add(total, term)

    dense = [term for term in terms if term.static.shape != ()]
    return functools.reduce(plus, dense) if dense else cast(terms[0], array.element_dtype)


@translates(
    "TensorArrayV3(size: int32, *, dtype: dtype, element_shape: shape = None, dynamic_size: bool = False, "
    "clear_after_read: bool = True, identical_element_shapes: bool = False, tensor_array_name: str = '')"
)
def _new(
    size: Tensor, *, dtype: DType, element_shape: Shape, dynamic_size: bool, identical_element_shapes: bool
) -> list[Any]:
    array = Array(size, dtype, element_shape, dynamic_size, dynamic_size or not identical_element_shapes)
    return [array, ops.Reserve(size, dtype=dtype)]


def _access(signature: str) -> Any:
    kind, _, rest = signature.partition("(")
    return translates(f"TensorArray{kind}V3(handle: resource, {rest}")


@_access("Grad(flow: F, *, source: str)")
def _gradient(array: Array, flow: Tensor) -> list[Any]:
    return [array._replace(is_gradient=True), flow]


@_access("Size(flow: F)")
def _size(array: Array, flow: Tensor) -> Tensor:
    return ops.Size(flow) if array.dynamic_size else array.size


@_access("Read(index: int32, flow: F, *, dtype: dtype)")
def _read(array: Array, index: Tensor, flow: Tensor) -> Tensor:
    return ops.Read(flow, index, element_shape=array.element_shape, listed=array.listed)


@_access("Write(index: int32, value: T, flow: F)")
def _write(array: Array, index: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    if array.is_gradient:
        return _gradient_rows(flow, index, expand_dims(value, 0))
    return ops.Write(flow, index, value, listed=array.listed, dynamic_size=array.dynamic_size)


@_access("Gather(indices: int32, flow: F, *, dtype: dtype, element_shape: shape = None)")
def _gather(array: Array, indices: Tensor, flow: Tensor, *, element_shape: Shape) -> Tensor:
    known = array.element_shape if element_shape is None else element_shape
    if _covers(array, indices, flow):
        return ops.Stack(flow, element_shape=known)
    if array.listed and not array.is_gradient:
        return ops.Gather(flow, indices, element_shape=known)
    return gather(ops.Stack(flow, element_shape=known), indices)


@_access("Scatter(indices: int32, value: T, flow: F)")
def _scatter(array: Array, indices: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    if array.is_gradient:
        return value if _covers(array, indices, flow) else _gradient_rows(flow, indices, value)
    if _prefix_length(indices) is not None:
        return ops.Unstack(flow, value, listed=array.listed, dynamic_size=array.dynamic_size)
    return ops.Scatter(flow, indices, value, listed=array.listed, dynamic_size=array.dynamic_size)


@_access("Concat(flow: F, *, dtype: dtype, element_shape_except0: shape = None)")
def _concat(array: Array, flow: Tensor) -> list[Tensor]:
    return ops.Concat(flow)


@_access("Split(value: T, lengths: int64, flow: F)")
def _split(array: Array, value: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    return ops.Split(value, lengths)


@_access("Close()")
def _close(array: Array) -> Operation:
    return no_op()
