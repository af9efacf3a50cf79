"""The activations, initializers and regularizers that a layer's arguments may give as strings."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.ops.math.clipping import clip_by_value
from graphlift.frontend.ops.math.elementwise import exp, sigmoid, tanh
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.variables import initializers, keras_forms

_ACTIVATIONS = {
    "tanh": tanh,
    "sigmoid": sigmoid,
    "hard_sigmoid": lambda x: clip_by_value(convert_to_tensor(x) * 0.2 + 0.5, 0.0, 1.0),
    "exponential": exp,
    "linear": lambda x: x,
} | {name: getattr(activations, name) for name in ("relu", "elu", "selu", "softplus", "softsign", "softmax")}
_INITIALIZERS: dict[str, Any] = {
    name: make
    for names, make in {
        "Zeros zeros zero": initializers.Zeros,
        "Ones ones one": initializers.Ones,
        "Constant constant": initializers.Constant,
        "Orthogonal orthogonal": initializers.Orthogonal,
        "Identity identity": initializers.Identity,
        "VarianceScaling": initializers.VarianceScaling,
        "GlorotUniform glorot_uniform": initializers.GlorotUniform,
        "GlorotNormal glorot_normal": initializers.GlorotNormal,
        "RandomUniform random_uniform uniform": keras_forms.RandomUniform,
        "RandomNormal random_normal normal": keras_forms.RandomNormal,
        "TruncatedNormal truncated_normal": keras_forms.TruncatedNormal,
    }.items()
    for name in names.split()
} | {
    name: getattr(initializers, name) for name in ("he_normal", "he_uniform", "lecun_normal", "lecun_uniform")
}
_REGULARIZERS = {name: getattr(keras_forms, name) for name in ("l1", "l2", "l1_l2", "L1L2")}


def _look_up(table: dict[str, Any], kind: str, name: str) -> Any:
    if name not in table:
        raise ValueError(f"Unknown {kind}: {name}. Pass the object itself, or one of {', '.join(table)}.")
    return table[name]


def made(table: dict[str, Any], kind: str, identifier: Any) -> Any:
    """The object for a name in `table`, or for a `class_name` and a `config`."""
    if isinstance(identifier, dict):
        return _look_up(table, kind, identifier["class_name"])(**identifier["config"])
    if isinstance(identifier, str):
        return _look_up(table, kind, identifier)()
    if identifier is None or callable(identifier):
        return identifier
    raise ValueError(f"Could not interpret {kind} identifier: {identifier}")


def get_activation(identifier: Any) -> Any:
    """The function of this name, or `identifier` itself if it is no string."""
    if isinstance(identifier, str):
        return _look_up(_ACTIVATIONS, "activation function", identifier)
    return identifier


def get_initializer(identifier: Any) -> Any:
    """The initializer of this name, or of this `class_name` and `config`. None and callables pass."""
    return made(_INITIALIZERS, "initializer", identifier)


def get_regularizer(identifier: Any) -> Any:
    """The regularizer of this name, or of this `class_name` and `config`. None and callables pass."""
    return made(_REGULARIZERS, "regularizer", identifier)


_GETTERS = {"activation": get_activation, "initializer": get_initializer, "regularizer": get_regularizer}


def resolved(given: dict[str, Any]) -> dict[str, Any]:
    """A layer's arguments, with objects in place of names. The last word of a key tells its kind."""
    kinds = {key: key.rpartition("_")[2] for key in given}
    return given | {key: _GETTERS[kind](given[key]) for key, kind in kinds.items() if kind in _GETTERS}
