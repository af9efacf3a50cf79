"""Joining tensors along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import INDEX, DType
from graphlift.frontend.graph import arrays
from graphlift.frontend.graph.convert import convert_to_tensor, register_tensor_conversion_function
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.older_calls import axis_first_concat
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.ops.basic import cast, identity


def _pack_shape(values: list[Operand], *, axis: int) -> Shape | Operand:
    element = shapes.merge(*(x.shape for x in values), problem="Shapes of all inputs must match")
    if element is None:  # As in `fill([batch_size], 0)`, with a placeholder that was given no shape.
        return Operand(values[0].dtype, None, length=len(values))
    axis = shapes.wrap_axis(axis, len(element) + 1)
    return (*element[:axis], len(values), *element[axis:])


def _concat_shape(values: list[Operand], axis: Operand) -> Shape:
    along = axis.scalar("axis")
    ranks = {len(x.shape) for x in values if x.shape is not None}
    if len(ranks) > 1:
        raise ValueError(f"Ranks of all input tensors should match, but are {sorted(ranks)}")
    if 0 in ranks:
        raise ValueError("Can't concatenate scalars (use tf.stack instead)")
    if not ranks or along is None:
        return shapes.unknown_sizes(next(iter(ranks), None))
    (rank,) = ranks
    along = shapes.wrap_axis(along, rank)
    parts = [
        (x.length,) if x.shape is None and rank == 1 else shapes.with_rank(x.shape, rank) for x in values
    ]
    others = ((*part[:along], None, *part[along + 1 :]) for part in parts)
    merged = shapes.merge(*others, problem="Dimensions of inputs should match") or ()
    return (*merged[:along], shapes.total(part[along] for part in parts), *merged[along + 1 :])


Pack = define(
    "Pack(values: N * T, *, axis: int = 0) -> T",
    shape=_pack_shape,
    known=lambda values, *, axis: np.stack(values, axis),
    linear=True,
)
ConcatV2 = define(
    "ConcatV2(values: N * T, axis: Tidx) -> T",
    shape=_concat_shape,
    types={"Tidx": INDEX},
    constant=["axis"],
    known=lambda values, axis: np.concatenate(values, int(axis)),
    linear=True,
)


def _pack_nested(value: Sequence[Any], dtype: DType | None, name: str | None, as_ref: bool) -> Any:
    """Convert a list that holds tensors, at any depth."""
    first: Any = next((leaf for leaf in arrays.leaves(value) if isinstance(leaf, Operators)), None)
    if first is None:
        return NotImplemented
    if dtype is not None:
        value = [cast(entry, dtype) if isinstance(entry, Operators) else entry for entry in value]
    return Pack(value, T=dtype or first.dtype, name=name or "packed")


register_tensor_conversion_function((list, tuple), _pack_nested, priority=99)


def stack(values: Sequence[TensorLike], axis: int = 0, name: str | None = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    if axis == 0:
        return convert_to_tensor(values, name=name)
    return Pack(values, axis=axis, name=name)


def parallel_stack(values: Sequence[TensorLike], name: str | None = "parallel_stack") -> Tensor:
    """`stack` along a new first axis."""
    return Pack(values, name=name)


@axis_first_concat
def concat(values: Sequence[TensorLike], axis: TensorLike, name: str | None = "concat") -> Tensor:
    """Tensors joined along an axis that they already have."""
    values = values if isinstance(values, list | tuple) else [values]
    if not values:
        raise ValueError("concat needs at least one tensor")
    if len(values) == 1:
        convert_to_tensor(axis, name="concat_dim").static.scalar("axis")
        return identity(values[0], name)
    return ConcatV2(values, axis, name=name)
