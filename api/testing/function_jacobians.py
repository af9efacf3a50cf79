"""The gradient check in its later form, which takes a function and values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.frontend.graph.composites import IndexedSlicesValue
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.sessions import get_default_session
from graphlift.frontend.ops.basic import placeholder
from graphlift.testing import jacobians


def compute_gradient(f: Callable[..., Any], x: Sequence[Any], delta: float = 1e-3) -> tuple[Any, Any]:
    """The Jacobians of `f(*x)` for each of `x`: those from `tf.gradients`, and those from differences.

    Uses the default session.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"`x` must be a list or tuple of the arguments of `f`, not {type(x)}")
    session, tensors = get_default_session(), [convert_to_tensor(value) for value in x]
    if session is None:
        raise ValueError("compute_gradient needs a default session.")
    values = session.run(tensors)
    inputs = [placeholder(t.dtype.base_dtype, np.shape(value)) for t, value in zip(tensors, values)]
    y, feeds = convert_to_tensor(f(*inputs)), dict(zip(inputs, values))
    x_shapes, y_shape = list(map(np.shape, values)), np.shape(session.run(y, feeds))
    pairs = jacobians.compute_gradient(inputs, x_shapes, y, y_shape, values, delta, extra_feed_dict=feeds)
    symbolic, numeric = zip(*pairs)
    return symbolic, numeric


def max_error(grad1: Sequence[np.ndarray], grad2: Sequence[np.ndarray]) -> Any:
    """The largest difference between two lists of Jacobians."""
    return np.max([np.abs(a - b).max(initial=0) for a, b in zip(grad1, grad2, strict=True)], initial=0)


def as_dense(value: Any) -> Any:
    """A fetched gradient as an array, even if it came as some rows."""
    if not isinstance(value, IndexedSlicesValue):
        return value
    dense = np.zeros(value.dense_shape, value.values.dtype)
    np.add.at(dense, value.indices, value.values)
    return dense
