"""Flattens, rebuilds and compares nested sequences, mappings, namedtuples and attrs objects."""

import collections
import functools
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

__all__ = [
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_dict_items",
    "flatten_up_to",
    "flatten_with_joined_string_paths",
    "flatten_with_tuple_paths",
    "flatten_with_tuple_paths_up_to",
    "get_traverse_shallow_structure",
    "is_nested",
    "is_sequence",
    "is_sequence_or_composite",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "map_structure_with_tuple_paths",
    "map_structure_with_tuple_paths_up_to",
    "pack_sequence_as",
    "yield_flat_paths",
]

Path = tuple[Any, ...]


@functools.lru_cache(maxsize=1024)
def kind_of(cls: type) -> str | None:
    """Say which sort of container `cls` is; None for a type that is always a leaf."""
    if hasattr(cls, "_components") and hasattr(cls, "_with_components"):
        return "composite"
    if issubclass(cls, Mapping):
        return "mapping"
    if hasattr(cls, "__attrs_attrs__"):
        return "attrs"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    if issubclass(cls, Sequence | MappingView) and not issubclass(cls, str | bytes):
        return "sequence"
    return None


def _items(node: Any) -> list[tuple[Any, Any]]:
    """The (key, child) pairs of a container, in flattening order."""
    match kind_of(node.__class__):
        case "sequence":
            return list(enumerate(node))
        case "mapping":
            return [(key, node[key]) for key in sorted(node)]
        case "namedtuple":
            return list(zip(node._fields, node))
        case "attrs":
            return [(field.name, getattr(node, field.name)) for field in node.__attrs_attrs__]
    return [(type(node).__name__, node._components())]


def _rebuild(node: Any, children: list[Any]) -> Any:
    """A container like `node` that holds `children`, given in flattening order."""
    match kind_of(node.__class__):
        case "sequence":
            return children if isinstance(node, range | MappingView) else type(node)(children)
        case "mapping":
            by_key = dict(zip(sorted(node), children))
            pairs = [(key, by_key[key]) for key in node]
            if isinstance(node, collections.defaultdict):
                return collections.defaultdict(node.default_factory, pairs)
            return type(node)(pairs)
        case "composite":
            return node._with_components(children[0])
    return type(node)(*children)


def _same_type(first: Any, second: Any) -> bool:
    """All mappings count as one type, and so do namedtuples with one name and the same fields."""
    kinds = {kind_of(first.__class__), kind_of(second.__class__)}
    if kinds == {"namedtuple"}:
        return (type(first).__name__, first._fields) == (type(second).__name__, second._fields)
    if kinds == {"mapping"} or (isinstance(first, list) and isinstance(second, list)):
        return True
    return type(first) is type(second)


def _describe(value: Any) -> str:
    return f"type={type(value).__name__} str={value}"


