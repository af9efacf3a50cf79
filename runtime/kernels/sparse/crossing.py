"""Kernels that cross features."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import farmhash
import numpy as np

from graphlift.frontend.ops.sparse.crossing import DEFAULT_HASH_KEY
from graphlift.lowering.registry import Array, rule

_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)
_GOLDEN = np.uint64(0x9E3779B97F4A7800)


class _Input(NamedTuple):
    """The values of one input to a cross, in the order of their rows, and how many each row has."""

    values: Array
    counts: Array


def _inputs(
    indices: list[Array], values: list[Array], shapes: list[Array], dense: list[Array]
) -> list[_Input]:
    heights = [int(shape[0]) for shape in shapes] + [len(x) for x in dense]
    if len(set(heights)) > 1:
        raise ValueError(f"Expected batch size {heights[0]} in all the inputs of a cross, got {heights}")
    found = []
    for places, x in zip(indices, values):
        rows = places[:, 0]
        if len(rows) and (rows[0] < 0 or rows[-1] >= heights[0] or (rows[1:] < rows[:-1]).any()):
            raise ValueError("The rows of a sparse input to a cross are out of order or out of range")
        found.append(_Input(x, np.bincount(rows, minlength=heights[0])))
    return found + [_Input(x.ravel(), np.full(len(x), x.shape[1])) for x in dense]


def _cross(
    inputs: list[_Input], encode: Callable[[Array], Array], combine: Callable[[list[Array]], Array]
) -> tuple[Array, Array, Array]:
    """Within a row the combinations count up like a number whose last digit is the last input."""
    widths = functools.reduce(np.multiply, (x.counts for x in inputs))
    rows = np.repeat(np.arange(len(widths)), widths)
    places = rest = np.arange(len(rows)) - (np.cumsum(widths) - widths)[rows]
    picked = []
    for values, counts in reversed(inputs):
        rest, digit = np.divmod(rest, counts[rows])
        picked.append(encode(values)[(np.cumsum(counts) - counts)[rows] + digit])
    return np.stack([rows, places], 1), combine(picked[::-1]), np.array([len(widths), widths.max(initial=0)])


def _texts(values: Array) -> Array:
    return values if values.dtype == object else values.astype(bytes).astype(object)


def _joined(parts: list[Array]) -> Array:
    return np.array([b"_X_".join(words) for words in zip(*parts)], object)


def _fingerprints(values: Array) -> Array:
    if values.dtype != object:
        return values.astype(np.uint64)
    return np.fromiter(map(farmhash.fingerprint64, values.tolist()), np.uint64, len(values))


def _fingerprint_cat(a: Array, b: Array) -> Array:
    fold = lambda x: x ^ (x >> 47)
    return fold(fold((a ^ _MULTIPLIER ^ fold(b * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER)


def _hash_combine(a: Array, b: Array) -> Array:
    return a ^ (b + _GOLDEN + (a << 10) + (a.view(np.int64) >> 4).view(np.uint64))


def _crossing(
    mix: Callable[[Array, Array], Array],
    *operands: list[Array],
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
) -> tuple[Array, Array, Array]:
    def hashed(parts: list[Array]) -> Array:
        start = np.array([hash_key % 2**64], np.uint64)
        return functools.reduce(mix, parts, start) % (num_buckets or 2**63 - 1)

    if num_buckets < 0:
        raise ValueError(f"num_buckets is {num_buckets}, less than minimum 0")
    return _cross(_inputs(*operands), *((_fingerprints, hashed) if hashed_output else (_texts, _joined)))


rule("SparseCross")(functools.partial(_crossing, _fingerprint_cat))
rule("SparseFeatureCross")(functools.partial(_crossing, _hash_combine, hash_key=DEFAULT_HASH_KEY))
