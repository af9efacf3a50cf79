"""Rules for TensorArrays on the device, where one is an array of all its elements from its first write on."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.tensor_shape import Shape
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.registry import Array, Check, Namespace, rule
from graphlift.lowering.rules.array.indices import position
from graphlift.lowering.values import DEAD, Opaque, Rows

OUT_OF_RANGE = "Tried to {} index {{}} but array is not resizeable and size is: {}"
WRITTEN_TWICE = "Could not write to TensorArray index {} because it has already been written to."


def length(flow: Any) -> Any:
    if flow is DEAD:
        flow.dense()
    return flow.size if isinstance(flow, Rows) else flow.shape[0]


def filled(xp: Namespace, flow: Any, element_shape: Any, dtype: Any) -> Array:
    """The array of all elements, which is zeros if none is written yet."""
    if not isinstance(flow, Opaque):
        return flow
    if element_shape is None or None in element_shape:
        kind = NotImplementedError if length(flow) == 0 else ValueError
        raise kind("The TensorArray has no elements written, and their shape is not fully defined")
    return xp.full((length(flow), *element_shape), b"" if dtype == np.object_ else 0, dtype)


def _writable(flow: Any, element: Any, dtype: Any, listed: bool) -> Array:
    if listed:
        raise Uncompilable("it writes a TensorArray of dynamic size or mixed shapes")
    return jnp.asarray(filled(jnp, flow, element, dtype))


def _inside(index: Array, flow: Any) -> Array:
    return (index >= 0) & (index < length(flow))


@rule("TensorArrayReserve", folds=True)
def reserve(xp: Namespace, size: Array) -> Rows:
    return Rows(size.item())


@rule("TensorArraySize", folds=True)
def size(xp: Namespace, flow: Any) -> Array:
    return np.array(length(flow), object)


@rule("TensorArrayRead")
def read(flow: Any, index: Array, *, element_shape: Shape, T: DType, check: Check) -> Array:
    check(_inside(index, flow), f"Tried to read from index {{}} but array size is: {length(flow)}", index)
    rows = filled(jnp, flow, element_shape, T.numpy)
    if length(flow) == 0:
        return jnp.zeros(rows.shape[1:], T.numpy)
    return jax.lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)


@rule("TensorArrayMark")
def mark(counts: Any, indices: Array, *, check: Check) -> Array:
    counts, indices = jnp.asarray(filled(jnp, counts, (), np.int32)), jnp.ravel(indices)
    if counts.size == 0 or indices.size == 0:
        return counts
    places = jnp.where(indices < 0, counts.size, indices)  # The write itself reports an index out of range.
    counts = counts.at[places].add(1, mode="drop")
    repeated = counts.at[places].get(mode="fill", fill_value=0) > 1
    check(~repeated.any(), WRITTEN_TWICE, jnp.where(repeated, indices, 0).max())
    return counts


@rule("TensorArrayWrite")
def write(flow: Any, index: Array, value: Array, *, listed: bool, check: Check) -> Array:
    rows = _writable(flow, value.shape, value.dtype, listed)
    check(_inside(index, flow), OUT_OF_RANGE.format("write to", length(flow)), index)
    if length(flow) == 0:
        return rows
    return jax.lax.dynamic_update_index_in_dim(rows, value, index, 0, allow_negative_indices=False)


@rule("TensorArrayScatter")
def scatter(flow: Any, indices: Array, value: Array, *, listed: bool, check: Check) -> Array:
    rows = _writable(flow, value.shape[1:], value.dtype, listed)
    if indices.size == 0:
        return rows
    inside = _inside(indices, flow)
    check(
        inside.all(),
        OUT_OF_RANGE.format("write to", length(flow)),
        jnp.take(indices, position(jnp, inside, largest=False)),
    )
    return rows.at[indices].set(value)


def unstacked(xp: Namespace, flow: Any, value: Array, dynamic_size: bool) -> Array:
    have, given = length(flow), value.shape[0]
    if have == given or (dynamic_size and given > have):
        return value
    if given > have:
        raise ValueError(f"Max scatter index must be < array size ({given - 1} vs. {have})")
    return xp.concatenate([value, filled(xp, flow, value.shape[1:], value.dtype)[given:]])


@rule("TensorArrayUnstack")
def unstack(flow: Any, value: Array, *, dynamic_size: bool) -> Array:
    return unstacked(jnp, flow, value, dynamic_size)


@rule("TensorArrayStack")
def stack(flow: Any, *, element_shape: Shape, T: DType) -> Array:
    return filled(jnp, flow, element_shape, T.numpy)


@rule("JoinTape")
def join_tape(tape: Array, count: Array, empty: Array) -> Array:
    if isinstance(tape, Opaque):
        return empty
    if tape.dtype.kind == "i" and not isinstance(count, np.ndarray):
        # Turns that were not taken have values of zero, and must not name a row that no other turn does.
        tape = jnp.where(jnp.arange(tape.shape[0])[:, None] < count, tape, tape[:1])
    return tape.reshape(tape.shape[0] * tape.shape[1], *tape.shape[2:])


@rule("SplitTape")
def split_tape(joined: Array, like: Any, *_: Array) -> Array:
    if isinstance(like, Opaque):
        return like
    spare = like.shape[0] * like.shape[1] - joined.shape[0]  # The host leaves out the turns not taken.
    return jnp.pad(joined, [(0, spare)] + [(0, 0)] * (joined.ndim - 1)).reshape(like.shape)
