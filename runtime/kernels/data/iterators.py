"""Kernels that consume datasets: iterators, and the ops that go through a whole dataset at once."""

from __future__ import annotations

import collections
import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.formats.errors import OpError
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.registry import Array, rule
from graphlift.lowering.values import Values
from graphlift.runtime.kernels.data import lineage
from graphlift.runtime.kernels.data.recipes import Body, Element, Pass, Recipe
from graphlift.runtime.plan import Plan
from graphlift.runtime.served import lasting


def _fresh(error: OpError) -> OpError:
    """A copy to raise, as one error may stand for many elements and would gather their tracebacks."""
    copy = Exception.__new__(type(error), error.message)
    vars(copy).update(vars(error))
    return copy


def _uninitialized(action: str) -> OpError:
    problem = f"{action} failed because the iterator has not been initialized. Run its initializer first."
    return errors.FailedPreconditionError(None, None, problem)


class Position:
    """A stream that several threads may take from."""

    def __init__(self, recipe: Recipe, dataset: Tensor | None = None, entropy: int | None = None) -> None:
        self.recipe, self.dataset, self.run = recipe, dataset, Pass(entropy)
        self.taken = 0
        """How many elements and errors it has given."""
        self.dealt: dict[int, collections.deque[Element]] = collections.defaultdict(collections.deque)
        """For each shard, the elements that were passed on the way to another's."""
        self._stream = recipe.open(self.run)
        self._lock = threading.Lock()
        self._broken: OpError | None = None

    def advance(self) -> Element | None:
        """The next element, or None at the end."""
        with self._lock:
            if self._broken:
                raise _fresh(self._broken)
            try:
                item = next(self._stream, None)
            except BaseException as error:
                # The stream's generators are dead now, which must not pass for the end of the data.
                problem = f"The iterator was interrupted by {error!r}, and must be initialized again"
                self._broken = (
                    _fresh(error) if isinstance(error, OpError) else errors.AbortedError(None, None, problem)
                )
                raise
            self.taken += item is not None and not isinstance(item, errors.DeadlineExceededError)
        if isinstance(item, OpError):
            raise _fresh(item)
        return item


class IteratorState:
    """The value of an iterator's tensor."""

    def __init__(self, types: Sequence[DType], shapes: Sequence[Any]) -> None:
        self.types, self.shapes = types, shapes
        self.handle = f"iterator {uuid.uuid4().hex}".encode()
        self.position: Position | None = None
        self.lock = threading.Lock()

    def move_to(self, position: Position | None) -> None:
        old, self.position = self.position, position
        if old is not None:
            old.run.stop()

    def close(self) -> None:
        self.move_to(None)

    def advance(self) -> Element | None:
        while (position := self.position) is not None:
            try:
                return position.advance()
            except errors.CancelledError:
                if self.position in (position, None):
                    raise
        raise _uninitialized("GetNext()")

    def expect(self, types: Sequence[DType], shapes: Sequence[Any]) -> IteratorState:
        if self.types != types:
            raise ValueError(
                f"Data type mismatch: expected {list(types)}, but the iterator has {list(self.types)}"
            )
        if not all(a == b or TensorShape(a).is_compatible_with(b) for a, b in zip(shapes, self.shapes)):
            raise ValueError(
                f"Incompatible shapes: expected {list(shapes)}, but the iterator has {list(self.shapes)}"
            )
        return self


def _state(
    resources: dict[Any, Any], key: Any, types: Sequence[DType], shapes: Sequence[Any]
) -> IteratorState:
    return resources.get(key) or resources.setdefault(key, IteratorState(types, shapes))


@rule("IteratorV2")
def iterator(
    *, shared_name: str, output_types: Any, output_shapes: Any, op: Operation, resources: dict[Any, Any]
) -> IteratorState:
    home, key = (lasting(resources, ""), ("iterator", shared_name)) if shared_name else (resources, op)
    return _state(home, key, output_types, output_shapes).expect(output_types, output_shapes)


@rule("OneShotIterator")
def one_shot_iterator(
    dataset: Any,
    *,
    output_types: Any,
    output_shapes: Any,
    op: Operation,
    resources: dict[Any, Any],
    context: Any,
) -> IteratorState:
    state = _state(resources, op, output_types, output_shapes)
    with state.lock:
        if state.position is None:
            (recipe,) = Plan(context.plan.state, op.inputs, [], ()).run(Values())
            state.move_to(Position(recipe, op.inputs[0]))
    return state


