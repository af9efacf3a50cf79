"""Rules for identity and casts."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from graphlift.frontend.dtypes import DType
from graphlift.lowering.registry import Array, Namespace, rule


@rule("Identity", "IdentityN", "StopGradient", "PlaceholderWithDefault", folds=True)
def identity(xp: Namespace, x: Array) -> Array:
    return x


@rule("Cast", folds=True)
def cast(xp: Namespace, x: Array, *, SrcT: DType, DstT: DType, Truncate: bool) -> Array:
    if SrcT.on_host or DstT.on_host:
        raise NotImplementedError(f"Cast {SrcT.name} to {DstT.name} is not supported")
    if Truncate:
        raise NotImplementedError("Cast with Truncate=True is not supported")
    if x.dtype == object and DstT.is_integer:  # Symbolic sizes fit any integer type.
        return x
    if SrcT.is_complex and not DstT.is_complex:
        x = x.real
    if SrcT.is_inexact and DstT.is_integer:
        x = _cut_as_x86_does(
            xp, x, np.dtype(np.int64 if DstT.size == 8 or DstT.name == "uint32" else np.int32), DstT
        )
    return x.astype(DstT.numpy)


def _cut_as_x86_does(xp: Namespace, x: Array, wide: np.dtype, target: DType) -> Array:
    """TensorFlow's CPU casts give the lowest integer out of range, and then wrap; XLA's would saturate."""
    if target.name == "uint64":
        return x
    x = x.astype(np.promote_types(np.float32, x.dtype) if x.dtype.kind == "f" else np.float32)
    lowest = np.iinfo(wide).min
    return xp.where(xp.abs(x) < -float(lowest), x.astype(wide), wide.type(lowest))


@rule("Bitcast")
def bitcast(x: Array, *, type: DType) -> Array:
    if x.dtype.kind != "c" and not type.is_complex:
        return lax.bitcast_convert_type(x, type.numpy)
    # XLA casts the bits of real numbers only, and `view` works round that along a last axis.
    if x.dtype.itemsize < type.size:
        return jnp.asarray(x).view(type.numpy)[..., 0]
    parts = jnp.asarray(x)[..., None].view(type.numpy)
    return parts[..., 0] if x.dtype.itemsize == type.size else parts
