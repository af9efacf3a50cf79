"""What passes in and out of `Session.run`: nested fetches, and feeds converted to their tensors' types."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph import arrays
from graphlift.frontend.graph.composites import Composite, SparseTensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.operators import Operators
from graphlift.lowering.devices.placement import Placed
from graphlift.lowering.values import Opaque

_ELEMENTS = (Operators, Operation, str)


def structure_key(fetches: Any) -> Any:
    """A hashable value that is equal for equal fetches."""
    if isinstance(fetches, _ELEMENTS):
        return fetches
    if isinstance(fetches, (list, tuple)):
        return (type(fetches), *map(structure_key, fetches))
    if isinstance(fetches, Mapping):
        return (type(fetches), tuple(fetches), *map(structure_key, fetches.values()))
    if nest.is_sequence(fetches):
        return (type(fetches), *map(structure_key, nest.flatten(fetches)))
    valid = isinstance(fetches, Composite | bytes) or hasattr(fetches, "_as_graph_element")
    return fetches if valid else id(fetches)


def _element(graph: Graph, fetch: Any) -> Any:
    try:
        element = graph.as_graph_element(fetch)
    except TypeError as error:
        raise TypeError(
            f"Fetch argument {fetch!r} has invalid type {type(fetch)!r}, "
            f"must be a string or Tensor. ({error})"
        ) from None
    except (ValueError, KeyError) as error:
        raise ValueError(
            f"Fetch argument {fetch!r} cannot be interpreted as a Tensor. ({error.args[0]})"
        ) from None
    if not graph.is_fetchable(element):
        raise ValueError(
            f"Operation '{getattr(element, 'op', element).name}' has been marked as not fetchable."
        )
    return element


class Fetches:
    """The tensors and ops in a nested fetch, and the way back from their values."""

    def __init__(self, graph: Graph, fetches: Any) -> None:
        self._graph = graph
        self._positions: dict[Tensor, int] = {}
        self.targets: list[Operation] = []
        self.pack = self._packer(fetches)
        self.tensors = list(self._positions)

    def _packer(self, fetch: Any) -> Callable[[list[Any]], Any]:
        if type(fetch) in (list, tuple):
            kind, parts = type(fetch), [self._packer(entry) for entry in fetch]
            return lambda values: kind([part(values) for part in parts])
        if nest.is_sequence(fetch):
            template = nest.map_structure(lambda _: 0, fetch)
            parts = [self._packer(entry) for entry in nest.flatten(fetch)]
            return lambda values: nest.pack_sequence_as(template, [part(values) for part in parts])
        if isinstance(fetch, Composite):
            parts = [self._packer(entry) for entry in fetch._components()]
            return lambda values: fetch._as_value([part(values) for part in parts])
        element = _element(self._graph, fetch)
        if isinstance(element, Operation):
            self.targets.append(element)
            return lambda values: None
        position = self._positions.setdefault(element, len(self._positions))
        return lambda values: values[position]


def to_user(value: Any, tensor: Tensor) -> Any:
    """A fetched value as a new NumPy array, or a NumPy scalar (bytes for a string) if it has rank 0."""
    if tensor.dtype is dtypes.variant or (
        tensor.dtype is dtypes.resource and tensor.op.type != "VarHandleOp"
    ):
        raise errors.InternalError(
            None, tensor.op, f"'{tensor.name}' of type {tensor.dtype.name} cannot be fetched"
        )
    array = np.array(value.dense() if isinstance(value, Opaque) else value, order="C")
    return array if array.ndim else array[()]


def feed_tensors(graph: Graph, key: Any) -> list[Tensor]:
    """The tensors that one key of a feed stands for."""
    if isinstance(key, tuple):
        return [tensor for entry in key for tensor in feed_tensors(graph, entry)]
    if isinstance(key, Composite):
        return key._components()
    try:
        tensor = graph.as_graph_element(key, allow_operation=False)
    except (TypeError, ValueError, KeyError) as error:
        raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error.args[0]}") from None
    if not graph.is_feedable(tensor):
        raise ValueError(f"Tensor {tensor} may not be fed.")
    return [tensor]


def feed_values(key: Any, value: Any) -> Iterator[Any]:
    """The values for `feed_tensors(key)`."""
    if isinstance(key, tuple | Composite):
        keys = key if isinstance(key, tuple) else key._components()
        given = list(value) if isinstance(key, tuple) else key._of_value(value)
        parts = given[: None if isinstance(key, tuple | SparseTensor) else len(keys)]
        if len(parts) != len(keys):
            raise ValueError(f"The feed key {key} has {len(keys)} parts, but its value has {len(parts)}.")
        for entry, part in zip(keys, parts):
            yield from feed_values(entry, part)
    else:
        yield value


class Feed:
    """Converts the values that are fed to one tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self._dtype = tensor.dtype.numpy
        self._good_shape: Any = None

    def convert(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.dtype != self._dtype or self._dtype.hasobject:
            if type(value) is Placed:
                return value.array
            value = self._cast(value)
        if value.shape != self._good_shape:
            if not self.tensor.shape.is_compatible_with(value.shape):
                raise ValueError(
                    f"Cannot feed value of shape {value.shape} for Tensor '{self.tensor.name}', "
                    f"which has shape '{self.tensor.shape}'"
                )
            self._good_shape = value.shape
        return value

    def _cast(self, value: Any) -> np.ndarray:
        name = self.tensor.name
        if isinstance(value, Operators):
            raise TypeError(
                f"The value of a feed cannot be a tf.Tensor object, but '{name}' was given {value!r}."
            )
        if self._dtype.hasobject:
            return arrays.to_bytes(value)
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                return np.asarray(value, self._dtype)
        except OverflowError:
            raise TypeError(
                f"A value fed to '{name}' is too large for {self._dtype}. Try a larger type."
            ) from None
        except (TypeError, ValueError, NotImplementedError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"The value fed to '{name}' is not an array of {self._dtype}: {error}") from None
