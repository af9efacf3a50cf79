"""Assignment to a slice of a variable, as in `v[1:3].assign(x)`."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.dtypes import INDEX
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.operators import BUILDERS
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array import slicing


@slicing.takes_masks
def _assign_shape(
    ref: Operand, begin: Operand, end: Operand, strides: Operand, value: Operand, *, masks: slicing.Masks
) -> Shape:
    piece = slicing.sliced_shape(ref, begin, end, strides, masks=masks)
    if not shapes.product(piece) == value.size == 0:
        shapes.merge(piece, value.shape, problem="sliced l-value shape does not match r-value shape")
    return ref.shape


StridedSliceAssign = state.define_update(
    "StridedSliceAssign(ref: Ref[T], begin: Index, end: Index, strides: Index, value: T, "
    f"*, {slicing.MASK_ATTRS}) -> Ref[T]",
    _assign_shape,
    types={"Index": INDEX},
    constant=slicing.constant_bounds,
)


def _assign_slice(variable: Any, *operands: Any, **named: Any) -> Any:
    return state._after(variable, StridedSliceAssign(variable, *operands, **named))


BUILDERS["assign_slice"] = _assign_slice
