"""Limiting values and norms, mostly of gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.shaping import size
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.math.elementwise import add_n, maximum, minimum, sqrt
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.math.special import multiply_no_nan


def _values(t: TensorLike) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name="t")


def _like(t: TensorLike, values: Tensor) -> Any:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


def _keep_shape(values: Tensor, result: Tensor) -> Tensor:
    shapes.merge(values.static.shape, result.static.shape, problem="Clipping must not change the shape")
    return result


def _require_sequence(t_list: Any) -> None:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError("t_list should be a sequence")


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Any:
    """`t`, with each entry moved into the range between the bounds."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t)
        return _like(t, _keep_shape(values, maximum(minimum(values, clip_value_max), clip_value_min, scope)))


def clip_by_norm(t: TensorLike, clip_norm: TensorLike, axes: Any = None, name: str | None = None) -> Any:
    """`t`, scaled down where its Euclidean norm along `axes` is above `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t)
        norm = sqrt(reduce_sum(values * values, axes, keepdims=True))
        return _like(t, _keep_shape(values, identity(values * clip_norm / maximum(norm, clip_norm), scope)))


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> Tensor:
    """`t`, scaled down if its Euclidean norm over its number of entries is above `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        values = convert_to_tensor(t, name="t")
        return clip_by_norm(values, cast(size(values), values.dtype) * clip_norm, name=scope)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' entries together. None is skipped."""
    _require_sequence(t_list)
    with name_scope(name, "global_norm", t_list):
        present = [_values(t) for t in t_list if t is not None]
        return sqrt(add_n([reduce_sum(x * x) for x in present] or [0.0]), "global_norm")


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: TensorLike, use_norm: TensorLike = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """The tensors, scaled alike to a global norm of at most `clip_norm`, and the norm that they had.

    None stays None. If the norm is not finite, every entry becomes NaN.
    """
    _require_sequence(t_list)
    norm = global_norm(t_list, name) if use_norm is None else use_norm
    with name_scope(name, "clip_by_global_norm", [*t_list, clip_norm]):
        total = convert_to_tensor(norm)
        limit = convert_to_tensor(clip_norm, total.dtype)
        # The last term is NaN for an infinity.
        scale = multiply_no_nan(minimum(1 / total, 1 / limit), limit) + total * 0
        return [None if t is None else _like(t, _values(t) * scale) for t in t_list], norm
