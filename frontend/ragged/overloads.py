"""What Python's operators and the dense functions do when they are given a ragged tensor.

The manifest's table of overloads names the functions that each handler here serves. A handler takes a dense
function's name, the function, and the arguments that it was given, by name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph import operators
from graphlift.frontend.ragged import arithmetic, layout, selection, strings
from graphlift.frontend.ragged.tensor import BUILDERS, convert

Arguments = dict[str, Any]
_OLDER = {"reduction_indices": "axis", "keep_dims": "keepdims", "dim": "axis", "squeeze_dims": "axis"}


def each_value(name: str, function: Callable[..., Any], given: Arguments) -> Any:
    """Work on the flat values of the first argument, or of each in that list."""
    key, first = next(iter(given.items()))
    return arithmetic.map_flat_values(lambda flat: function(**given | {key: flat}), first)


def broadcast(name: str, function: Callable[..., Any], given: Arguments) -> Any:
    """Work on the first two arguments, entry by entry."""
    (first, x), (second, y), *_ = given.items()
    return arithmetic.broadcast(lambda a, b: function(**given | {first: a, second: b}), x, y)


def one_hot(name: str, function: Callable[..., Any], given: Arguments) -> Any:
    """As in TensorFlow, `axis` counts in the flat values where it can, and else in the result."""
    indices, axis = convert(given["indices"]), given.get("axis")
    ragged_rank, rank = indices.ragged_rank, indices.shape.rank
    if axis is not None and rank is not None:
        place = axis + rank if axis < 0 else axis
        if ragged_rank <= place <= rank - ragged_rank:
            return each_value(name, function, given | {"axis": place})
    if axis is not None and 0 <= axis <= ragged_rank:
        raise ValueError("axis may not be less than or equal to indices.ragged_rank.")
    return each_value(
        name, function, given | {"axis": axis if axis is None or axis < 0 else axis - ragged_rank}
    )


def dynamic_partition(name: str, function: Callable[..., Any], given: Arguments) -> list[Any]:
    """The rows of `stack_dynamic_partitions`."""
    stacked = selection.stack_dynamic_partitions(**given)
    return [stacked[index] for index in range(given["num_partitions"])]


def counterpart(name: str, function: Callable[..., Any], given: Arguments) -> Any:
    """Call this package's function of the same name."""
    name = name.removeprefix("unsorted_")
    ragged = next(getattr(m, name) for m in (arithmetic, layout, selection, strings) if hasattr(m, name))
    return ragged(**{_OLDER.get(key, key): value for key, value in given.items() if value is not None})


def _operator(lift: Callable[..., Any], name: str) -> Callable[..., Any]:
    return lambda *sides: lift(operators.BUILDERS[name], *sides)


for _name in ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    BUILDERS[_name] = _operator(arithmetic.broadcast, _name)
BUILDERS.update({name: _operator(arithmetic.broadcast, name) for name in ("lt", "le", "gt", "ge")})
BUILDERS.update({name: _operator(arithmetic.map_flat_values, name) for name in ("neg", "abs", "invert")})
BUILDERS["getitem"] = selection.getitem
