"""The activations and initializers that a cell's arguments may give as strings."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.ops.math.elementwise import exp, sigmoid, tanh
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.variables import initializers

_ACTIVATIONS = {"tanh": tanh, "sigmoid": sigmoid, "exponential": exp, "linear": lambda x: x} | {
    name: getattr(activations, name) for name in ("relu", "elu", "selu", "softplus", "softsign", "softmax")
}
_INITIALIZERS: dict[str, Any] = {
    "zeros": initializers.Zeros,
    "ones": initializers.Ones,
    "orthogonal": initializers.Orthogonal,
    "identity": initializers.Identity,
    "glorot_uniform": initializers.GlorotUniform,
    "glorot_normal": initializers.GlorotNormal,
} | {
    name: getattr(initializers, name) for name in ("he_normal", "he_uniform", "lecun_normal", "lecun_uniform")
}


def _look_up(table: dict[str, Any], kind: str, name: str) -> Any:
    if name not in table:
        raise ValueError(f"Unknown {kind}: {name}. Pass the object itself, or one of {', '.join(table)}.")
    return table[name]


def get_activation(given: Any) -> Any:
    """The function of this name, or `given` itself if it is no string."""
    return _look_up(_ACTIVATIONS, "activation function", given) if isinstance(given, str) else given


def get_initializer(given: Any) -> Any:
    """A new initializer of this name, or `given` itself if it is no string."""
    return _look_up(_INITIALIZERS, "initializer", given)() if isinstance(given, str) else given
