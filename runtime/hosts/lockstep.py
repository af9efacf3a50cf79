"""Keeps the processes that share a model on the same step, with the same variables."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.compiling import Executable
from graphlift.lowering.cutting import Segment
from graphlift.lowering.devices.placement import Placement, on_default_device
from graphlift.lowering.program import Block, Node
from graphlift.runtime.hosts import collectives, job, meetings
from graphlift.runtime.store import VariableStore


def _all_nodes(block: Block) -> Iterator[Node]:
    for node in block.nodes:
        yield node
        for body in node.bodies.values():
            yield from _all_nodes(body)


def _trains(block: Block) -> bool:
    """Whether a run changes trainable variables by an optimizer's op, or along with taking gradients."""
    if not block.writes:
        return False
    trainable = next(iter(block.writes)).graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return any(variable.op in block.writes for variable in trainable) and any(
        "Apply" in node.op.type or "forward" in node.attrs for node in _all_nodes(block)
    )


def joint_placement(block: Block) -> Placement | None:
    """The devices of a run that all processes make together. A run that would train apart is refused."""
    if not job.shared():
        return None
    for node in _all_nodes(block):
        if node.op.type == "Replicate":
            job.join()
            return Placement.for_replicas(node.attrs["replicas"])
    if _trains(block) and all(node.op.type != "ProcessSum" for node in block.nodes):
        job.refuse_separate_copies("This training step")
    return None


def _take_from_chief(store: VariableStore, variables: Sequence[Operation], placement: Placement) -> None:
    if not variables:
        return
    store.is_spread = True
    with jax.enable_x64():
        arrays = collectives.broadcast([on_default_device(store.values[v]) for v in variables], 0)
        store.values.update((v, placement.put(x, placement.whole)) for v, x in zip(variables, arrays))


def _checksum(described: Any) -> str:
    return f"{zlib.crc32(repr(described).encode()):08x}"


def share_variables(store: VariableStore, placement: Placement) -> None:
    """Start from the chief's global variables, as each process has drawn its own initial values."""
    with store.lock:
        graph = next((variable.graph for variable in store.values), None)
        listed = [v.op for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES)] if graph else []
        variables = [v for v in listed if v in store.values and not v.attrs["dtype"].on_host]
        kinds = [(v.name, store.values[v].shape, store.values[v].dtype) for v in variables]
        meetings.meet(f"the first values of {len(kinds)} variables (checksum {_checksum(kinds)})")
        _take_from_chief(store, variables, placement)
        store.is_shared = True


def enter_step(
    store: VariableStore, segment: Segment, placement: Placement, executable: Executable, inputs: list[Any]
) -> None:
    """Wait until all processes are about to launch this executable. The caller holds the store's lock."""
    rows = {x for node in segment.nodes for x in node.inputs}
    outer = {
        tensor.name: zlib.crc32(np.asarray(x).tobytes())
        for tensor, x in zip(segment.inputs, inputs)
        if tensor not in rows and x is not None
    }
    variables = [*executable.written, *executable.read]
    changed = [i for i, v in enumerate(variables) if store.values[v].sharding != placement.whole]
    shapes = [getattr(spec, "shape", None) for spec in executable.specs[2]]
    results = [tensor.name for tensor in executable.outputs]
    found = meetings.meet(
        f"the step '{segment.nodes[0].op.name}' with inputs {shapes} and {len(results)} results "
        f"(checksum {_checksum([results, len(variables)])})",
        [changed, outer],
    )
    if differing := [name for name in outer if any(other.get(name) != outer[name] for _, other in found)]:
        problem = f"The replicas of all processes use {differing}, whose values differ between the processes."
        advice = "Give each replica its own row of it, or compute it inside the replicated function."
        raise errors.InvalidArgumentError(None, None, f"{problem} {advice}")
    # A variable that any process has restored or assigned by itself gets the chief's value.
    _take_from_chief(store, [variables[i] for i in sorted({i for own, _ in found for i in own})], placement)
