"""Staging areas as a session holds them, and their kernels."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Operation
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.components import byte_count
from graphlift.runtime.waiting import Meeting

Resources = dict[Any, Any]


class Area(Meeting):
    """Elements by key, each its components by position. Those that come in order get a count as their key."""

    def __init__(self, op: Operation) -> None:
        super().__init__()
        self.capacity, self.limit = op.attrs["capacity"] or math.inf, op.attrs["memory_limit"] or math.inf
        self.elements: dict[int, dict[int, Array]] = collections.OrderedDict()
        self.incomplete: dict[int, dict[int, Array]] = {}
        self.used, self.count = 0, itertools.count()

    def put(self, key: int | None, parts: dict[int, Array], width: int) -> None:
        if (size := byte_count(parts.values())) > self.limit:
            problem = f"Attempted to insert {size} bytes into a staging area with a limit of {self.limit}"
            raise errors.ResourceExhaustedError(None, None, problem)

        def has_room() -> bool:
            return self.used + size <= self.limit and (
                len(parts) < width or len(self.elements) < self.capacity
            )

        with self.when(has_room):
            key = next(self.count) if key is None else key
            if key in self.elements:  # As in TensorFlow, the first element of a key stays.
                return
            if repeated := parts.keys() & (held := self.incomplete.setdefault(key, {})).keys():
                raise ValueError(f"The tensor for index '{min(repeated)}' for key '{key}' was already set")
            held.update({index: np.array(part) for index, part in parts.items()})
            self.used += size
            if len(held) == width:
                self.elements[key] = self.incomplete.pop(key)

    def read(self, key: int, positions: Iterable[int], removes: bool) -> list[Array]:
        element = self.elements[key]
        if gone := set(positions) - element.keys():
            raise ValueError(f"Tensor at index '{min(gone)}' for key '{key}' has already been removed.")
        parts = [element.pop(index) if removes else element[index] for index in positions]
        self.used -= byte_count(parts) if removes else 0
        if not element:
            del self.elements[key]
        return parts


def _area(op: Operation, resources: Resources) -> Area:
    key = "staging area", op.attrs["container"], op.attrs["shared_name"]
    return resources.get(key) or resources.setdefault(key, Area(op))


@rule("Stage")
def stage(values: list[Array], *, op: Operation, resources: Resources) -> None:
    _area(op, resources).put(None, dict(enumerate(values)), len(values))


@rule("Unstage", "StagePeek")
def unstage(index: Array = 0, *, op: Operation, resources: Resources) -> list[Array]:
    area = _area(op, resources)
    if index < 0:
        raise ValueError(f"The index must not be negative, but is {index}")
    with area.when(lambda: len(area.elements) > index):
        key = next(iter(area.elements)) + int(index)
        return area.read(key, range(len(op.outputs)), op.type == "Unstage")


@rule("MapStage")
def stage_by_key(
    key: Array, indices: Array, values: list[Array], *, op: Operation, resources: Resources
) -> None:
    _area(op, resources).put(key.item(), dict(zip(indices.tolist(), values)), len(op.attrs["dtypes"]))


@rule("MapUnstage", "MapPeek")
def unstage_by_key(key: Array, indices: Array, *, op: Operation, resources: Resources) -> list[Array]:
    area = _area(op, resources)
    with area.when(lambda: key.item() in area.elements):
        return area.read(key.item(), indices.tolist(), op.type == "MapUnstage")


@rule("MapUnstageNoKey")
def unstage_lowest(indices: Array, *, op: Operation, resources: Resources) -> list[Any]:
    area = _area(op, resources)
    with area.when(lambda: area.elements):
        key = min(area.elements)
        return [key, *area.read(key, indices.tolist(), True)]


@rule("StageSize")
def size(*, op: Operation, resources: Resources) -> int:
    return len(_area(op, resources).elements)


@rule("MapIncompleteSize")
def incomplete_size(*, op: Operation, resources: Resources) -> int:
    return len(_area(op, resources).incomplete)


@rule("StageClear")
def clear(*, op: Operation, resources: Resources) -> None:
    area = _area(op, resources)
    with area.when():
        area.elements.clear()
        area.incomplete.clear()
        area.used = 0
