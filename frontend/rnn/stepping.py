"""What the static and the dynamic drivers share: the first state, and stopping at each row's length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import reshape, shape, zeros_like
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.tensor_array import TensorArray
from graphlift.frontend.rnn.base import Step
from graphlift.frontend.tensor_shape import TensorShape, dimension_value


def regrouped(x: Tensor, axes: int, sizes: Any, known: Any) -> Tensor:
    """`x` with its first `axes` axes reshaped to `sizes`, whose static shape is `known`."""
    result = reshape(x, concat([sizes, shape(x)[axes:]], 0))
    result.set_shape(TensorShape(known).concatenate(x.shape[axes:]))
    return result


def common_size(tensors: Sequence[Tensor], axis: int, problem: str) -> Any:
    """The size that all `tensors` have along `axis`: a number if one of them knows it, or else a tensor."""
    known = {dimension_value(tensor.shape[axis]) for tensor in tensors} - {None}
    if len(known) > 1:
        raise ValueError(f"{problem} is not the same for all the elements in the input: {sorted(known)}")
    return known.pop() if known else shape(tensors[0])[axis]


def as_tensors(values: Any) -> Any:
    """A nest with its leaves converted to tensors, apart from TensorArrays."""
    return nest.map_structure(lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), values)


def shaped_like(value: Any, like: Any) -> Any:
    """`value`, which from now on has what is known of the shape of `like`, if both are tensors."""
    if isinstance(value, Tensor) and isinstance(like, Tensor):
        value.set_shape(like.shape)
    return value


def first_state(cell: Any, initial_state: Any, batch_size: Any, dtype: Any) -> Any:
    """`initial_state` if there is one, and otherwise the cell's own."""
    if initial_state is not None:
        return as_tensors(initial_state)
    if not dtype:
        raise ValueError("If there is no initial_state, you must give a dtype.")
    if getattr(cell, "get_initial_state", None) is not None:
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def as_lengths(sequence_length: Any) -> Tensor | None:
    """`sequence_length` as a vector of int32, if it is given."""
    if sequence_length is None:
        return None
    lengths = cast(convert_to_tensor(sequence_length, name="sequence_length"), dtypes.int32)
    if lengths.shape.ndims not in (None, 1):
        raise ValueError(
            f"sequence_length must be a vector of length batch_size, but saw shape: {lengths.shape}"
        )
    return lengths


def has_rows(value: Any) -> bool:
    """Whether a part of a state or an output has a batch axis."""
    return not isinstance(value, TensorArray) and value.shape.ndims != 0


def masked_step(step: Step, before: Any, active: Tensor, any_active: Tensor) -> Step:
    """A step's results where a row is `active`; elsewhere an output of zeros, and the state from `before`.

    Scalars belong to no row, and follow `any_active`. A TensorArray always takes its new value.
    """

    def choose(new: Any, old: Any) -> Any:
        if isinstance(new, TensorArray):
            return new
        return where(active if has_rows(new) else any_active, new, old)

    output, state = step
    nest.assert_same_structure(before, state)
    output = nest.map_structure(lambda part: choose(part, zeros_like(part)), output)
    return output, nest.map_structure(choose, state, before)
