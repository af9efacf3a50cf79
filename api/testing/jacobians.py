"""Checks `tf.gradients` against finite differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.ops.basic import placeholder


def _reals(array: Any) -> np.ndarray:
    """A flat view, in which a complex entry is its real part followed by its imaginary part."""
    flat = np.asarray(array).reshape(-1)
    return flat.view(flat.real.dtype)


def _jacobians(
    x: Any, x_shape: Any, y: Any, y_shape: Any, start: Any, delta: float, feeds: dict[Any, Any]
) -> tuple[np.ndarray, np.ndarray]:
    if not (x.dtype.is_inexact and y.dtype.is_inexact):
        raise TypeError(f"A gradient needs floating-point tensors, but got {x.dtype.name} and {y.dtype.name}")
    x_shape = tuple(map(int, x_shape))
    point = np.zeros(x_shape, x.dtype.numpy)
    if start is None:
        _reals(point)[:] = np.random.random_sample(_reals(point).size)
    elif np.shape(start) != x_shape:
        raise ValueError(f"x_shape is {list(x_shape)}, but x_init_value has shape {list(np.shape(start))}")
    else:
        point[...] = start

    direction = np.zeros(tuple(map(int, y_shape)), y.dtype.numpy)
    symbolic = np.zeros((_reals(point).size, _reals(direction).size), x.dtype.real_dtype.numpy)
    upstream = placeholder(y.dtype.base_dtype, direction.shape)
    (gradient,) = gradients(y, x, upstream)
    if gradient is None:
        raise ValueError(f"{y.name} has no gradient with respect to {x.name}")
    gradient = convert_to_tensor(gradient)
    for column in range(symbolic.shape[1]):
        _reals(direction)[column] = 1
        symbolic[:, column] = _reals(gradient.eval(feeds | {x: point, upstream: direction}))
        _reals(direction)[column] = 0
    if not direction.size:
        found = gradient.eval(feeds | {x: point, upstream: direction}).shape
        if found != x_shape:
            raise ValueError(f"Empty gradient has wrong shape: expected {x_shape}, got {found}")

    def shifted(row: int, step: float) -> np.ndarray:
        moved = point.copy()
        _reals(moved)[row] += step
        return _reals(convert_to_tensor(y).eval(feeds | {x: moved}))

    numeric = np.zeros_like(symbolic)
    for row in range(len(numeric)):
        numeric[row] = (shifted(row, delta) - shifted(row, -delta)) / (2 * delta)
    return symbolic, numeric


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """The Jacobian of `y` from `tf.gradients` and from central differences, with a row for each entry of `x`.

    Uses the default session, in which `init_targets` run first. A list `x` gives a list of such pairs.
    """
    for target in init_targets or ():
        target.run()
    feeds = dict(extra_feed_dict or {})
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, delta, feeds)
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [
        _jacobians(each, shape, y, y_shape, start, delta, feeds)
        for each, shape, start in zip(x, x_shape, starts, strict=True)
    ]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    found = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    pairs = found if isinstance(found, list) else [found]
    return np.max([np.abs(symbolic - numeric).max(initial=0) for symbolic, numeric in pairs])
