"""A counter-based random generator that gives the same numbers in NumPy and in XLA.

Element `i` of a draw is a keyed hash of `i`. There is no state and no rejection, so XLA fuses a draw into
its consumer, and NumPy can fill a large array piece by piece. It is not for cryptography.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from graphlift.lowering.registry import Array, Namespace

_CHUNK = 1 << 15  # The temporaries of one chunk stay in the processor's cache.
_CHUNKS_FOR_THREADS = 8
# The shifts and multipliers of the "triple32" integer hash, a permutation of the 32-bit words.
_ROUNDS = ((17, np.uint32(0xED5AD4BB)), (11, np.uint32(0xAC4C1B51)), (15, np.uint32(0x31848BAB)))
_SECOND_KEY = np.array([0x9E3779B9, 0x7F4A7C15], np.uint32)


def bits(index: Array, key: Array) -> Array:
    """32 random bits for each uint32 in `index`. Under one key, no two indices give the same word."""
    word = index + key[0]
    for number, (shift, multiplier) in enumerate(_ROUNDS):
        word ^= word >> shift
        word *= multiplier
        if number == 0:
            word ^= key[1]
    word ^= word >> 14
    return word


def leading_bits(index: Array, key: Array, count: int) -> Array:
    """Unsigned integers of `count` random bits, up to 64."""
    if count <= 32:
        return bits(index, key) >> (32 - count)
    high, low = (bits(index, k).astype(np.uint64) for k in (key, key[::-1] ^ _SECOND_KEY))
    return (high << 32 | low) >> (64 - count)


def _steps(index: Array, key: Array, dtype: Any) -> tuple[Array, int]:
    """Whole numbers with as many bits as `dtype` holds exactly, as float32 or float64, and that many."""
    count = jnp.finfo(dtype).nmant + 1
    signed, real = (np.int64, np.float64) if count > 32 else (np.int32, np.float32)
    return leading_bits(index, key, count).astype(signed).astype(real), count


def uniform(index: Array, key: Array, dtype: Any) -> Array:
    """Numbers in [0, 1) that `dtype` holds exactly, so that none rounds up to 1."""
    steps, count = _steps(index, key, dtype)
    return steps * 2.0**-count


def normal(xp: Namespace, index: Array, key: Array, dtype: Any, bound: float = math.inf) -> Array:
    """Standard normal numbers within `bound` of zero, by the inverse of the distribution function."""
    steps, count = _steps(index, key, jnp.promote_types(dtype, np.float32))
    # The middles of the steps are symmetric about zero, and never reach the poles at -1 and 1.
    centered = (steps - (2.0 ** (count - 1) - 0.5)) * (2.0 ** (1 - count) * math.erf(bound / math.sqrt(2)))
    values = (scipy.special.erfinv if xp is np else jax.lax.erf_inv)(centered) * math.sqrt(2)
    return values if bound == math.inf else xp.clip(values, -bound, bound)


def draw(xp: Namespace, shape: tuple[Any, ...], dtype: Any, sample: Callable[[Array], Array]) -> Array:
    """An array whose elements are `sample` of their flat indices."""
    size = math.prod(shape)
    if xp is not np:
        return sample(jax.lax.iota(np.uint32, size)).astype(dtype).reshape(shape)
    flat = np.empty(size, dtype)

    def fill(start: int) -> None:
        flat[start : start + _CHUNK] = sample(np.arange(start, min(start + _CHUNK, size), dtype=np.uint32))

    starts = range(0, size, _CHUNK)
    if len(starts) < _CHUNKS_FOR_THREADS or not threading.main_thread().is_alive():
        list(map(fill, starts))
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(np.errstate(all="ignore")(fill), starts))
    return flat.reshape(shape)
