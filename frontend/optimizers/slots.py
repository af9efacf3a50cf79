"""Slots: the variables that an optimizer or an average keeps beside another, and names after it."""

from __future__ import annotations

import contextlib
from typing import Any

from graphlift.frontend.graph.scopes import colocate_with
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import get_variable, variable_scope
from graphlift.frontend.variables.variable import ResourceVariable, Variable


def _create(primary: Any, name: str, colocate: bool, known_shape: bool, **arguments: Any) -> Variable:
    use_resource = isinstance(primary, ResourceVariable) if isinstance(primary, Variable) else None
    placement = colocate_with(primary) if colocate else contextlib.nullcontext()
    with variable_scope(None, f"{primary.op.name}/{name}") as scope, placement:
        # The slot of one part of a partitioned variable is not partitioned again.
        scope.set_partitioner(None)
        slot = get_variable(
            "", trainable=False, use_resource=use_resource, validate_shape=known_shape, **arguments
        )
    part = getattr(primary, "_save_slice_info", None)
    if part and slot.shape.ndims:
        # Inside a variable scope this cuts at the wrong place, as the keys of TensorFlow's checkpoints do.
        suffix = "/" + slot.op.name[len(primary.op.name) + 1 :]
        slot._set_save_slice_info(
            type(part)(part.full_name + suffix, part.full_shape, part.var_offset, part.var_shape)
        )
    return slot


def create_slot(primary: Any, val: Any, name: str, colocate_with_primary: bool = True) -> Variable:
    """A slot of `primary` that starts as the tensor `val`."""
    return _create(primary, name, colocate_with_primary, val.shape.is_fully_defined(), initializer=val)


def create_slot_with_initializer(
    primary: Any, initializer: Any, shape: Any, dtype: Any, name: str, colocate_with_primary: bool = True
) -> Variable:
    """A slot of `primary` that `initializer`, a function or a tensor, fills."""
    known_shape = TensorShape(shape).is_fully_defined()
    shape = shape if callable(initializer) else None
    return _create(
        primary, name, colocate_with_primary, known_shape, initializer=initializer, shape=shape, dtype=dtype
    )


def filled_like(primary: Any, initializer: Any, dtype: Any) -> Any:
    """`initializer`, or the tensor that it makes if the shape of `primary` is known only when running."""
    if primary.shape.is_fully_defined():
        return initializer
    start = primary.initialized_value() if isinstance(primary, Variable) else primary
    return shaping.fill(shaping.shape(start), initializer([], dtype))


def create_zeros_slot(
    primary: Any, name: str, dtype: Any = None, colocate_with_primary: bool = True
) -> Variable:
    """A slot of zeros, shaped like `primary`."""
    dtype = primary.dtype.base_dtype if dtype is None else dtype
    zeros = filled_like(primary, Zeros(), dtype)
    return create_slot_with_initializer(primary, zeros, primary.shape, dtype, name, colocate_with_primary)