class Nesting:
    """The operations on structures, for one choice of what is a container and what a leaf."""

    def __init__(self, is_node: Callable[[Any], bool]) -> None:
        self.is_node = is_node

    def flatten(self, structure: Any) -> list[Any]:
        """List the leaves."""
        leaves: list[Any] = []
        self._collect(structure, leaves)
        return leaves

    def _collect(self, structure: Any, leaves: list[Any]) -> None:
        if self.is_node(structure):
            for _, child in _items(structure):
                self._collect(child, leaves)
        else:
            leaves.append(structure)

    def pack(self, structure: Any, flat: Any) -> Any:
        """Build a copy of `structure` whose leaves are the items of `flat`."""
        if not is_sequence(flat):
            raise TypeError("flat_sequence must be a sequence")
        if not self.is_node(structure) and len(flat) != 1:
            raise ValueError(f"Structure is a scalar but len(flat_sequence) == {len(flat)} > 1")
        if (needed := len(self.flatten(structure))) != len(flat):
            raise ValueError(
                f"Could not pack sequence. Structure had {needed} elements, but flat_sequence had "
                f"{len(flat)} elements.  Structure: {structure}, flat_sequence: {flat}."
            )
        return self._fill(structure, iter(flat))

    def _fill(self, structure: Any, leaves: Iterator[Any]) -> Any:
        if not self.is_node(structure):
            return next(leaves)
        return _rebuild(structure, [self._fill(child, leaves) for _, child in _items(structure)])

    def assert_same(self, first: Any, second: Any, check_types: bool) -> None:
        """Raise unless both have their leaves in the same places."""
        if difference := self._difference(first, second, check_types):
            error, reason = difference
            raise error(
                "The two structures don't have the same nested structure.\n\n"
                f"First structure: {_describe(first)}\n\nSecond structure: {_describe(second)}\n\n"
                f"More specifically: {reason}"
            )

    def _difference(self, first: Any, second: Any, check_types: bool) -> tuple[type[Exception], str] | None:
        if self.is_node(first) != self.is_node(second):
            node, leaf = (first, second) if self.is_node(first) else (second, first)
            return ValueError, (
                f'Substructure "{_describe(node)}" is a sequence, while substructure '
                f'"{_describe(leaf)}" is not'
            )
        if not self.is_node(first):
            return None
        kinds = {kind_of(first.__class__), kind_of(second.__class__)}
        ours, theirs = _items(first), _items(second)
        error: type[Exception] = ValueError
        if "composite" in kinds and not _same_type(first, second):
            problem = "Incompatible CompositeTensor types"
        elif check_types and not _same_type(first, second):
            error, problem = TypeError, "The two structures don't have the same sequence type"
        elif check_types and kinds == {"mapping"} and set(first) != set(second):
            problem = "The two dictionaries don't have the same set of keys"
        elif len(ours) != len(theirs):
            problem = "The two structures don't have the same number of elements"
        else:
            found = (self._difference(a, b, check_types) for (_, a), (_, b) in zip(ours, theirs))
            return next(filter(None, found), None)
        return error, f"{problem}: {_describe(first)} against {_describe(second)}"

    def map(self, func: Callable[..., Any], structures: Sequence[Any], check_types: bool) -> Any:
        """Apply `func` to the corresponding leaves of `structures`."""
        if not callable(func):
            raise TypeError(f"func must be callable, got: {func}")
        if not structures:
            raise ValueError("Must provide at least one structure")
        for other in structures[1:]:
            self.assert_same(structures[0], other, check_types)
        results = [func(*leaves) for leaves in zip(*map(self.flatten, structures))]
        return self._fill(structures[0], iter(results))

    def up_to(
        self, shallow: Any, tree: Any, check_types: bool = True, check_length: bool = True, path: Path = ()
    ) -> list[tuple[Path, Any]]:
        """List (path, part of `tree`) for each leaf of `shallow`, checking that `tree` has that part."""
        if not self.is_node(shallow):
            return [(path, tree)]
        if not self.is_node(tree):
            raise TypeError(
                "If shallow structure is a sequence, input must also be a sequence. "
                f"Input has type: {type(tree)}."
            )
        if check_types and not isinstance(tree, type(shallow)) and not _same_type(shallow, tree):
            raise TypeError(
                "The two structures don't have the same sequence type. Input structure has type "
                f"{type(tree)}, while shallow structure has type {type(shallow)}."
            )
        wanted, parts = _items(shallow), dict(_items(tree))
        if len(parts) < len(wanted) or (check_length and len(parts) > len(wanted)):
            raise ValueError(
                "The two structures don't have the same sequence length. Input structure has length "
                f"{len(parts)}, while shallow structure has length {len(wanted)}."
            )
        if not isinstance(shallow, Mapping):
            parts = dict(zip((key for key, _ in wanted), parts.values()))
        if missing := [key for key, _ in wanted if key not in parts]:
            raise ValueError(
                "The two structures don't have the same keys. The shallow_tree's keys are not a subset of "
                f"the input_tree's keys, which lack {missing}."
            )
        return [
            found
            for key, child in wanted
            for found in self.up_to(child, parts[key], check_types, check_length, (*path, key))
        ]

    def map_up_to(
        self,
        shallow: Any,
        func: Callable[..., Any],
        trees: Sequence[Any],
        check_types: bool = True,
        check_length: bool = True,
    ) -> Any:
        """Call `func(path, *parts of trees)` at each leaf of `shallow`."""
        if not trees:
            raise ValueError("Cannot map over no sequences")
        columns = [self.up_to(shallow, tree, check_types, check_length) for tree in trees]
        return self._fill(
            shallow, iter([func(row[0][0], *(part for _, part in row)) for row in zip(*columns)])
        )


