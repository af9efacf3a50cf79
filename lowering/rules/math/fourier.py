"""Rules for the Fourier transforms."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from graphlift.frontend.ops.math.fourier import SUFFIXES
from graphlift.lowering.registry import Array, rule, sizes


def _row_major(x: Array) -> Array:
    """XLA's CPU transform refuses the column-major layout that it would take from a neighbouring solver.

    A vector has only one layout, so none is passed on through it.
    """
    return lax.optimization_barrier(jnp.ravel(x)).reshape(x.shape)


def _complex(transform: Callable[..., Array], count: int, x: Array) -> Array:
    return x if 0 in x.shape else _row_major(transform(_row_major(x), axes=range(-count, 0)))


def _real(transform: Callable[..., Array], count: int, x: Array, fft_length: Array) -> Array:
    lengths = sizes(fft_length)
    if 0 in lengths:
        last = lengths[-1] // 2 + 1 if lengths[-1] and transform is jnp.fft.rfftn else lengths[-1]
        return jnp.zeros((*x.shape[:-count], *lengths[:-1], last), x.dtype).real
    return _row_major(transform(_row_major(x), lengths, range(-count, 0)))


for _count, _suffix in SUFFIXES.items():
    rule(f"FFT{_suffix}")(functools.partial(_complex, jnp.fft.fftn, _count))
    rule(f"IFFT{_suffix}")(functools.partial(_complex, jnp.fft.ifftn, _count))
    rule(f"RFFT{_suffix}")(functools.partial(_real, jnp.fft.rfftn, _count))
    rule(f"IRFFT{_suffix}")(functools.partial(_real, jnp.fft.irfftn, _count))
