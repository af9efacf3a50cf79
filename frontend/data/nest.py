"""The structure of a dataset's elements: as in `frontend.nest`, but a list is a leaf, as it is one tensor."""

from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest


def is_sequence(o: Any) -> bool:
    """Whether `o` is a container of components, which a list and a SparseTensorValue are not."""
    return nest.is_sequence(o) and not isinstance(o, list) and type(o).__name__ != "SparseTensorValue"


_NESTING = nest.Nesting(is_sequence)


def flatten(nested: Any) -> list[Any]:
    """List the components of an element."""
    return _NESTING.flatten(nested)


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """Put the items of `flat_sequence` where `structure` has its components."""
    return _NESTING.pack(structure, flat_sequence)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless two elements have the same layout."""
    _NESTING.assert_same(nest1, nest2, check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """Apply `func` to corresponding components."""
    return _NESTING.map(func, structure, check_types)


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Raise unless `shallow_tree` is the top of `input_tree`."""
    _NESTING.up_to(shallow_tree, input_tree, check_types)


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """List the parts of `input_tree` that stand where `shallow_tree` has components."""
    return [part for _, part in _NESTING.up_to(shallow_tree, input_tree)]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    """Apply `func` to the parts of `inputs` that stand where `shallow_tree` has components."""
    return _NESTING.map_up_to(shallow_tree, lambda _, *parts: func(*parts), inputs)
