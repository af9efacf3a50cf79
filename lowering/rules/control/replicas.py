"""The rules of Replicate and its collectives: `shard_map` over the devices, and `vmap` within each."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import PartitionSpec

from graphlift.lowering.devices.placement import AXIS
from graphlift.lowering.devices.replication import Replicas, varying
from graphlift.lowering.evaluation import Context
from graphlift.lowering.randomness import for_iteration
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.tracing import Effects, Trace, TracedBody, as_arrays
from graphlift.lowering.values import DEAD

_WITHIN = "replica"


@rule("Replicate")
def replicate(inputs: list[Any], _: Any, *, body: TracedBody, replicas: int, context: Trace) -> list[Any]:
    trace, placement = context, context.placement
    if wrong := [x.shape for x in inputs if x.shape[:1] != (replicas,)]:
        raise ValueError(
            f"Each input must have a row for each of {replicas} replicas, but one is {list(wrong[0])}"
        )
    # Sharded variables are left to XLA's partitioner, which gathers each only while it is needed.
    devices = 1 if placement is None or placement.shards_variables else len(placement.devices)
    maps = replicas > devices or devices == 1
    group = Replicas((AXIS,) * (devices > 1) + (_WITHIN,) * maps, replicas)
    effects, differing = Effects(trace, [body]), varying(trace.program, body.block)
    before = effects.pack()

    def one(rows: list[Array]) -> Any:
        effects.unpack(before)
        results = body(*rows, random_keys=for_iteration(jnp, body.outer.random_keys, group.own()))
        for variable in effects.written:
            if variable in differing:
                trace.variables[variable] = group.from_replica(0, trace.variables[variable])
        trace.agree()
        return as_arrays(results, body.block), effects.pack()

    def on_device(rows: list[Array]) -> Any:
        if not maps:
            results, after = one([x[0] for x in rows])
            return jax.tree.map(lambda x: x[None], results), after
        spread = (
            placement is not None and placement.shards_variables and replicas % len(placement.devices) == 0
        )
        mapped = jax.vmap(
            one, axis_name=_WITHIN, axis_size=replicas // devices, spmd_axis_name=AXIS if spread else None
        )
        results, after = mapped(rows)
        return results, jax.tree.map(lambda x: x[0], after)

    run: Any = on_device
    if placement is not None and devices > 1:
        by_rows, whole = PartitionSpec(AXIS), PartitionSpec()
        run = jax.shard_map(
            run, mesh=placement.mesh, in_specs=by_rows, out_specs=(by_rows, whole), check_vma=False
        )
    trace.replicas = group
    try:
        results, after = run(list(map(jnp.asarray, inputs)))
    finally:
        trace.replicas = None
    effects.unpack(after, final=True)
    return [DEAD if x is None else x for x in results]


@rule("CrossReplicaSum")
def cross_replica_sum(x: Array, groups: np.ndarray, *, context: Context) -> Array:
    if not isinstance(context, Trace) or context.replicas is None:
        if groups.size != 1:
            raise ValueError(
                f"It sums over {groups.size} replicas, but runs outside a replicated computation"
            )
        return x
    context.agree()  # What follows from the sum is then written on every replica, or on none.
    replicas, x = context.replicas, jnp.asarray(x)
    if len(groups) == 1:
        return lax.psum(x, replicas.axes)
    is_member = (jnp.asarray(groups) == replicas.own()).any(1).reshape(-1, *[1] * x.ndim)
    return jnp.where(is_member, lax.psum(jnp.where(is_member, x, 0), replicas.axes), 0).sum(0)


@rule("ReplicaId")
def replica_id(*, context: Context) -> Array:
    return context.replicas.own() if isinstance(context, Trace) and context.replicas else np.int32(0)
