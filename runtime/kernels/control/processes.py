"""The kernels of the exchanges between independent processes, which are matched by their ops' names."""

from __future__ import annotations

import zlib
from typing import Any

import jax
import numpy as np

from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import Opaque
from graphlift.runtime.hosts import collectives, meetings


def _meet(op: Operation, shapes: list[Any], value: Any = None) -> list[Any]:
    if not jax.distributed.is_initialized():
        raise ValueError("It exchanges tensors with other processes, but hvd.init() has found none")
    checksum = zlib.crc32(repr([shapes, op.attrs["T"], op.attrs.get("root_rank")]).encode())
    shown = ", ".join(str(list(shape)) for shape in shapes[:3]) + ", ..." * (len(shapes) > 3)
    return meetings.meet(f"'{op.name}' of shapes {shown} (checksum {checksum:08x})", value)


@rule("ProcessSum")
def process_sum(tensors: list[Any], *, op: Operation) -> list[Array]:
    arrays = [x.dense() if isinstance(x, Opaque) else x for x in tensors]
    _meet(op, [x.shape for x in arrays])
    return collectives.all_sum(arrays)


@rule("ProcessBroadcast")
def process_broadcast(tensors: list[Array], *, root_rank: int, op: Operation) -> list[Array]:
    _meet(op, [x.shape for x in tensors])
    return list(map(np.asarray, collectives.broadcast(tensors, root_rank)))


@rule("ProcessGather")
def process_gather(tensor: np.ndarray, *, op: Operation) -> Array:
    return collectives.all_gather(tensor, _meet(op, [(None, *tensor.shape[1:])], len(tensor)))
