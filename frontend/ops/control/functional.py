"""Loops over the first axis: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.control.basics import check_same_nesting
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.ops.control.tensor_array import SequentialArray


class _Elements:
    """The rows of nested tensors, which all have the same number of them."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError("fn must be callable.")
        if isinstance(elems, SparseTensor):
            raise TypeError("To map over a SparseTensor, map over its `values`.")
        self._structure = elems
        self.tensors = [convert_to_tensor(x, name="elem") for x in nest.flatten(elems)]
        if any(x.shape.rank == 0 for x in self.tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar")
        firsts = [x.static.shape and x.static.shape[:1] for x in self.tensors]
        (self.static_count,) = shapes.merge(*firsts, problem="elems must have one first size") or (None,)
        self.count = shape(self.tensors[0])[0] if self.static_count is None else self.static_count
        self._arrays = [SequentialArray(x.dtype, self.count).unstack(x) for x in self.tensors]

    def row(self, index: Any) -> Any:
        return nest.pack_sequence_as(self._structure, [array.read(index) for array in self._arrays])

    def stacked(self, structure: Any, arrays: list[SequentialArray]) -> Any:
        results = [array.stack() for array in arrays]
        for result in results:
            result.set_shape(result.static.shape and (self.static_count, *result.static.shape[1:]))
        return nest.pack_sequence_as(structure, results)


def _written(
    arrays: list[SequentialArray], index: Tensor, structure: Any, values: Any
) -> list[SequentialArray]:
    check_same_nesting(structure, values)
    return [array.write(index, value) for array, value in zip(arrays, nest.flatten(values))]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """`fn` of each row of `elems`, stacked. `dtype` gives the results' types and nesting if they differ."""
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Elements(fn, elems)
        structure = elems if dtype is None else dtype
        types = (
            [x.dtype for x in rows.tensors] if dtype is None else map(dtypes.as_dtype, nest.flatten(dtype))
        )
        arrays = [SequentialArray(t, rows.count, infer_shape=infer_shape) for t in types]
        _, arrays = while_loop(
            lambda i, _: i < rows.count,
            lambda i, arrays: (i + 1, _written(arrays, i, structure, fn(rows.row(i)))),
            (0, arrays),
            back_prop=back_prop,
        )
        return rows.stacked(structure, arrays)


def _accumulate(
    fn: Callable[[Any, Any], Any],
    rows: _Elements,
    initializer: Any,
    reverse: bool,
    back_prop: bool,
    infer_shape: bool | None,
) -> tuple[Any, list[SequentialArray]]:
    """The last accumulator; and unless `infer_shape` is None, arrays that hold all of them."""

    def place(turn: Any) -> Any:
        return rows.count - 1 - turn if reverse else turn

    first = rows.row(place(0)) if initializer is None else nest.map_structure(convert_to_tensor, initializer)
    kept = [] if infer_shape is None else nest.flatten(first)
    arrays = [SequentialArray(x.dtype, rows.count, infer_shape=bool(infer_shape)) for x in kept]
    if arrays and initializer is None:
        arrays = _written(arrays, place(0), first, first)

    def body(turn: Tensor, so_far: Any, arrays: list[SequentialArray]) -> Any:
        result = fn(so_far, rows.row(place(turn)))
        return turn + 1, result, arrays and _written(arrays, place(turn), first, result)

    start = int(initializer is None), first, arrays
    return while_loop(lambda turn, *_: turn < rows.count, body, start, back_prop=back_prop)[1:]


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Each value of `accumulator = fn(accumulator, row)`, stacked. By default it starts as the first row."""
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Elements(fn, elems)
        return rows.stacked(*_accumulate(fn, rows, initializer, reverse, back_prop, infer_shape))


def _fold(default_name: str, reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        with name_scope(name, default_name, nest.flatten(elems)):
            return _accumulate(fn, _Elements(fn, elems), initializer, reverse, back_prop, None)[0]

    start = "last" if reverse else "first"
    fold.__doc__ = f"The last value of `accumulator = fn(accumulator, row)`, from the {start} row on."
    return fold


foldl, foldr = _fold("foldl", False), _fold("foldr", True)
