"""Putting axes, or the elements along them, in another order."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.dtypes import COMPLEX, INDEX
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.selection import where_v2
from graphlift.frontend.ops.array.shaping import rank
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.elementwise import equal


def _transpose_shape(x: Operand, perm: Operand) -> Shape:
    problem = "perm must be a vector with an entry for each axis"
    (count,) = shapes.with_rank(shapes.merge(perm.shape, (x.rank,), problem=problem), 1)
    if count is None or perm.value is None:
        return shapes.unknown_sizes(count)
    order = perm.value.tolist()
    if sorted(order) != list(range(count)):
        raise ValueError(
            f"perm {order} is not a permutation: an axis is missing or out of range [0, {count})"
        )
    sizes = shapes.with_rank(x.shape, count)
    return tuple(sizes[axis] for axis in order)


def _reverse_shape(tensor: Operand, axis: Operand) -> Shape:
    shapes.with_rank(axis.shape, 1, "'axis' must be 1-D")
    if tensor.rank and axis.value is not None:
        problem = "An entry of 'axis' is out of valid range"
        axes = [shapes.wrap_axis(entry, tensor.rank, problem) for entry in axis.value.tolist()]
        if len(set(axes)) < len(axes):
            raise ValueError(f"axis {max(axes, key=axes.count)} specified more than once.")
    return tensor.shape


def _reverse_sequence_shape(input: Operand, seq_lengths: Operand, *, seq_dim: int, batch_dim: int) -> Shape:
    (count,) = shapes.with_rank(seq_lengths.shape, 1, "seq_lengths must be 1-dim")
    if input.shape is None:
        return None
    for name, axis in ("batch_dim", batch_dim), ("seq_dim", seq_dim):
        if not 0 <= axis < len(input.shape):
            raise ValueError(f"{name} must be < input rank and not negative: {axis} vs. {input.rank}")
    if seq_dim == batch_dim:
        raise ValueError(f"batch_dim == seq_dim == {seq_dim}, but they must differ")
    batch = shapes.merge_size(input.shape[batch_dim], count, "seq_lengths must have an entry for each row")
    return (*input.shape[:batch_dim], batch, *input.shape[batch_dim + 1 :])


def _roll_shape(input: Operand, shift: Operand, axis: Operand) -> Shape:
    shapes.with_rank_at_least(input.shape, 1, "input must be 1-D or higher")
    for name, operand in ("shift", shift), ("axis", axis):
        if (operand.rank or 0) > 1:
            problem = f"{name} must be a scalar or a 1-D vector"
            raise ValueError(f"Shape must be at most rank 1 but is rank {operand.rank}: {problem}")
    shapes.merge(
        shift.shape,
        axis.shape,
        problem="shift and axis must have the same size, so both shapes must be equal",
    )
    for entry in axis.ints or ():
        if input.rank and entry is not None:
            shapes.wrap_axis(entry, input.rank)
    return input.shape


_TRANSPOSING: dict[str, Any] = {"shape": _transpose_shape, "constant": ["perm"], "linear": True}
Transpose = define(
    "Transpose(x: T, perm: Tperm) -> T",
    types={"Tperm": INDEX},
    known=lambda x, perm: x.transpose(perm.tolist()),
    **_TRANSPOSING,
)
ConjugateTranspose = define(
    "ConjugateTranspose(x: T, perm: Tperm) -> T", types={"T": COMPLEX, "Tperm": INDEX}, **_TRANSPOSING
)
ReverseV2 = define(
    "ReverseV2(tensor: T, axis: Tidx) -> T",
    shape=_reverse_shape,
    types={"Tidx": INDEX},
    constant=["axis"],
    known=lambda tensor, axis: np.flip(tensor, axis.tolist()),
    linear=True,
)
ReverseSequence = define(
    "ReverseSequence(input: T, seq_lengths: Tlen, *, seq_dim: int, batch_dim: int = 0) -> T",
    shape=_reverse_sequence_shape,
    types={"Tlen": INDEX},
    linear=True,
)
Roll = define(
    "Roll(input: T, shift: Tshift, axis: Taxis) -> T",
    shape=_roll_shape,
    types={"Tshift": INDEX, "Taxis": INDEX},
    constant=["axis"],
    linear=True,
)
InvertPermutation = define(
    "InvertPermutation(x: T) -> T",
    shape=lambda x: shapes.with_rank(x.shape, 1, "invert_permutation expects a 1D vector"),
    types={"T": INDEX},
)


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """`a` with its axes in the order `perm`, or else reversed."""
    with name_scope(name, "transpose", [a, perm]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None:
            count = a.static.rank
            perm = sequences.range(rank(a) - 1, -1, -1) if count is None else list(reversed(range(count)))
        return (ConjugateTranspose if conjugate and a.dtype.is_complex else Transpose)(a, perm, name=scope)


def swap_with_last(a: Tensor, axis: int, conjugate: bool = False) -> Tensor:
    """`a`, whose rank may be unknown, with `axis` and its last axis exchanged."""
    if a.static.rank is not None:
        perm = list(range(a.static.rank))
        axis = shapes.wrap_axis(axis, len(perm))
        perm[axis], perm[-1] = perm[-1], perm[axis]
        return transpose(a, perm, conjugate=conjugate)
    count = rank(a)
    axes, other = sequences.range(count), count + axis if axis < 0 else axis
    order = where_v2(equal(axes, count - 1), other, where_v2(equal(axes, other), count - 1, axes))
    return transpose(a, order, conjugate=conjugate)


def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """`a` with its last two axes exchanged."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        shapes.with_rank_at_least(a.static.shape, 2, "Argument 'a' should be a (batch) matrix")
        return swap_with_last(a, -2, conjugate)


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """`tensor` reversed along each of the axes in the vector `axis`."""
    return ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """`input` with the first `seq_lengths[i]` steps of each sequence `i` reversed."""
    seq_dim = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_dim = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    return ReverseSequence(input, seq_lengths, seq_dim=seq_dim, batch_dim=batch_dim, name=name)


def roll(input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """`input` moved on by `shift` along `axis`; what leaves at one end enters at the other."""
    return Roll(input, shift, axis, name=name)


def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    """The vector `y` for which `y[x[i]]` is `i`."""
    return InvertPermutation(x, name=name)
