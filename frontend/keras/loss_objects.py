"""Keras's losses as objects, which also weight and reduce them."""

from __future__ import annotations

import inspect
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.keras import losses
from graphlift.frontend.keras.state import floatx
from graphlift.frontend.ops.array.shaping import size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import abs, div_no_nan, minimum
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.weighting import weights_for

_REDUCTIONS = ("auto", "none", "sum", "sum_over_batch_size")


class Loss:
    """A subclass gives `call(y_true, y_pred)`. By default the weighted losses are divided by their number."""

    def __init__(self, reduction: str = "auto", name: str | None = None) -> None:
        if reduction not in _REDUCTIONS:
            raise ValueError(f"Invalid Reduction Key {reduction}. It must be one of {_REDUCTIONS}.")
        self.reduction, self.name = reduction, name

    def call(self, y_true: Any, y_pred: Any) -> Any:
        """The loss of each example."""
        raise NotImplementedError("Must be implemented in subclasses.")

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        with name_scope(self.name or type(self).__name__, values=[y_true, y_pred, sample_weight]):
            each = convert_to_tensor(self.call(y_true, y_pred))
            if sample_weight is not None:
                each *= weights_for(each, sample_weight, each.dtype)
            if self.reduction == "none":
                return each
            total = reduce_sum(each)
            return total if self.reduction == "sum" else div_no_nan(total, cast(size(each), each.dtype))

    def get_config(self) -> dict[str, Any]:
        """The arguments that make a like loss."""
        return {"reduction": self.reduction, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        """The loss that `get_config` described."""
        return cls(**config)


class LossFunctionWrapper(Loss):
    """The loss `fn(y_true, y_pred, **kwargs)`."""

    def __init__(self, fn: Any, reduction: str = "auto", name: str | None = None, **kwargs: Any) -> None:
        super().__init__(reduction, name)
        self.fn, self._fn_kwargs = fn, kwargs

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.fn(y_true, y_pred, **self._fn_kwargs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._fn_kwargs


def _of(title: str, name: str, function: Any, **defaults: Any) -> Any:
    kind, defaults = inspect.Parameter.POSITIONAL_OR_KEYWORD, defaults | {"reduction": "auto", "name": name}
    signature = inspect.Signature([inspect.Parameter(key, kind, default=x) for key, x in defaults.items()])

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        LossFunctionWrapper.__init__(self, function, **defaults | signature.bind(*args, **kwargs).arguments)

    fields = {"__init__": __init__, "__signature__": signature, "__doc__": function.__doc__}
    return type(title, (LossFunctionWrapper,), fields | {"__module__": __name__})


def _huber(y_true: Any, y_pred: Any, delta: float) -> Tensor:
    """For each entry, half the square of the error up to `delta`, and linear from there on."""
    error = abs(cast(y_pred, floatx()) - cast(y_true, floatx()))
    near = minimum(error, delta)
    return 0.5 * near * near + delta * (error - near)


_SMOOTHED = {"from_logits": False, "label_smoothing": 0}
CLASSES = {
    title: _of(title, name, getattr(losses, name), **defaults)
    for title, name, defaults in (
        ("BinaryCrossentropy", "binary_crossentropy", _SMOOTHED),
        ("CategoricalCrossentropy", "categorical_crossentropy", _SMOOTHED),
        ("SparseCategoricalCrossentropy", "sparse_categorical_crossentropy", {"from_logits": False}),
        ("CategoricalHinge", "categorical_hinge", {}),
        ("CosineSimilarity", "cosine_similarity", {"axis": -1}),
        ("Hinge", "hinge", {}),
        ("KLDivergence", "kullback_leibler_divergence", {}),
        ("LogCosh", "logcosh", {}),
        ("MeanAbsoluteError", "mean_absolute_error", {}),
        ("MeanAbsolutePercentageError", "mean_absolute_percentage_error", {}),
        ("MeanSquaredError", "mean_squared_error", {}),
        ("MeanSquaredLogarithmicError", "mean_squared_logarithmic_error", {}),
        ("Poisson", "poisson", {}),
        ("SquaredHinge", "squared_hinge", {}),
    )
} | {"Huber": _of("Huber", "huber_loss", _huber, delta=1.0)}
globals().update(CLASSES)
__all__ = ["Loss", *CLASSES]
