"""Rules for making complex numbers and taking them apart."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from graphlift.lowering.registry import Array, rule
from graphlift.lowering.rules.math.elementwise import from_namespace

from_namespace({"Conj": "conj", "Real": "real", "Imag": "imag", "Angle": "angle"})


@rule("Complex")
def complex_(real: Array, imag: Array) -> Array:
    return jax.lax.complex(*jnp.broadcast_arrays(real, imag))
