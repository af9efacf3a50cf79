"""Collections of layers' outputs under their scopes' names, and the small checks of custom layers."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from graphlift.frontend.graph import convert
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collections, get_collection, get_default_graph
from graphlift.frontend.ops.control import cond
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.variable import Variable


class NamedOutputs(NamedTuple):
    """A layer's name and its result."""

    name: str
    outputs: Any


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    """Give `tensor` one more name, in its attribute `aliases`."""
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]
    return tensor


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    """Add `outputs` to the collections, if there are any, under the name `alias`. Returns `outputs`."""
    if collections:
        add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def get_tensor_aliases(tensor: Any) -> list[str]:
    """A tensor's aliases, or else its own name."""
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Iterable[Any]) -> list[str]:
    """The aliases of all these tensors."""
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> OrderedDict[str, Any]:
    """The tensors of a collection by their aliases."""
    named = OrderedDict((alias, x) for x in get_collection(collection) for alias in get_tensor_aliases(x))
    if clear_collection:
        get_default_graph().clear_collection(collection)
    return named


def constant_value(value_or_tensor_or_var: Any, dtype: Any = None) -> Any:
    """A Python value as it is; a tensor's value if it is known while building; else None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ValueError("value_or_tensor_or_var cannot be None")
    if not isinstance(value, Tensor | Variable):
        return value
    if dtype and value.dtype != dtype:
        raise ValueError(f"It has the wrong type {value.dtype} instead of {dtype}")
    return None if isinstance(value, Variable) else convert.constant_value(value)


def static_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any]) -> Any:
    """The result of `fn1` if the Python value `pred` is true, else that of `fn2`."""
    return (fn1 if pred else fn2)()


def smart_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None) -> Any:
    """`static_cond` if `pred` is known while building, else `tf.cond`."""
    known = constant_value(pred)
    return cond.cond(pred, fn1, fn2, name=name) if known is None else static_cond(known, fn1, fn2)


def _known_size(shape: TensorShape, axis: int, min_rank: int) -> int:
    if shape.ndims is None or shape.ndims < min_rank:
        raise ValueError(f"rank of shape must be at least {min_rank}, but the shape is {shape}")
    if (size := shape.as_list()[axis]) is None:
        raise ValueError(f"axis {axis} of shape must be known, but the shape is {shape}")
    return size


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The size of the last axis, which must be known."""
    return _known_size(shape, -1, min_rank)


def channel_dimension(shape: TensorShape, data_format: str, min_rank: int = 1) -> int:
    """The number of channels, "channels_first" or last, which must be known."""
    return _known_size(shape, 1 if data_format == "channels_first" else -1, min_rank)


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """One positive integer, or `n` of them, as a tuple of `n`."""
    sizes = tuple(map(int, value)) if np.iterable(value) else (int(value),) * n
    if len(sizes) != n or min(sizes) < 1:
        raise ValueError(f"Expected sequence of {n} positive integers, but received {value}")
    return sizes


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    """A height and a width, from one integer or two."""
    return n_positive_integers(2, int_or_tuple)
