"""Rules for the stateless random ops.

They draw from Philox 4x32-10 (Salmon and others, 2011), and turn its words into numbers as TensorFlow's CPU
kernels do, so that a seed gives the same sample here as there.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Check, rule, sizes
from graphlift.lowering.rules.random import classes_at, integers_from

_MULTIPLIERS = np.array([0xD2511F53, 0xCD9E8D57], np.uint64)
_KEY_STEP = np.array([0x9E3779B9, 0xBB67AE85], np.uint32)
_SEED_KEY = np.array([0x3EC8F720, 0x02461E29], np.uint32)
_BLOCKS_FOR_EACH_TRUNCATED = 64


def _halves(x: Array) -> tuple[Array, Array]:
    return x.astype(np.uint32), (x >> 32).astype(np.uint32)


def _philox(key: Array, *counter: Array) -> Array:
    """Four random words, along a new last axis, for each counter of four words."""

    def one_round(turn: Array, words: Any) -> Any:
        first, second = key + turn.astype(np.uint32) * _KEY_STEP
        (low0, high0), (low2, high2) = (
            _halves(x.astype(np.uint64) * m) for x, m in zip(words[::2], _MULTIPLIERS)
        )
        return [high2 ^ words[1] ^ first, low2, high0 ^ words[3] ^ second, low0]

    # Unrolled, XLA's CPU compiler would fuse the rounds into code that repeats each many times.
    return jnp.stack(lax.fori_loop(0, 10, one_round, list(jnp.broadcast_arrays(*counter))), -1)


@jax.jit
def _blocks(seed: Array, numbers: Array) -> Array:
    """The blocks of four words that have these uint64 `numbers` in the stream of `seed`."""
    first, second = jnp.asarray(seed).astype(np.int64).astype(np.uint64)
    mixed = _philox(_SEED_KEY, *_halves(first), *_halves(second))
    return _philox(mixed[:2], *_halves(numbers), mixed[2], mixed[3])


def _per_block(dtype: Any) -> int:
    return 2 if np.dtype(dtype).itemsize == 8 else 4


def _first_blocks(seed: Array, shape: tuple[Any, ...], dtype: Any) -> Array:
    return _blocks(seed, lax.iota(np.uint64, -(-math.prod(shape) // _per_block(dtype))))


def _arranged(values: Array, shape: tuple[Any, ...]) -> Array:
    return lax.dynamic_slice_in_dim(values.ravel(), 0, math.prod(shape)).reshape(shape)


def _joined(high: Array, low: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


@functools.partial(jax.jit, static_argnums=1)
def _fractions(blocks: Array, dtype: Any) -> Array:
    """Numbers in [0, 1), whose mantissas are the lowest bits of one word, or for float64 of two."""
    count, real = jnp.finfo(dtype).nmant, jnp.promote_types(dtype, np.float32)
    words = _joined(blocks[..., ::2], blocks[..., 1::2]) if count > 32 else blocks
    return (words & (2**count - 1)).astype(real) * 2.0**-count


@functools.partial(jax.jit, static_argnums=1)
def _normals(blocks: Array, dtype: Any) -> Array:
    """Box and Muller's transform of each pair of fractions."""
    fractions = _fractions(blocks, jnp.promote_types(dtype, np.float32))
    radii = jnp.sqrt(-2 * jnp.log(jnp.maximum(fractions[..., ::2], 1e-7)))
    angles = 2 * math.pi * fractions[..., 1::2]
    return jnp.stack([radii * jnp.sin(angles), radii * jnp.cos(angles)], -1).reshape(fractions.shape)


@rule("StatelessRandomUniform")
def uniform(shape: Array, seed: Array, *, dtype: DType) -> Array:
    return _arranged(_fractions(_first_blocks(seed, sizes(shape), dtype.numpy), dtype.numpy), sizes(shape))


@rule("StatelessRandomNormal")
def normal(shape: Array, seed: Array, *, dtype: DType) -> Array:
    return _arranged(_normals(_first_blocks(seed, sizes(shape), dtype.numpy), dtype.numpy), sizes(shape))


@rule("StatelessTruncatedNormal")
def truncated_normal(shape: Array, seed: Array, *, dtype: DType) -> Array:
    """Each few results have a stretch of the stream to themselves, and are its first normals within 2."""
    width = _per_block(dtype.numpy)
    groups = -(-math.prod(sizes(shape)) // width)
    starts = lax.iota(np.uint64, groups) * np.uint64(width * _BLOCKS_FOR_EACH_TRUNCATED)

    def read_on(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        results, found, numbers = state
        for candidate in _normals(_blocks(seed, numbers), dtype.numpy).T:
            is_kept = jnp.abs(candidate) < 2
            is_next = is_kept[:, None] & (found[:, None] == np.arange(width, dtype=np.int32))
            results, found = jnp.where(is_next, candidate[:, None], results), found + is_kept
        return results, found, numbers + 1

    nothing = jnp.zeros((groups, width), jnp.promote_types(dtype.numpy, np.float32))
    start = nothing, jnp.zeros(groups, np.int32), starts
    return _arranged(lax.while_loop(lambda state: (state[1] < width).any(), read_on, start)[0], sizes(shape))


@rule("StatelessRandomUniformInt")
def integers(shape: Array, seed: Array, low: Array, high: Array, *, check: Check) -> Array:
    blocks = _first_blocks(seed, sizes(shape), low.dtype)
    words = _joined(blocks[..., 1::2], blocks[..., ::2]) if low.dtype.itemsize == 8 else blocks
    return _arranged(integers_from(jnp, sizes(shape), low, high, check)(words), sizes(shape))


@rule("StatelessMultinomial")
def multinomial(logits: Array, num_samples: Array, seed: Array) -> Array:
    shape = logits.shape[0], num_samples.item()
    quantiles = _arranged(_fractions(_first_blocks(seed, shape, np.float64), np.float64), shape)
    return classes_at(logits.astype(np.float64), quantiles)
