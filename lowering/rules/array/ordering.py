"""Rules for transposing, reversing and rolling."""

from __future__ import annotations

from graphlift.lowering.registry import Array, Check, Namespace, rule, sizes
from graphlift.lowering.rules.array.indices import check_each, within


@rule("Transpose", folds=True)
def transpose(xp: Namespace, x: Array, perm: Array) -> Array:
    return xp.transpose(x, sizes(perm))


@rule("ConjugateTranspose", folds=True)
def conjugate_transpose(xp: Namespace, x: Array, perm: Array) -> Array:
    return xp.conj(transpose(xp, x, perm))


@rule("ReverseV2", folds=True)
def reverse(xp: Namespace, x: Array, axis: Array) -> Array:
    return xp.flip(x, sizes(axis)) if x.ndim else x


@rule("ReverseSequence", folds=True)
def reverse_sequence(
    xp: Namespace, x: Array, lengths: Array, *, seq_dim: int, batch_dim: int, check: Check
) -> Array:
    limit = x.shape[seq_dim]
    check_each(xp, check, within(xp, lengths, limit + 1), lengths, "seq_lengths", f"is not in [0, {limit}]")
    steps, lengths = (
        xp.expand_dims(vector, tuple(other for other in range(x.ndim) if other != axis))
        for vector, axis in ((xp.arange(limit), seq_dim), (xp.clip(lengths, 0, limit), batch_dim))
    )
    return xp.take_along_axis(x, xp.where(steps < lengths, lengths - 1 - steps, steps), seq_dim)


@rule("Roll", folds=True)
def roll(xp: Namespace, x: Array, shift: Array, axis: Array) -> Array:
    for distance, along in zip(shift.ravel(), sizes(axis)):
        x = xp.roll(x, distance, along)
    return x


@rule("InvertPermutation", folds=True)
def invert_permutation(xp: Namespace, x: Array, *, check: Check) -> Array:
    (count,) = x.shape
    check_each(xp, check, within(xp, x, count), x, "x", f"is not between 0 and {count}")
    inverse = xp.argsort(x)
    check((xp.take(x, inverse) == xp.arange(count)).all(), "An entry is duplicated in the input.")
    return inverse