@rule("MakeIterator")
def make_iterator(dataset: Recipe, state: IteratorState, *, op: Operation) -> None:
    with state.lock:
        state.move_to(Position(dataset, op.inputs[0]))


def _repeatable(state: IteratorState, action: str) -> Position:
    if (position := state.position) is None or position.dataset is None:
        raise _uninitialized(action)
    if found := lineage.stateful_ops(position.dataset):
        problem = (
            f"{action} failed: the dataset depends on '{found[0].name}' ({found[0].type}), which has state"
        )
        raise errors.FailedPreconditionError(None, None, problem)
    return position


@rule("IteratorPosition")
def tell(state: IteratorState) -> list[int]:
    position = _repeatable(state, "Saving")
    return [position.run.entropy, position.taken]


@rule("IteratorSeek")
def seek(state: IteratorState, saved: Array) -> None:
    old, (entropy, taken) = _repeatable(state, "Restoring"), saved.tolist()
    position = Position(old.recipe, old.dataset, entropy)
    while position.taken < taken:
        before = position.taken
        try:
            position.advance()
        except OpError:
            if position.taken == before:
                position.run.stop()
                raise
        if position.taken == before:
            problem = f"The saved iterator had given {taken} elements, but its dataset now has {before}"
            raise errors.FailedPreconditionError(None, None, problem)
    with state.lock:
        state.move_to(position)


@rule("IteratorToStringHandle")
def to_string_handle(state: IteratorState, *, resources: dict[Any, Any]) -> bytes:
    resources["iterator", state.handle] = state
    return state.handle


@rule("IteratorFromStringHandleV2")
def from_string_handle(
    handle: Array, *, output_types: Any, output_shapes: Any, resources: dict[Any, Any]
) -> IteratorState:
    if (state := resources.get(("iterator", handle.item()))) is None:
        raise ValueError(f"{handle.item()!r} is not the string handle of an iterator of this session")
    return state.expect(output_types, output_shapes)


@rule("IteratorGetNext")
def get_next(state: IteratorState) -> Element:
    if (element := state.advance()) is None:
        raise errors.OutOfRangeError(None, None, "End of sequence")
    return element


@rule("IteratorGetNextOfShard")
def get_next_of_shard(state: IteratorState, *, shard: int, count: int) -> Element:
    with state.lock:
        if (position := state.position) is None:
            raise _uninitialized("GetNext()")
        while not position.dealt[shard]:
            turn = position.taken % count
            position.dealt[turn].append(get_next(state))
        return position.dealt[shard].popleft()


@rule("IteratorGetNextAsOptional")
def get_next_as_optional(state: IteratorState) -> Element:
    return state.advance() or ()


@rule("OptionalHasValue")
def has_value(optional: Element) -> bool:
    return bool(optional)


@rule("OptionalGetValue")
def get_value(optional: Element) -> Element:
    if not optional:
        raise ValueError("The given optional does not have a value.")
    return optional


def each_element(dataset: Recipe) -> Iterator[Element]:
    """The elements of one pass, which ends at the first error by raising it."""
    position = Position(dataset)
    try:
        while (element := position.advance()) is not None:
            yield element
    finally:
        position.run.stop()


@rule("ReduceDataset")
def reduce(dataset: Recipe, state: list[Any], captures: list[None], *, f: Body) -> list[Any]:
    function = Pass().bind(f)
    with contextlib.closing(each_element(dataset)) as elements:  # type: ignore[type-var]
        for element in elements:
            state = function([*state, *element])
            if isinstance(state, OpError):
                raise state
    return state


@rule("DatasetToSingleElement")
def single_element(dataset: Recipe) -> Element:
    with contextlib.closing(each_element(dataset)) as elements:  # type: ignore[type-var]
        if (element := next(elements, None)) is None:
            raise ValueError("Dataset was empty.")
        if next(elements, None) is not None:
            raise ValueError("Dataset had more than one element.")
    return element


@rule("DatasetCardinality")
def cardinality(dataset: Recipe) -> Array:
    return np.array(dataset.length)
