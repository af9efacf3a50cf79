"""The infeed and the outfeed of each core as a session holds them, and their kernels."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import Shape, describe
from graphlift.frontend.graph.devices import DeviceSpec
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.waiting import Meeting


class Line(Meeting):
    """Tuples in the order of their coming, each with its dtypes."""

    def __init__(self) -> None:
        super().__init__()
        self.tuples: collections.deque[tuple[Sequence[DType], list[np.ndarray]]] = collections.deque()


def _line(op: Operation, resources: dict[Any, Any]) -> Line:
    """Without an ordinal, an op belongs to the TPU device that it is placed on, or else to the first."""
    core = op.attrs.get("device_ordinal", -1)
    if core < 0:
        device = DeviceSpec.from_string(op.device)
        core = (device.device_type == "TPU" and device.device_index) or 0
    key = "infeed" if op.type.startswith("Infeed") else "outfeed", core
    return resources.get(key) or resources.setdefault(key, Line())


def _described(dtypes: Sequence[DType], shapes: Sequence[Shape]) -> str:
    return ", ".join(dtype.name + describe(shape) for dtype, shape in zip(dtypes, shapes))


@rule("InfeedEnqueueTuple", "OutfeedEnqueueTuple")
def enqueue(inputs: list[Array], *, dtypes: Sequence[DType], op: Operation, resources: Any) -> None:
    line, copies = _line(op, resources), list(map(np.array, inputs))
    with line.when():
        line.tuples.append((dtypes, copies))


@rule("InfeedDequeueTuple", "OutfeedDequeueTuple")
def dequeue(
    *, dtypes: Sequence[DType], shapes: Sequence[Shape], op: Operation, resources: Any
) -> list[np.ndarray]:
    line = _line(op, resources)
    with line.when(lambda: line.tuples):
        types, arrays = line.tuples[0]
        found = [x.shape for x in arrays]
        if types != dtypes or not all(TensorShape(a).is_compatible_with(b) for a, b in zip(shapes, found)):
            raise ValueError(
                f"Expected ({_described(dtypes, shapes)}), but the next tuple is ({_described(types, found)})"
            )
        return line.tuples.popleft()[1]
