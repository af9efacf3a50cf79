"""Summaries of many tensors at once, and a model's size in words."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_collection
from graphlift.frontend.ops import summary
from graphlift.frontend.ops.basic import to_float
from graphlift.frontend.ops.control.scripts import Print
from graphlift.frontend.ops.math.reductions import reduce_mean
from graphlift.frontend.ops.nn.activations import zero_fraction


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor | None:
    """A scalar summary of a scalar, a histogram of other numbers, and None for strings and booleans."""
    if tensor.dtype.base_dtype in (dtypes.string, dtypes.bool):
        return None
    write = summary.scalar if tensor.shape.ndims == 0 else summary.histogram
    return write(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """A histogram of an activation; for a rectifier, also the shares of its inputs that are cut off."""
    if op.op.type in ("Relu", "Softplus", "Relu6"):
        summary.scalar(f"{op.op.name}/zeros", reduce_mean(to_float(op.op.inputs[0] < 0)))
    if op.op.type == "Relu6":
        summary.scalar(f"{op.op.name}/sixes", reduce_mean(to_float(op.op.inputs[0] > 6)))
    return summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(tensors: Iterable[Any], summarizer: Any = summarize_tensor) -> list[Any]:
    """A summary of each tensor."""
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: Any = None, summarizer: Any = summarize_tensor
) -> list[Any]:
    """A summary of each tensor of a collection whose name starts with the pattern `name_filter`."""
    return [summarizer(x) for x in get_collection(collection) if re.match(name_filter or "", x.op.name)]


def summarize_activations(name_filter: Any = None, summarizer: Any = summarize_activation) -> list[Any]:
    """A summary of each tensor in ACTIVATIONS."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables, summarize_weights, summarize_biases = (
    functools.partial(summarize_collection, key)
    for key in (GraphKeys.GLOBAL_VARIABLES, GraphKeys.WEIGHTS, GraphKeys.BIASES)
)


def _adders(write: Callable[[str, Any], Tensor], suffix: str = "") -> tuple[Callable[..., Any], ...]:
    def one(
        tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
    ) -> Tensor:
        """A summary named PREFIX/NAME, by default after the tensor."""
        tag = "/".join(filter(None, (prefix, name or tensor.op.name, suffix)))
        written = write(tag, tensor)
        return (
            Print(written, [zero_fraction(tensor) if suffix else tensor], tag) if print_summary else written
        )

    def many(tensors: Iterable[Any], prefix: str | None = None, print_summary: bool = False) -> list[Tensor]:
        """A summary of each tensor."""
        return [one(tensor, None, prefix, print_summary) for tensor in tensors]

    return one, many


add_scalar_summary, add_scalar_summaries = _adders(summary.scalar)
add_histogram_summary, add_histogram_summaries = _adders(summary.histogram)
add_image_summary, add_image_summaries = _adders(summary.image)
add_zero_fraction_summary, add_zero_fraction_summaries = _adders(
    lambda tag, tensor: summary.scalar(tag, zero_fraction(tensor)), "Fraction_of_Zero_Values"
)


def tensor_description(var: Any) -> str:
    """A tensor's dtype and shape, as in "(float32 3x4)"."""
    return f"({var.dtype.name} {'x'.join(map(str, var.shape))})"


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """The number of entries of these variables, and of their bytes. `print_info` prints a table."""
    rows = [(v, size := v.shape.num_elements() or 0, size * v.dtype.size) for v in variables]
    entries, used = sum(row[1] for row in rows), sum(row[2] for row in rows)
    if print_info:
        print("---------\nVariables: name (type shape) [size]\n---------")
        for v, size, own in rows:
            print(f"{v.name} {tensor_description(v)} [{size}, bytes: {own}]")
        print(f"Total size of variables: {entries}\nTotal bytes of variables: {used}")
    return entries, used
