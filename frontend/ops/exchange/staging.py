"""Staging areas, in which one run leaves tensors for a later one: in order, or by key."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes as types_
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import OpBuilder
from graphlift.frontend.graph.defining.shapes import scalar_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.queues import SHARING, define_stateful, listed
from graphlift.frontend.tensor_shape import TensorShape


def _define(name: str, operands: str = "", results: str = "", **fields: Any) -> OpBuilder:
    attrs = f"capacity: int = 0, memory_limit: int = 0, {SHARING}"
    attrs += "" if "Each[dtypes]" in operands else ", dtypes: list[dtype]"
    return define_stateful(f"{name}({operands}*, {attrs}){results and ' -> '}{results}", **fields)


_KEYED = "key: int64, indices: int32, "
_Stage = _define("Stage", "values: Each[dtypes], ")
_Unstage = _define("Unstage", "", "Each[dtypes]")
_StagePeek = _define("StagePeek", "index: int32, ", "Each[dtypes]")
_StageSize = _define("StageSize", "", "int32", shape=scalar_shape)
_StageClear = _define("StageClear")
_MapStage = _define("MapStage", f"{_KEYED}values: Each[fake_dtypes], ")
_MapUnstage = _define("MapUnstage", _KEYED, "Each[dtypes]")
_MapUnstageNoKey = _define("MapUnstageNoKey", "indices: int32, ", "(int64, Each[dtypes])")
_MapPeek = _define("MapPeek", _KEYED, "Each[dtypes]")
_MapIncompleteSize = _define("MapIncompleteSize", "", "int32", shape=scalar_shape)


class BaseStagingArea:
    """Holds up to `capacity` elements and `memory_limit` bytes; zero sets no limit."""

    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if not isinstance(shared_name, str | None):
            raise ValueError("shared_name must be a string")
        self.name = shared_name or get_default_graph().unique_name(type(self).__name__)
        self.dtypes = [types_.as_dtype(dtype).base_dtype for dtype in listed(dtypes)]
        self.shapes = list(map(TensorShape, [None] * len(self.dtypes) if shapes is None else shapes))
        self.names = None if names is None else listed(names)
        if {len(self.shapes), len(self.names or self.dtypes)} != {len(self.dtypes)}:
            raise ValueError("StagingArea shapes and names must be the same length as dtypes")
        self.capacity, self.memory_limit = capacity, memory_limit

    def _build(self, build: OpBuilder, name: str | None, *operands: Any, **attrs: Any) -> Any:
        limits = {"capacity": self.capacity, "memory_limit": self.memory_limit}
        return build(*operands, shared_name=self.name, name=name, **limits, **attrs)

    def _positions(self, indices: Any) -> list[int]:
        if indices is None:
            return list(range(len(self.dtypes)))
        if not isinstance(indices, list | tuple) or not indices:
            raise TypeError(f"Invalid indices {indices!r}: expected a list of positions or of names")
        positions = [(self.names or []).index(i) if isinstance(i, str) else i for i in indices]
        if not all(isinstance(i, int) and 0 <= i < len(self.dtypes) for i in positions):
            raise ValueError(f"Invalid indices {indices!r} for {len(self.dtypes)} components")
        return positions

    def _components(self, values: Any, indices: Any = None) -> tuple[list[int], list[Tensor]]:
        if isinstance(values, dict) != bool(self.names):
            raise ValueError("You must put a dictionary in a staging area with names, and only in such a one")
        if isinstance(values, dict):
            indices = sorted(self._positions(list(values)))
            values = [values[self.names[index]] for index in indices]  # type: ignore[index]
        positions, values = self._positions(indices), listed(values)
        if len(positions) != len(values):
            raise ValueError(f"Unexpected number of inputs {len(values)} vs {len(positions)}")
        if any(a >= b for a, b in itertools.pairwise(positions)):
            raise ValueError(f"Indices are not strictly ordered: {positions}")
        tensors = [convert_to_tensor(x, self.dtypes[i], f"component_{i}") for i, x in zip(positions, values)]
        for index, tensor in zip(positions, tensors):
            tensor.shape.assert_is_compatible_with(self.shapes[index])
        return positions, tensors

    def _element(self, tensors: Sequence[Tensor], positions: Sequence[int]) -> Any:
        for index, tensor in zip(positions, tensors):
            tensor.set_shape(self.shapes[index])
        return {self.names[i]: x for i, x in zip(positions, tensors)} if self.names else list(tensors)

    def _read(self, build: OpBuilder, name: str | None, positions: list[int], *operands: Any) -> Any:
        tensors = self._build(build, name, *operands, dtypes=[self.dtypes[i] for i in positions])
        return self._element(tensors, positions)

    def size(self, name: str | None = None) -> Tensor:
        """The number of complete elements."""
        return self._build(_StageSize, name, dtypes=self.dtypes)

    def clear(self, name: str | None = None) -> Operation:
        """An op that drops all the elements."""
        return self._build(_StageClear, name, dtypes=self.dtypes)


class StagingArea(BaseStagingArea):
    """Gives its elements in the order in which they came."""

    def put(self, values: Any, name: str | None = None) -> Operation:
        """An op that adds an element, waiting for room."""
        positions, tensors = self._components(values)
        if len(positions) != len(self.dtypes):
            raise ValueError(f"An element needs all of {self.names}")
        return self._build(_Stage, name, tensors)

    def get(self, name: str | None = None) -> Any:
        """The oldest element, once there is one. It is removed."""
        return self._read(_Unstage, name, self._positions(None))

    def peek(self, index: TensorLike, name: str | None = None) -> Any:
        """The element at `index`, once there is one. It stays."""
        return self._read(_StagePeek, name, self._positions(None), index)


class MapStagingArea(BaseStagingArea):
    """Keeps elements under int64 keys. `ordered` is a hint, as the lowest key always comes first."""

    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        ordered: bool = False,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        super().__init__(dtypes, shapes, names, shared_name, capacity, memory_limit)

    def put(self, key: TensorLike, vals: Any, indices: Any = None, name: str | None = None) -> Operation:
        """An op that adds an element, or some of its components."""
        return self._build(_MapStage, name, key, *self._components(vals, indices), dtypes=self.dtypes)

    def peek(self, key: TensorLike, indices: Any = None, name: str | None = None) -> Any:
        """Components of the element of `key`, once it is complete. They stay."""
        positions = self._positions(indices)
        return self._read(_MapPeek, name, positions, key, positions)

    def get(self, key: TensorLike = None, indices: Any = None, name: str | None = None) -> tuple[Any, Any]:
        """A key, by default the lowest, and components of its element. They are removed."""
        positions = self._positions(indices)
        if key is not None:
            return key, self._read(_MapUnstage, name, positions, key, positions)
        types = [self.dtypes[index] for index in positions]
        key, *tensors = self._build(_MapUnstageNoKey, name, positions, dtypes=types)
        key.set_shape([])
        return key, self._element(tensors, positions)

    def incomplete_size(self, name: str | None = None) -> Tensor:
        """The number of elements that lack a component."""
        return self._build(_MapIncompleteSize, name, dtypes=self.dtypes)
