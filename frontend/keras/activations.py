"""The activations whose Keras forms take more arguments, or that TensorFlow itself lacks."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.layers.by_name import get_activation
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.nn import activations

linear, hard_sigmoid, exponential = map(get_activation, ("linear", "hard_sigmoid", "exponential"))


def relu(x: Any, alpha: Any = 0.0, max_value: Any = None, threshold: Any = 0) -> Any:
    """`x` above `threshold`, up to `max_value`; below it, `alpha * (x - threshold)`."""
    x = convert_to_tensor(x)
    if alpha != 0 and max_value is None and threshold == 0:
        return activations.leaky_relu(x, alpha)
    if threshold == 0 and max_value == 6:
        y = activations.relu6(x)
    else:
        y = activations.relu(x) if threshold == 0 else x * cast(x > threshold, x.dtype)
        y = y if max_value is None else clip_by_value(y, 0, max_value)
    return y - alpha * activations.relu(threshold - x) if alpha != 0 else y


def elu(x: Any, alpha: Any = 1.0) -> Any:
    """`x` where it is positive, and otherwise `alpha * (exp(x) - 1)`."""
    y = activations.elu(x)
    return y if alpha == 1 else where(y > 0, y, alpha * y)


def softmax(x: Any, axis: int = -1) -> Any:
    """Probabilities along `axis`."""
    return activations.softmax(x, axis)


def get(identifier: Any) -> Any:
    """The activation of this name. A function is returned as it is, and None is the identity."""
    found = get_activation("linear" if identifier is None else identifier)
    if not callable(found):
        raise TypeError(f"Could not interpret activation function identifier: {identifier!r}")
    return found
