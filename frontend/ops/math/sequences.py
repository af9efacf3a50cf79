"""Evenly spaced numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.basic import cast

_NARROW_TO_WIDE = (dtypes.int32, dtypes.int64, dtypes.bfloat16, dtypes.float32, dtypes.float64)


def _length(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> int:
    first, end, step = start.item(), limit.item(), delta.item()
    if step == 0:
        raise ValueError("Requires delta != 0")
    if step > 0 and first > end:
        raise ValueError(f"Requires start <= limit when delta > 0: {first}/{end}")
    if step < 0 and first < end:
        raise ValueError(f"Requires start >= limit when delta < 0: {first}/{end}")
    if isinstance(step, int):
        return -((first - end) // step)
    steps = ((limit - start) / delta).item()  # In the operands' precision, which can decide the length.
    if not math.isfinite(steps):
        raise ValueError(f"Requires a finite range, not {first} to {end} by {step}")
    return math.ceil(steps)


def range_values(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """The result of Range. Floats are a running sum, whose rounding errors add up as TensorFlow's do."""
    steps = np.full(_length(start, limit, delta), delta.item(), delta.dtype)
    steps[:1] = start.item()
    return np.cumsum(steps, dtype=delta.dtype)


def _range_shape(start: Operand, limit: Operand, delta: Operand) -> Shape:
    for name, operand in ("start", start), ("limit", limit), ("delta", delta):
        if operand.shape not in (None, (), (1,), (None,)):
            raise ValueError(f"{name} must be a scalar, not shape {shapes.describe(operand.shape)}")
    if start.value is None or limit.value is None or delta.value is None:
        return (None,)
    return (_length(start.value, limit.value, delta.value),)


def _linspace_shape(start: Operand, stop: Operand, num: Operand) -> Shape:
    start.scalar("start")
    stop.scalar("stop")
    count = num.scalar("num")
    if count is not None and count <= 0:
        raise ValueError(f"Requires num > 0: {count}")
    return (count,)


Range = define(
    "Range(start: Tidx, limit: Tidx, delta: Tidx) -> Tidx",
    shape=_range_shape,
    types={"Tidx": _NARROW_TO_WIDE},
    constant=["start", "limit", "delta"],
    known=range_values,
    gradient=None,
)
LinSpace = define(
    "LinSpace(start: T, stop: T, num: Tidx) -> T",
    shape=_linspace_shape,
    types={"T": (dtypes.bfloat16, dtypes.float32, dtypes.float64), "Tidx": dtypes.INDEX},
    constant=["num"],
    gradient=None,
)


def range(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: Any = None,
    name: str | None = "range",
) -> Tensor:
    """The numbers from `start` up to, but without, `limit`. A single bound is the limit, counted from 0."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        given = {"start": start, "limit": limit, "delta": delta}
        bounds = [convert_to_tensor(value, dtype, key) for key, value in given.items()]
        found = [bound.dtype.base_dtype for bound in bounds]
        if all(each in _NARROW_TO_WIDE for each in found):
            bounds = [cast(bound, max(found, key=_NARROW_TO_WIDE.index)) for bound in bounds]
        return Range(*bounds, name=scope)


def linspace(start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None) -> Tensor:
    """`num` evenly spaced numbers, from `start` to `stop` inclusive."""
    return LinSpace(start, stop, num, name=name)


lin_space = linspace
