"""Copies of a tensor with some rows changed. Despite their names, the functions change nothing in place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_alike
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops.array import gathering, shaping
from graphlift.frontend.ops.basic import cast


def _of_rows(scatter: Callable[..., Tensor], doc: str) -> Callable[..., Tensor]:
    def function(x: TensorLike, i: TensorLike, v: TensorLike) -> Tensor:
        x, v = convert_alike(x, v)
        if i is None:
            return function(x[None], 0, v)[0]
        rows = cast(i, dtypes.int32)
        if rows.static.rank != 0:
            shapes.with_rank(rows.static.shape, 1, "i must be a vector or a scalar")
        return scatter(x, (rows % shaping.shape(x)[0])[..., None], v)

    function.__doc__ = f"`x`, with {doc} the rows `i`, which wrap round; or all of it, if `i` is None."
    return function


inplace_update = _of_rows(gathering.tensor_scatter_update, "`v` in place of")
inplace_add = _of_rows(gathering.tensor_scatter_add, "`v` added to")
inplace_sub = _of_rows(gathering.tensor_scatter_sub, "`v` taken from")


def empty(shape: TensorLike, dtype: Any, init: bool = False, name: str | None = None) -> Tensor:
    """A tensor to be filled in. It holds zeros whatever `init` is."""
    return shaping.zeros(shape, dtype, name)


def empty_like(x: TensorLike, init: bool | None = None) -> Tensor:
    """`empty`, in the shape and the dtype of `x`."""
    return shaping.zeros_like(x)
