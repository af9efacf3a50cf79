"""Sums, broadcasts and gathers arrays among the processes, on the first device of each. Meet beforehand."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src import distributed
from jax.sharding import PartitionSpec

from graphlift.lowering.devices.placement import AXIS, Placement
from graphlift.lowering.registry import Array
from graphlift.runtime.hosts.meetings import lost_contact


def _rank() -> int:
    """Its place in the job, which on a TPU may not be `jax.process_index()`."""
    return distributed.global_state.process_id


@functools.cache
def _line() -> Placement:
    return Placement(tuple(jax.local_devices(process)[0] for process in range(jax.process_count())))


def _total(x: Array) -> Array:
    return lax.psum(x, AXIS).astype(x.dtype)


def _sums(arrays: list[Array]) -> list[Array]:
    """One exchange for each dtype, since each has a latency."""
    results = list(arrays)
    for dtype in dict.fromkeys(x.dtype for x in arrays):
        chosen = {i: x for i, x in enumerate(arrays) if x.dtype == dtype and x.size}
        if chosen:
            total = _total(jnp.concatenate([x.ravel() for x in chosen.values()]))
            parts = jnp.split(total, list(itertools.accumulate(x.size for x in chosen.values()))[:-1])
            for (i, x), part in zip(chosen.items(), parts):
                results[i] = part.reshape(x.shape)
    return results


def _from_root(arrays: list[Array]) -> list[Array]:
    is_root, *rest = arrays
    return [_total(jnp.where(is_root, x, jnp.zeros_like(x))) if x.size else x for x in rest]


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    whole = PartitionSpec()
    return jax.jit(
        jax.shard_map(function, mesh=_line().mesh, in_specs=whole, out_specs=whole, check_vma=False)
    )


def _run(function: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
    """The arrays pass for replicated ones, which inside `shard_map` are just each device's own."""
    with jax.enable_x64():
        own = jax.device_put(list(arrays), jax.local_devices()[0])
        given = [jax.make_array_from_single_device_arrays(x.shape, _line().whole, [x]) for x in own]
        try:
            return [x.addressable_data(0) for x in jax.block_until_ready(_compiled(function)(given))]
        except jax.errors.JaxRuntimeError as error:
            raise lost_contact(error) from None


def all_sum(arrays: Sequence[Array]) -> list[Array]:
    """The sum of each array over the processes."""
    return _run(_sums, arrays)


def broadcast(arrays: Sequence[Array], root: int) -> list[Array]:
    """The arrays of the process `root`."""
    return _run(_from_root, [np.bool_(_rank() == root), *arrays])


def all_gather(array: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """The rows of all processes, in their order. Each has its entry of `lengths`."""
    start, total = sum(lengths[: _rank()]), sum(lengths)
    # Lengths may change at every step, and each new shape is a compile.
    padded = np.zeros((1 << max(total - 1, 0).bit_length(), *array.shape[1:]), array.dtype)
    padded[start : start + len(array)] = array
    return np.asarray(all_sum([padded])[0])[:total]
