"""`tf.hessians`: all second derivatives, one row to an iteration of a loop."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph import shapes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape, size
from graphlift.frontend.ops.control.functional import map_fn
from graphlift.frontend.ops.math import sequences


def _dense(found: Any, x: Any, order: str) -> Tensor:
    if found is None:
        raise ValueError(f"None values not supported: there is no {order} derivative for {x.name}")
    return convert_to_tensor(found)


def _jacobian(slope: Tensor, x: Any) -> Tensor:
    flat = reshape(slope, [-1])
    rows = map_fn(
        lambda i: _dense(gradients(flat[i], x)[0], x, "second"), sequences.range(size(flat)), flat.dtype
    )
    result = reshape(rows, concat([shape(slope)] * 2, 0))
    result.set_shape(shapes.join(slope.static.shape, slope.static.shape))
    return result


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """For each x, the second derivatives of the sum of `ys`, in x's shape twice over.

    The last three arguments are hints, as for `gradients`.
    """
    xs = list(xs) if isinstance(xs, list | tuple) else [xs]
    with name_scope(name, "hessians", xs):
        return [_jacobian(_dense(slope, x, "first"), x) for slope, x in zip(gradients(ys, xs), xs)]