def is_sequence(o: Any) -> bool:
    """Whether `o` is a container that `flatten` looks into."""
    return kind_of(o.__class__) not in (None, "composite")


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a container that `flatten` looks into."""
    return is_sequence(seq)


def is_sequence_or_composite(o: Any) -> bool:
    """Whether `o` is a container, or a value made of tensors such as a SparseTensor."""
    return kind_of(o.__class__) is not None


_PLAIN, _EXPANDED = Nesting(is_sequence), Nesting(is_sequence_or_composite)


def _nesting(expand_composites: bool) -> Nesting:
    return _EXPANDED if expand_composites else _PLAIN


def _options(kwargs: dict[str, Any]) -> tuple[Nesting, bool]:
    """Read the keyword arguments that the `map_structure` family shares."""
    if unknown := kwargs.keys() - {"check_types", "expand_composites"}:
        raise ValueError(
            "Only valid keyword arguments are `check_types` and `expand_composites`, "
            f"not: `{'`, `'.join(sorted(unknown))}`"
        )
    return _nesting(kwargs.get("expand_composites", False)), kwargs.get("check_types", True)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """List the leaves of `structure`; every mapping, even an ordered one, goes by sorted key."""
    return _nesting(expand_composites).flatten(structure)


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """Undo `flatten`: put the items of `flat_sequence` where `structure` has its leaves."""
    return _nesting(expand_composites).pack(structure, flat_sequence)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the layouts differ, or TypeError if the types of their containers do."""
    _nesting(expand_composites).assert_same(nest1, nest2, check_types)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Apply `func` to corresponding leaves; the result has the layout of the first structure."""
    nesting, check_types = _options(kwargs)
    return nesting.map(func, structure, check_types)


def flatten_with_tuple_paths_up_to(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> list[tuple[Path, Any]]:
    """Like `flatten_up_to`, with each part paired with the keys that lead to it."""
    return _nesting(expand_composites).up_to(shallow_tree, input_tree, check_types, check_subtrees_length)


def flatten_up_to(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> list[Any]:
    """List the parts of `input_tree` that stand where `shallow_tree` has leaves."""
    pairs = _nesting(expand_composites).up_to(shallow_tree, input_tree, check_types, check_subtrees_length)
    return [part for _, part in pairs]


def assert_shallow_structure(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> None:
    """Raise unless `shallow_tree` is the top of `input_tree`."""
    _nesting(expand_composites).up_to(shallow_tree, input_tree, check_types, check_subtrees_length)


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any
) -> Any:
    """Like `map_structure_up_to`, passing the path of keys as the first argument."""
    check_length = kwargs.pop("check_subtrees_length", True)
    nesting, check_types = _options(kwargs)
    return nesting.map_up_to(shallow_tree, func, inputs, check_types, check_length)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any) -> Any:
    """Apply `func` to the parts of `inputs` that stand where `shallow_tree` has leaves."""
    return map_structure_with_tuple_paths_up_to(
        shallow_tree, lambda _, *parts: func(*parts), *inputs, **kwargs
    )


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Like `map_structure`, passing the path of keys as the first argument."""
    if not structure:
        raise ValueError("Must provide at least one structure")
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **kwargs)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Like `map_structure`, passing a path such as "a/0" as the first argument."""
    return map_structure_with_tuple_paths(
        lambda path, *leaves: func("/".join(map(str, path)), *leaves), *structure, **kwargs
    )


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[Path, Any]]:
    """List (path of keys, leaf) pairs."""
    return _nesting(expand_composites).up_to(structure, structure)


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    """List (path, leaf) pairs, each path joined into one string."""
    pairs = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[Path]:
    """Yield the path of keys to each leaf."""
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """Turn nested keys with matching nested values into one entry per leaf."""
    if not isinstance(dictionary, Mapping):
        raise TypeError("input must be a dictionary")
    flat = {}
    for key, value in dictionary.items():
        keys, values = (flatten(key), flatten(value)) if is_sequence(key) else ([key], [value])
        if len(keys) != len(values):
            raise ValueError(
                f"Could not flatten dictionary. Key had {len(keys)} elements, but value had "
                f"{len(values)} elements. Key: {keys}, value: {values}."
            )
        for leaf_key, leaf in zip(keys, values):
            if leaf_key in flat:
                raise ValueError(f"Could not flatten dictionary: key {leaf_key} is not unique.")
            flat[leaf_key] = leaf
    return flat


def get_traverse_shallow_structure(
    traverse_fn: Callable[[Any], Any], structure: Any, expand_composites: bool = False
) -> Any:
    """Build a shallow tree of bools, going down where `traverse_fn` says so (one bool, or one per child)."""
    nesting, answer = _nesting(expand_composites), traverse_fn(structure)
    if isinstance(answer, bool):
        if not answer or not nesting.is_node(structure):
            return answer
        enter = [True] * len(_items(structure))
    elif nesting.is_node(answer) and all(isinstance(child, bool) for _, child in _items(answer)):
        nesting.up_to(answer, structure)
        enter = nesting.flatten(answer)
    else:
        raise TypeError(f"traverse_fn returned {answer}, which is not a bool or a depth=1 structure of bools")
    children = [
        wanted and get_traverse_shallow_structure(traverse_fn, child, expand_composites)
        for wanted, (_, child) in zip(enter, _items(structure))
    ]
    return _rebuild(structure, children)
